//! Saving and reading. A saved profile is a Chrome trace, which carries the profile itself among its metadata.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Profile, Span};

/// Every version that has been released must stay readable.
const VERSION: u64 = 1;
const FORMAT: &str = "fusewise-profile";

/// Several times what a profile can reach, since all that it keeps is bounded.
const MOST_BYTES: u64 = 256_000_000;

/// No recorded stack is deeper, and a walk up one must not take long.
const DEEPEST_STACK: usize = 1024;

/// Why a profile could not be saved or read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say what each means")]
pub enum FileError {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("{}: end the name in .json for a trace, .html for a report, or .txt for the summary", .0.display())]
    UnknownFormat(PathBuf),
    #[error("{0} is not a fusewise profile: save one with `fusewise profile -o NAME.json`")]
    Foreign(String),
    #[error("{origin} is in version {version} of the format, but this fusewise reads version {VERSION}: upgrade it")]
    Newer { origin: String, version: u64 },
    #[error("{origin} is a damaged profile: {fault}")]
    Damaged { origin: String, fault: String },
}

/// What a profile can be saved as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A Chrome trace, from which the profile can be read again.
    Trace,
    /// One HTML file.
    Report,
    /// Plain text.
    Summary,
}

impl Format {
    /// The format that a file's name asks for.
    pub fn of(path: &Path) -> Result<Format, FileError> {
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("json") => Ok(Format::Trace),
            Some("html" | "htm") => Ok(Format::Report),
            Some("txt") => Ok(Format::Summary),
            _ => Err(FileError::UnknownFormat(path.into())),
        }
    }
}

#[derive(Deserialize)]
struct Trace<P> {
    #[serde(rename = "otherData")]
    metadata: Option<Metadata<P>>,
}

#[derive(Deserialize)]
struct Metadata<P> {
    format: Option<String>,
    version: Option<serde_json::Value>,
    profile: Option<P>,
}

fn bounded(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (fs::File::open(path)?, Vec::new());
    if file.metadata()?.len() > MOST_BYTES || file.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other(format!("this is larger than the limit of {} MB", MOST_BYTES / 1_000_000)));
    }
    Ok(bytes)
}

/// Shells and editors on Windows add a byte-order mark, and may turn the file into UTF-16.
fn decoded(bytes: &[u8]) -> String {
    let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

impl Profile {
    /// Writes a file in the [`Format`] that its name asks for.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        let text = match Format::of(path)? {
            Format::Trace => self.to_json(),
            Format::Report => self.report().to_string(),
            Format::Summary => self.summary(),
        };
        fs::write(path, text).map_err(|source| FileError::Io { action: "write", path: path.into(), source })
    }

    /// Reads a profile that was saved as a trace.
    pub fn read(path: impl AsRef<Path>) -> Result<Profile, FileError> {
        let path = path.as_ref();
        let bytes = bounded(path).map_err(|source| FileError::Io { action: "read", path: path.into(), source })?;
        Profile::from_json(&decoded(&bytes), &path.display().to_string())
    }

    /// A Chrome trace, from which [`Profile::from_json`] gives the profile back.
    pub fn to_json(&self) -> String {
        let events = self.trace_events().join(",\n");
        let profile = serde_json::to_string(self).expect("a profile has only lists, numbers and strings");
        let metadata = format!(r#"{{"format":"{FORMAT}","version":{VERSION},"profile":{profile}}}"#);
        format!("{{\"traceEvents\":[\n{events}\n],\n\"displayTimeUnit\":\"ms\",\n\"otherData\":{metadata}}}\n")
    }

    /// `origin` names the text in errors.
    pub fn from_json(text: &str, origin: &str) -> Result<Profile, FileError> {
        fn metadata<P: DeserializeOwned>(text: &str) -> Result<Option<Metadata<P>>, String> {
            serde_json::from_str(text).map(|trace: Trace<P>| trace.metadata).map_err(|error| error.to_string())
        }
        let damaged = |fault: String| FileError::Damaged { origin: origin.into(), fault };
        if text.trim_start().starts_with(|first| first != '{') {
            return Err(FileError::Foreign(origin.into()));
        }
        // The version is read first and alone, since a newer profile may have any shape.
        let head = metadata::<IgnoredAny>(text).map_err(damaged)?;
        let head = head.filter(|head| head.format.as_deref() == Some(FORMAT));
        match head.ok_or_else(|| FileError::Foreign(origin.into()))?.version.and_then(|version| version.as_u64()) {
            Some(VERSION) => {}
            Some(version) if version > VERSION => return Err(FileError::Newer { origin: origin.into(), version }),
            _ => return Err(damaged("it has no valid version".into())),
        }
        let profile = metadata::<Profile>(text).map_err(damaged)?.and_then(|metadata| metadata.profile);
        let profile = profile.ok_or_else(|| damaged("its data is missing".into()))?;
        profile.verify().map_err(damaged)?;
        Ok(profile)
    }

    /// Checks that every reference leads somewhere, and that the times can be true.
    pub fn verify(&self) -> Result<(), String> {
        fn each<T>(noun: &str, items: &[T], mut is_sound: impl FnMut(usize, &T) -> bool) -> Result<(), String> {
            let faulty = items.iter().enumerate().position(|(number, item)| !is_sound(number, item));
            faulty.map_or(Ok(()), |number| Err(format!("{noun} {number} has an impossible figure or reference")))
        }
        let below = |reference: Option<usize>, count: usize| reference.is_none_or(|number| number < count);
        let is_site = |site| below(site, self.sites.len());
        each("site", &self.sites, |number, site| {
            site.line < self.lines.len()
                && below(site.caller, number)
                && self.stack(Some(number)).nth(DEEPEST_STACK).is_none()
        })?;
        each("event", &self.events, |number, event| {
            let is_linked = below(event.parent, number) && below(event.kernel, self.kernels.len());
            let is_timed = event.own_ns <= event.total_ns && event.min_ns <= event.max_ns;
            is_linked && is_timed && is_site(event.site) && is_site(event.after)
        })?;
        each("kernel", &self.kernels, |_, kernel| {
            let sums = [kernel.predicted_ns, kernel.limit_ns, kernel.flops, kernel.bytes];
            sums.iter().all(|sum| (0.0..1e30).contains(sum))
                && kernel.sources.iter().all(|&(site, share)| is_site(site) && (0.0..=1.0).contains(&share))
        })?;
        each("span", &self.timeline.spans, |_, &Span(track, event, start, length)| {
            track < self.timeline.tracks.len() && event < self.events.len() && start.checked_add(length).is_some()
        })
    }
}
