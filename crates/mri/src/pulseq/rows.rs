//! A Pulseq file as sections of numbered rows, and a row as fields.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::error::ensure;
use crate::input::{Warnings, quoted};
use crate::{Error, Result, Time};

const SECTIONS: [&str; 11] = [
    "VERSION",
    "DEFINITIONS",
    "BLOCKS",
    "RF",
    "GRADIENTS",
    "TRAP",
    "ADC",
    "DELAYS",
    "EXTENSIONS",
    "SHAPES",
    "SIGNATURE",
];

/// The text under a heading.
struct Section<'a> {
    name: &'static str,
    first_line: usize,
    text: &'a str,
}

pub(super) struct File<'a> {
    pub origin: &'a str,
    pub last_line: usize,
    /// Whether the last line has no line end.
    ends_abruptly: bool,
    /// Whether its last number may have lost some digits, which can show as a fault on any line.
    ends_in_a_number: bool,
    sections: Vec<Section<'a>>,
    /// If not, a comma is a decimal mark.
    commas_separate: bool,
}

impl<'a> File<'a> {
    pub fn new(text: &'a str, origin: &'a str, warnings: &mut Warnings) -> Result<File<'a>> {
        let ends_abruptly = !text.ends_with('\n');
        let (ends_in_a_number, commas_separate) = (false, false);
        let mut file =
            File { origin, last_line: 0, ends_abruptly, ends_in_a_number, sections: Vec::new(), commas_separate };
        let (mut offset, mut start) = (0, 0);
        for (line, whole) in (1..).zip(text.split_inclusive('\n')) {
            offset += whole.len();
            file.last_line = line;
            let Some(heading) = content(whole).strip_prefix('[') else {
                file.sections.last_mut().into_iter().for_each(|section| section.text = &text[start..offset]);
                continue;
            };
            let Some(heading) = heading.strip_suffix(']').map(str::trim) else {
                return Err(file.error(
                    line,
                    format!("the heading {} is not closed; is the file truncated?", quoted(content(whole))),
                ));
            };
            let name = SECTIONS.into_iter().find(|name| heading.eq_ignore_ascii_case(name));
            if name.is_none() {
                warnings.add(Some(line), format!("the section {} is not known, and is skipped", quoted(heading)));
            }
            file.sections.push(Section { name: name.unwrap_or_default(), first_line: line + 1, text: "" });
            start = offset;
        }
        // Blocks hold whole numbers alone.
        let commas_separate = file.rows("BLOCKS").next().is_some_and(|row| row.text.contains(','));
        file.commas_separate = commas_separate;

        let is_signed = file.sections.last().is_some_and(|section| section.name == "SIGNATURE");
        file.ends_in_a_number = !is_signed && text.ends_with(|last: char| last.is_ascii_digit() || last == '.');
        if file.ends_in_a_number {
            warnings
                .add(Some(file.last_line), "the last number has no line end after it; is the file truncated?".into());
        }
        Ok(file)
    }

    /// The rows of the sections of this name that are neither blank nor comments.
    pub fn rows(&self, name: &'static str) -> impl Iterator<Item = Row<'a>> {
        let sections = self.sections.iter().filter(move |section| section.name == name);
        let lines = sections.flat_map(|section| (section.first_line..).zip(section.text.lines()));
        let rows = lines.map(|(line, text)| Row { line, text: content(text), commas_separate: self.commas_separate });
        rows.filter(|row| !row.text.is_empty())
    }

    /// Calls `read` on each row of a section, and blames its errors on that row.
    pub fn each_row(&self, name: &'static str, mut read: impl FnMut(Row<'a>) -> Result<()>) -> Result<()> {
        self.rows(name).try_for_each(|row| read(row).map_err(|error| self.blame(row.line, error)))
    }

    pub fn error(&self, line: usize, cause: String) -> Error {
        self.blame(line, Error::Invalid(cause))
    }

    pub fn blame(&self, line: usize, error: Error) -> Error {
        let may_be_cut = self.ends_in_a_number || line == self.last_line && self.ends_abruptly;
        let error = match error {
            Error::Invalid(cause) if may_be_cut && !cause.contains("truncated") => {
                Error::Invalid(format!("{cause}; is the file truncated?"))
            }
            other => other,
        };
        error.at(self.origin, Some(line))
    }

    /// Says that something is missing, and how the end of the file may explain it.
    pub fn truncation(&self) -> String {
        format!("is the file truncated? It ends at line {}", self.last_line)
    }
}

fn is_separator(mark: char) -> bool {
    mark.is_whitespace() || matches!(mark, ';' | '|' | '"' | '\u{feff}')
}

/// A line without its comment, and without the empty cells that a spreadsheet pads it with.
fn content(line: &str) -> &str {
    line.split_once('#').map_or(line, |(before, _)| before).trim_matches(|mark| is_separator(mark) || mark == ',')
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub line: usize,
    text: &'a str,
    commas_separate: bool,
}

impl<'a> Row<'a> {
    pub fn words(self) -> impl Iterator<Item = &'a str> {
        let words = self.text.split(move |mark| is_separator(mark) || mark == ',' && self.commas_separate);
        words.map(|word| word.trim_matches(',')).filter(|word| !word.is_empty())
    }

    pub fn starts_with(self, keyword: &str) -> bool {
        self.words().next().is_some_and(|word| word.eq_ignore_ascii_case(keyword))
    }

    /// Its fields, which must be as many as the words of `layout`.
    pub fn fields(self, layout: &'static str) -> Result<Fields<'a>> {
        let words: Vec<&str> = self.words().take(64).collect();
        let (count, wanted) = (words.len(), layout.split(' ').count());
        let hint = if count < wanted { "; is the file truncated?" } else { "" };
        ensure!(count == wanted, "the row has {count} fields, but should have {wanted}: {layout}{hint}");
        Ok(Fields { layout, words })
    }
}

/// The fields of a row, by name. One that this version of the format lacks reads as zero.
pub(super) struct Fields<'a> {
    layout: &'static str,
    words: Vec<&'a str>,
}

impl<'a> Fields<'a> {
    pub fn word(&self, name: &str) -> Option<&'a str> {
        self.layout.split(' ').position(|field| field == name).map(|position| self.words[position])
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        self.word(name).map_or(Ok(0.0), |word| number(name, word))
    }

    pub fn whole(&self, name: &str) -> Result<usize> {
        self.word(name).map_or(Ok(0), |word| whole(name, word))
    }

    pub fn time(&self, name: &str, unit: Time) -> Result<Time> {
        unit.times(self.number(name)?).map_err(|error| Error::Invalid(format!("{name}: {error}")))
    }
}

pub(super) fn number(name: &str, word: &str) -> Result<f64> {
    let value = word.parse::<f64>().or_else(|_| word.replace(',', ".").replace('−', "-").parse());
    let value = value.ok().filter(|value| value.is_finite());
    value.ok_or_else(|| Error::Invalid(format!("{name} is {}, which is not a finite number", quoted(word))))
}

pub(super) fn whole(name: &str, word: &str) -> Result<usize> {
    let value = number(name, word)?;
    ensure!(value >= 0.0 && value.fract() == 0.0, "{name} is {}, but must be a whole number from 0 up", quoted(word));
    Ok(value as usize)
}

/// Things that a file defines once and refers to by number.
pub(super) struct Library<T> {
    /// What one is called.
    pub noun: &'static str,
    /// Where they are defined.
    place: &'static str,
    entries: FxHashMap<usize, (usize, T)>,
}

impl<T> Library<T> {
    pub fn new(noun: &'static str, place: &'static str) -> Library<T> {
        Library { noun, place, entries: FxHashMap::default() }
    }

    pub fn define(&mut self, id: usize, line: usize, value: T) -> Result<()> {
        match self.entries.entry(id) {
            Entry::Occupied(first) => {
                Err(Error::Invalid(format!("{} {id} is also defined at line {}", self.noun, first.get().0)))
            }
            Entry::Vacant(place) => {
                place.insert((line, value));
                Ok(())
            }
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The error continues a sentence about what refers to it.
    pub fn get(&self, id: usize, file: &File) -> Result<&T> {
        self.entries.get(&id).map(|entry| &entry.1).ok_or_else(|| {
            let mut ids: Vec<usize> = self.entries.keys().copied().collect();
            ids.sort_unstable();
            let defined = match ids[..] {
                [] => "none".to_owned(),
                [only] => format!("only {only}"),
                [first, last] => format!("only {first} and {last}"),
                [first, .., last] => format!("only {} from {first} to {last}", ids.len()),
            };
            // A whole file ends with its shapes or its signature.
            let is_cut = file.rows("SIGNATURE").next().is_none()
                && (self.noun == "shape" || file.rows("SHAPES").next().is_none());
            let hint = if is_cut && ids.last().is_none_or(|&last| last < id) {
                format!("; {}", file.truncation())
            } else {
                String::new()
            };
            Error::Invalid(format!("uses {} {id}, but {} defines {defined}{hint}", self.noun, self.place))
        })
    }
}

/// Starts an error's sentence with what it is about.
pub(super) fn about(noun: &str, id: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid(cause) if cause.starts_with("uses ") => Error::Invalid(format!("{noun} {id} {cause}")),
        Error::Invalid(cause) => Error::Invalid(format!("{noun} {id}: {cause}")),
        placed => placed,
    }
}
