//! Text as people save and type it, for the readers of hardware files and of tables.

use std::io::{self, Read};
use std::path::Path;

/// Reads a table of up to 256 MB, as [`read_up_to`] does.
pub fn read(path: &Path) -> io::Result<String> {
    read_up_to(path, 256)
}

/// Reads a file of UTF-8, of UTF-16 with a byte-order mark, or of Latin-1, and ends each line with `\n`. One of more than
/// so many `megabytes` is refused, and so is a stream that goes on past that.
pub fn read_up_to(path: &Path, megabytes: u64) -> io::Result<String> {
    let (file, most, mut bytes) = (std::fs::File::open(path)?, megabytes * 1_000_000, Vec::new());
    if file.metadata()?.len() > most || file.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("this is larger than the limit of {megabytes} MB")));
    }
    let wide = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, units @ ..] => wide(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => wide(units, u16::from_be_bytes),
        [b'P', b'K', 3, 4, ..] => return Err(io::Error::other("this is a workbook or an archive: save it as CSV")),
        _ if bytes.contains(&0) => return Err(io::Error::other("this is not a text file")),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().iter().map(|&b| char::from(b)).collect()),
    };
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// A name without its case, spaces and punctuation, so that `Time (ms)` is `time_ms`.
pub fn squeezed(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a cell says that it has no value.
pub fn is_blank(cell: &str) -> bool {
    let cell = cell.trim();
    ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
        .iter()
        .any(|no| cell.eq_ignore_ascii_case(no))
}

/// A number to six significant digits, with no trailing zeros.
pub fn figure(value: f64) -> String {
    if value.fract() == 0.0 { value } else { format!("{value:.5e}").parse().unwrap_or(value) }.to_string()
}
