//! The names that files give to columns, with their units: `T2`, `t2_ms`, `Off-resonance (Hz)`.

use std::f64::consts::TAU;

use fusewise_model::text::squeezed;

use super::{Phantom, Property};
use crate::error::ensure;
use crate::input::{Warnings, quoted};
use crate::{Error, Result};

const LENGTHS: &[(&str, f64)] =
    &[("m", 1.0), ("metres", 1.0), ("meters", 1.0), ("cm", 1e2), ("mm", 1e3), ("um", 1e6), ("µm", 1e6)];
const TIMES: &[(&str, f64)] = &[("s", 1.0), ("sec", 1.0), ("seconds", 1.0), ("ms", 1e3), ("us", 1e6), ("µs", 1e6)];
const RATES: &[(&str, f64)] = &[("rad/s", 1.0), ("hz", 1.0 / TAU), ("khz", 1e-3 / TAU)];

impl Property {
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Property::X => &["x"],
            Property::Y => &["y"],
            Property::Z => &["z"],
            Property::Density => &["density", "protondensity", "pd", "rho", "ρ", "m0"],
            Property::T1 => &["t1"],
            Property::T2 => &["t2"],
            Property::OffResonance => &["offresonance", "dw", "δw", "δω"],
        }
    }

    /// Each with how many of it make one of ours.
    fn units(self) -> &'static [(&'static str, f64)] {
        match self {
            Property::X | Property::Y | Property::Z => LENGTHS,
            Property::Density => &[("a.u.", 1.0), ("%", 1e2)],
            Property::T1 | Property::T2 => TIMES,
            Property::OffResonance => RATES,
        }
    }
}

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Label {
    pub property: Property,
    /// What its values are divided by.
    pub per_unit: f64,
}

impl Label {
    /// Nothing for a name that is not known, and an error for a known one in a unit that is not.
    pub fn parse(text: &str) -> Result<Option<Label>> {
        // T2* and T2' are other quantities than T2.
        let key = |text: &str| squeezed(&text.replace(['*', '\''], "other").replace('%', "percent"));
        let text = text.trim().trim_matches('\'');
        // That is how KomaMRI spells T2*, and not T2 in seconds.
        if text.eq_ignore_ascii_case("t2s") {
            return Ok(None);
        }
        let (whole, bracketed) = (key(text), text.split_once(['(', '[']).map(|(name, _)| key(name)));
        for property in Property::ALL {
            for spelling in property.spellings() {
                let Some(unit) = whole.strip_prefix(spelling) else { continue };
                let known = property.units().iter().find(|(name, _)| key(name) == unit);
                if let Some(per_unit) = known.map(|unit| unit.1).or(unit.is_empty().then_some(1.0)) {
                    return Ok(Some(Label { property, per_unit }));
                }
                let units = || property.units().iter().map(|unit| unit.0).collect::<Vec<_>>().join(", ");
                ensure!(
                    bracketed.as_deref() != Some(spelling),
                    "the unit of {} is not one of {}",
                    quoted(text),
                    units()
                );
            }
        }
        Ok(None)
    }

    /// One for each of a file's names. Those that are not known are warned of.
    pub fn of_all(names: &[&str], line: Option<usize>, warnings: &mut Warnings) -> Result<Vec<Option<Label>>> {
        let labels = names.iter().map(|name| Label::parse(name)).collect::<Result<Vec<_>>>()?;
        let known = Property::ALL.map(Property::name).join(", ");
        ensure!(labels.iter().any(Option::is_some), "nothing in it is named one of {known}");
        for property in Property::ALL {
            let count = labels.iter().flatten().filter(|label| label.property == property).count();
            ensure!(count < 2, "{} is given twice", property.name());
        }
        for (name, _) in names.iter().zip(&labels).filter(|(name, label)| label.is_none() && !name.is_empty()) {
            warnings.add(line, format!("{} is skipped, since it is not one of {known}", quoted(name)));
        }
        Ok(labels)
    }
}

impl Phantom {
    /// Whether a file's name for an array says that it is a [`Property`].
    pub fn knows(name: &str) -> bool {
        !matches!(Label::parse(name), Ok(None))
    }

    /// From the named arrays of a file such as an NPZ. Names are understood as a CSV file's header is.
    pub fn from_named(origin: &str, arrays: &[(&str, &[f64])]) -> Result<Phantom> {
        let (mut warnings, place) = (Warnings::new(origin), |error: Error| error.at(origin, None));
        let names: Vec<&str> = arrays.iter().map(|array| array.0).collect();
        let labels = Label::of_all(&names, None, &mut warnings).map_err(place)?;
        let convert = |(label, (_, values)): (Option<Label>, &(&str, &[f64]))| {
            let Label { property, per_unit } = label?;
            Some((property, values.iter().map(|value| value / per_unit).collect()))
        };
        let converted: Vec<(Property, Vec<f64>)> = labels.into_iter().zip(arrays).filter_map(convert).collect();
        let columns: Vec<_> = converted.iter().map(|(property, values)| (*property, values.as_slice())).collect();
        Ok(Phantom { warnings: warnings.messages, ..Phantom::new(&columns).map_err(place)? })
    }
}
