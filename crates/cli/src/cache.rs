//! `fusewise cache`.

use clap::ValueEnum;
use fusewise_backends::{CodeKind, DiskCache};
use fusewise_model::Bytes;
use fusewise_page::{Column, Table};

use crate::Answer;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Say where the compiled kernels are, how many there are, and whether they can be used
    Show,
    /// Remove them all, the devices' too. Calibrations stay, and running programs lose nothing
    Clear,
}

impl Arguments {
    pub fn run(self) -> Answer {
        let cache = fusewise::cache_directory().as_deref().and_then(DiskCache::new);
        let cache = cache.ok_or("there is no cache directory: set FUSEWISE_CACHE_DIR")?;
        match self.action {
            Action::Show => Ok(show(&cache)),
            Action::Clear => {
                let place = cache.directory().display();
                let removed = cache.clear().map_err(|error| format!("cannot clear {place}: {error}"))?;
                Ok(format!("Removed from {place}: {}, {}", counted(removed.entries), Bytes(removed.bytes as f64)))
            }
        }
    }
}

fn counted(kernels: usize) -> String {
    format!("{kernels} kernel{}", if kernels == 1 { "" } else { "s" })
}

fn show(cache: &DiskCache) -> String {
    let place = cache.directory().display();
    if let Some(why) = cache.refusal() {
        let advice = "Every process compiles afresh. Remove it, or set FUSEWISE_CACHE_DIR to a directory of your own.";
        return format!("{place} is not used, since {why}.\n{advice}");
    }
    let mut table = Table::new([Column::text("code for"), Column::number("kernels"), Column::number("size")]);
    for (name, kind) in [("the CPU", CodeKind::Cpu), ("devices", CodeKind::Device)] {
        let usage = cache.usage(kind);
        table.row([name.into(), usage.entries.to_string().into(), Bytes(usage.bytes as f64).to_string().into()]);
    }
    let state = match cache.check_writable() {
        Ok(()) => format!("Past {}, those used longest ago are removed.", Bytes(DiskCache::MOST_BYTES as f64)),
        Err(error) => format!("New kernels cannot be kept: {error}"),
    };
    format!("{place}\n\n{}\n\n{state}", table.to_string().trim_end())
}
