//! Phantoms in CSV files as people save them: any separator, either decimal mark, a title above the header, blank rows.

use std::path::Path;

use fusewise_model::Notation;
use fusewise_model::text::is_blank;

use super::label::Label;
use super::{Phantom, Property};
use crate::error::ensure;
use crate::input::{Warnings, quoted, read_text};
use crate::{Error, Result};

/// The last stands for any run of white space.
const SEPARATORS: [char; 5] = [',', ';', '\t', '|', ' '];

/// How far down a header is looked for.
const MOST_TITLE_ROWS: usize = 50;

impl Phantom {
    /// Reads a CSV file with a header, and a row for each spin.
    pub fn read(path: impl AsRef<Path>) -> Result<Phantom> {
        Phantom::parse(&read_text(path.as_ref())?, &path.as_ref().display().to_string())
    }

    /// Reads the text of a CSV file. Messages call it `origin`.
    pub fn parse(text: &str, origin: &str) -> Result<Phantom> {
        let mut warnings = Warnings::new(origin);
        let header = Header::find(text).map_err(|error| error.at(origin, None))?;
        let line = Some(header.line);
        let labels = Label::of_all(&header.names, line, &mut warnings).map_err(|error| error.at(origin, line))?;

        let (notation, mut phantom) =
            (header.notation(text, &labels), Phantom::with_room(text.lines().filter(|row| !row.is_empty()).count())?);
        for (line, cells) in header.rows(text) {
            spin(&cells, &labels, notation)
                .and_then(|spin| phantom.push(spin))
                .map_err(|error| error.at(origin, Some(line)))?;
        }
        if phantom.is_empty() {
            return Err(Error::Invalid("there are no spins under the header".into()).at(origin, line));
        }
        Ok(Phantom { warnings: warnings.messages, ..phantom })
    }
}

type Cells<'a> = Vec<&'a str>;

struct Header<'a> {
    line: usize,
    separator: char,
    names: Cells<'a>,
}

impl<'a> Header<'a> {
    /// The first of the rows that name the most properties. NumPy writes it as a comment.
    fn find(text: &'a str) -> Result<Header<'a>> {
        ensure!(!text.trim().is_empty(), "the file is empty");
        let lines = (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty()).take(MOST_TITLE_ROWS);
        let candidates = lines.flat_map(|(line, row)| {
            SEPARATORS.map(|separator| Header { line, separator, names: cells(row.trim_start_matches('#'), separator) })
        });
        // A title may mention the columns too, but among other words.
        let merit = |header: &Header| {
            let known = header.names.iter().filter(|name| Phantom::knows(name)).count();
            let numbers = header
                .rows(text)
                .next()
                .map_or(0, |(_, row)| row.iter().filter(|cell| Notation::Point.read_either(cell).is_some()).count());
            (known.min(numbers), known, header.separator != ' ')
        };
        let best = candidates
            .filter(|header| header.names.iter().any(|name| Phantom::knows(name)))
            .min_by_key(|header| std::cmp::Reverse(merit(header)));
        let known = Property::ALL.map(Property::name).join(", ");
        best.ok_or_else(|| Error::Invalid(format!("it has no header; the first row should name columns from {known}")))
    }

    /// The rows below, but for blank ones, comments and the header over again.
    fn rows(&self, text: &'a str) -> impl Iterator<Item = (usize, Cells<'a>)> {
        let lines = (1..).zip(text.lines()).skip(self.line).filter(|(_, row)| !is_comment(row));
        let rows = lines.map(|(line, row)| (line, cells(row, self.separator)));
        rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()) && *cells != self.names)
    }

    /// The notation that most numbers need. Where all read either way, such as `1,250`, the comma is the decimal mark
    /// unless it also separates the cells.
    fn notation(&self, text: &'a str, labels: &[Option<Label>]) -> Notation {
        if !text.contains(if self.separator == ',' { '"' } else { ',' }) {
            return Notation::Point;
        }
        let (mut votes, mut has_comma) = (0, false);
        for (_, cells) in self.rows(text) {
            for (cell, _) in cells.iter().zip(labels).filter(|(_, label)| label.is_some()) {
                votes +=
                    i64::from(Notation::Comma.read(cell).is_some()) - i64::from(Notation::Point.read(cell).is_some());
                has_comma |= cell.contains(',');
            }
        }
        if votes > 0 || votes == 0 && has_comma && self.separator != ',' { Notation::Comma } else { Notation::Point }
    }
}

/// A spreadsheet's errors, such as `#N/A` and `#REF!`, start as comments do.
fn is_comment(row: &str) -> bool {
    let errors = ["N/A", "REF!", "VALUE!", "DIV/0!", "NUM!", "NAME?", "NULL!"];
    row.trim_start().strip_prefix('#').is_some_and(|rest| !errors.iter().any(|error| rest.starts_with(error)))
}

/// Each line is split by itself, so that a stray quote cannot swallow those below it.
fn cells(row: &str, separator: char) -> Cells<'_> {
    if separator == ' ' {
        return row.split_whitespace().map(|cell| cell.trim_matches('"')).collect();
    }
    let mut is_quoted = false;
    let ends_cell = |mark: char| {
        is_quoted ^= mark == '"';
        mark == separator && !is_quoted
    };
    row.split(ends_cell).map(|cell| cell.trim().trim_matches('"').trim()).collect()
}

fn spin(cells: &Cells, labels: &[Option<Label>], notation: Notation) -> Result<[Option<f64>; 7]> {
    let (count, width) = (cells.len(), labels.len());
    ensure!(
        cells.iter().skip(width).all(|cell| cell.is_empty()),
        "the row has {count} cells under a header of {width}"
    );
    let mut spin = [None; 7];
    for (column, label) in labels.iter().enumerate() {
        let Some(Label { property, per_unit }) = *label else { continue };
        let name = property.name();
        ensure!(column < count, "the row ends before its {name}; is the file truncated?");
        let cell = cells[column];
        ensure!(!is_blank(cell), "{name} has no value");
        let plain = cell.parse().ok().filter(|_| notation == Notation::Point || !cell.contains('.'));
        let Some(value) = plain.or_else(|| notation.read(cell)) else {
            let mixed =
                if notation.other().read(cell).is_some() { " with the decimal mark of the other rows" } else { "" };
            return Err(Error::Invalid(format!("{name} is {}, which is not a number{mixed}", quoted(cell))));
        };
        spin[property as usize] = Some(value / per_unit);
    }
    Ok(spin)
}
