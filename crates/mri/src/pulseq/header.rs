//! `[VERSION]` and `[DEFINITIONS]`.

use super::rows::{File, Row, number, whole};
use crate::error::ensure;
use crate::input::{Warnings, quoted};
use crate::sequence::{GRADIENT_RASTER, RF_RASTER};
use crate::{Error, Result, Time};

pub(super) struct Header {
    /// The 4 of version 1.4.
    pub minor: usize,
    pub rf_raster: Time,
    pub gradient_raster: Time,
    pub block_raster: Time,
    pub name: String,
    pub field_of_view: Option<[f64; 3]>,
    pub field_strength: Option<f64>,
}

impl Header {
    pub fn read(file: &File, warnings: &mut Warnings) -> Result<Header> {
        let minor = version(file)?;
        let definition = |key: &str| file.rows("DEFINITIONS").filter(|row| row.starts_with(key)).last();
        let mut raster = |key: &str, usual: Time| {
            let Some(row) = definition(key) else {
                if minor >= 4 {
                    warnings.add(None, format!("[DEFINITIONS] has no {key}, so it is taken to be {usual}"));
                }
                return Ok(usual);
            };
            raster_time(row, key).map_err(|error| file.blame(row.line, error))
        };
        let rf_raster = raster("RadiofrequencyRasterTime", RF_RASTER)?;
        let gradient_raster = raster("GradientRasterTime", GRADIENT_RASTER)?;
        let block_raster = raster("BlockDurationRaster", GRADIENT_RASTER)?;

        if let Some(row) = definition("RequiredExtensions")
            && let Some(name) =
                row.words().skip(1).find(|name| !name.eq_ignore_ascii_case(super::extensions::ROTATIONS))
        {
            return Err(
                file.error(row.line, format!("the extension {} is required, but is not supported", quoted(name)))
            );
        }
        // Other definitions are free in form, so one that cannot be read is no error.
        let numbers =
            |key: &str| definition(key)?.words().skip(1).map(|word| number(key, word).ok()).collect::<Option<Vec<_>>>();
        let field_of_view = numbers("FOV").and_then(|sides| field_of_view(&sides));
        let field_strength = numbers("B0").and_then(|values| values.first().copied()).filter(|&tesla| tesla > 0.0);
        let name = definition("Name").map(|row| row.words().skip(1).collect::<Vec<_>>().join(" ")).unwrap_or_default();
        Ok(Header { minor, rf_raster, gradient_raster, block_raster, name, field_of_view, field_strength })
    }
}

fn version(file: &File) -> Result<usize> {
    let part = |key: &str| {
        let Some(row) = file.rows("VERSION").find(|row| row.starts_with(key)) else {
            let cause = match file.last_line {
                0 => "the file is empty".to_owned(),
                _ => format!(
                    "there is no [VERSION] with a {key} number: this is no Pulseq file of version 1.2 to 1.5, or is truncated"
                ),
            };
            return Err(Error::Invalid(cause).at(file.origin, Some(file.last_line).filter(|&line| line > 0)));
        };
        let value = whole(key, row.words().nth(1).unwrap_or_default());
        Ok((row.line, value.map_err(|error| file.blame(row.line, error))?))
    };
    match (part("major")?, part("minor")?) {
        ((_, 1), (_, minor @ 2..=5)) => Ok(minor),
        ((_, major), (line, minor)) => {
            Err(file.error(line, format!("the version is {major}.{minor}, but only 1.2 to 1.5 can be read")))
        }
    }
}

fn raster_time(row: Row, key: &str) -> Result<Time> {
    let raster = Time::from_seconds(number(key, row.words().nth(1).unwrap_or_default())?)?;
    ensure!(raster > Time::ZERO, "{key} must be positive");
    Ok(raster)
}

/// In metres. Early files give millimetres, and no scanner's field of view is 5 m.
pub fn field_of_view(sides: &[f64]) -> Option<[f64; 3]> {
    let sides = match *sides {
        [side] => [side, side, 0.0],
        [x, y] => [x, y, 0.0],
        [x, y, z] => [x, y, z],
        _ => return None,
    };
    let per_metre = if sides.iter().any(|&side| side > 5.0) { 1e3 } else { 1.0 };
    sides.iter().all(|side| (0.0..5e3).contains(side)).then(|| sides.map(|side| side / per_metre))
}
