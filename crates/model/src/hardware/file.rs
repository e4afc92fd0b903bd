//! The hardware file: flat TOML, with each figure's unit in its key. The reader also takes what people make of such
//! a file and TOML forbids: decimal commas, keys in any case, unquoted text and a title above the first key.

use std::path::Path;

use super::fields::TEXT_KEYS;
use super::text::{self, figure, squeezed};
use crate::{Device, Field, Gpu, Hardware, HardwareError, Link, Machine, Notation, Parameter};

/// The version of the format that is written, and the newest that is read.
const VERSION: u32 = 1;

impl Hardware {
    /// The size of the largest hardware file that is read.
    pub const MOST_MEGABYTES: u64 = 1;

    /// Reads a hardware file.
    pub fn read(path: &Path) -> Result<Hardware, HardwareError> {
        let origin = path.display().to_string();
        match text::read_up_to(path, Hardware::MOST_MEGABYTES) {
            Ok(text) => Hardware::parse(&text, &origin),
            Err(error) => Err(HardwareError::File { origin, line: None, cause: error.to_string() }),
        }
    }

    /// Reads the text of a hardware file. Errors name `origin`, and its stem is the id if the text gives none.
    pub fn parse(text: &str, origin: &str) -> Result<Hardware, HardwareError> {
        let error = |line, cause| HardwareError::File { origin: origin.to_owned(), line, cause };
        let (lines, fields): (Vec<usize>, Vec<Field<'_>>) = entries(text).unzip();
        let version = fields.iter().position(|field| squeezed(field.key) == "version");
        let version = version.ok_or_else(|| error(None, format!("a hardware file must say `version = {VERSION}`")))?;
        if Notation::Point.read(fields[version].value) != Some(VERSION.into()) {
            let found = fields[version].value;
            let cause = format!("this file is of version {found}, but this fusewise reads only version {VERSION}");
            return Err(error(Some(lines[version]), cause));
        }

        let keys: Vec<String> = fields.iter().map(|field| squeezed(field.key)).collect();
        let known = known_keys();
        let first = keys.iter().position(|key| known.contains(key)).unwrap_or(0);
        for (position, key) in keys.iter().enumerate().skip(first) {
            let written = fields[position].key;
            if !known.contains(key) {
                let cause = format!("{written:?} is not a `key = value` that hardware files have");
                return Err(error(Some(lines[position]), cause));
            }
            if let Some(earlier) = keys[..position].iter().position(|earlier| earlier == key) {
                let cause = format!("{written} was already given on line {}", lines[earlier]);
                return Err(error(Some(lines[position]), cause));
            }
        }

        let needs_comma = |field: &Field<'_>| {
            Notation::Point.read(field.value).is_none() && Notation::Comma.read(field.value).is_some()
        };
        let notation = if fields.iter().any(needs_comma) { Notation::Comma } else { Notation::Point };
        let id = Path::new(origin).file_stem().and_then(|stem| stem.to_str()).unwrap_or(origin);
        Hardware::from_fields(id, &fields, notation)
            .map_err(|fault| error(fault.field.map(|position| lines[position]), fault.cause))
    }

    /// The hardware file, with every figure and its meaning.
    pub fn to_toml(&self) -> String {
        let quoted = |text: &str| format!("\"{}\"", text.replace(|c: char| c.is_control() || "\"\\".contains(c), " "));
        let mut lines = vec![
            format!("version = {VERSION}"),
            format!("id = {}", quoted(&self.id)),
            format!("name = {}", quoted(&self.name)),
        ];
        match &self.device {
            Device::Gpu(gpu) => {
                lines.push(format!("kind = \"gpu\"\narchitecture = \"{}\"\n", gpu.architecture.name()));
                lines.extend(figures(Gpu::PARAMETERS, gpu));
            }
            Device::Cpu(machine) => {
                lines.push("kind = \"cpu\"\n".to_owned());
                lines.extend(figures(Machine::PARAMETERS, machine));
            }
        }
        lines.extend(self.link.iter().flat_map(|link| figures(Link::PARAMETERS, link)));
        lines.join("\n") + "\n"
    }
}

fn figures<T>(parameters: &[Parameter<T>], device: &T) -> Vec<String> {
    let line = |parameter: &Parameter<T>| {
        let entry = format!("{} = {}", parameter.key, figure((parameter.get)(device)?));
        Some(format!("{entry:<39} # {}", parameter.meaning))
    };
    parameters.iter().filter_map(line).collect()
}

fn known_keys() -> Vec<String> {
    fn keys<T>(parameters: &[Parameter<T>]) -> impl Iterator<Item = &'static str> {
        parameters.iter().map(|parameter| parameter.key)
    }
    let figures = keys(Gpu::PARAMETERS).chain(keys(Machine::PARAMETERS)).chain(keys(Link::PARAMETERS));
    figures.chain(TEXT_KEYS).chain(["version"]).map(squeezed).collect()
}

/// Each line that is not blank, a comment or a `[section]`, with its number. A line with no `=` is all key.
pub(super) fn entries(text: &str) -> impl Iterator<Item = (usize, Field<'_>)> {
    (1..).zip(text.lines()).filter_map(|(number, line)| {
        let line = line.trim();
        if line.is_empty() || line.starts_with(['#', '[']) {
            return None;
        }
        let (key, rest) = line.split_once(['=', ':']).unwrap_or((line, ""));
        let rest = rest.trim_start();
        let value = match rest.chars().next() {
            Some('"' | '“' | '„') => rest.split(['"', '“', '”', '„']).nth(1),
            Some('\'') => rest.split('\'').nth(1),
            _ => rest.split('#').next(),
        };
        Some((number, Field { key: key.trim(), value: value.unwrap_or_default().trim() }))
    })
}
