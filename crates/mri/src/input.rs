//! What the readers of sequences and of phantoms share.

use std::path::Path;

use fusewise_model::text;

use crate::{Error, Result, limits};

/// A file's text, in whichever encoding it was saved, with `\n` after each line.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    text::read_up_to(path, limits::FILE_BYTES / 1_000_000).map_err(|source| {
        let origin = path.display().to_string();
        match source.raw_os_error() {
            Some(_) => Error::Unreadable { origin, source },
            None => Error::Input { origin, line: None, cause: source.to_string() },
        }
    })
}

/// A file's own words, for a message: in quotes, short, and with nothing that a terminal would obey.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = text.chars().take(LONGEST).flat_map(char::escape_debug).collect();
    format!("'{shown}{}'", if text.chars().nth(LONGEST).is_some() { "..." } else { "" })
}

/// Warnings about one file. Only the first few are kept.
pub(crate) struct Warnings<'a> {
    origin: &'a str,
    pub messages: Vec<String>,
}

impl<'a> Warnings<'a> {
    const MOST: usize = 20;

    pub fn new(origin: &'a str) -> Warnings<'a> {
        Warnings { origin, messages: Vec::new() }
    }

    pub fn add(&mut self, line: Option<usize>, cause: String) {
        if self.messages.len() < Warnings::MOST {
            self.messages.push(Error::Invalid(cause).at(self.origin, line).to_string());
        }
    }
}
