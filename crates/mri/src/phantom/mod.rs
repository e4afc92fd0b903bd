//! The spins that a sequence is played on.

mod head;
mod label;
mod table;

use std::ops::Range;

use crate::error::{ensure, with_room};
use crate::limits::bounded;
use crate::{Error, Result};

/// Something that each spin has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// In metres; 0 by default.
    X,
    /// In metres; 0 by default.
    Y,
    /// In metres; 0 by default.
    Z,
    /// The magnetisation at rest; 1 by default.
    Density,
    /// In seconds; infinite by default.
    T1,
    /// In seconds; infinite by default.
    T2,
    /// In rad/s; 0 by default.
    OffResonance,
}

impl Property {
    /// All of them, in order.
    pub const ALL: [Property; 7] =
        [Property::X, Property::Y, Property::Z, Property::Density, Property::T1, Property::T2, Property::OffResonance];

    /// Its name in files and in Python.
    pub fn name(self) -> &'static str {
        ["x", "y", "z", "density", "t1", "t2", "off_resonance"][self as usize]
    }

    fn default_value(self) -> f64 {
        match self {
            Property::Density => 1.0,
            Property::T1 | Property::T2 => f64::INFINITY,
            _ => 0.0,
        }
    }

    /// The value to keep for a spin of this density. Maps of tissue have times of zero where there is none.
    fn checked(self, value: f64, density: f64) -> Result<f64> {
        let name = self.name();
        match self {
            Property::T1 | Property::T2 if value == 0.0 && density == 0.0 => Ok(f64::INFINITY),
            Property::T1 | Property::T2 => {
                ensure!(
                    value >= 0.0 || value.is_nan(),
                    "{name} is {value:?}, but a relaxation time cannot be negative"
                );
                ensure!(
                    value.is_normal() || value.is_infinite(),
                    "{name} is {value:?}, but must be positive (inf for no relaxation)"
                );
                Ok(value)
            }
            _ => {
                ensure!(
                    self != Property::Density || value >= 0.0 || value.is_nan(),
                    "density is {value:?}, but cannot be negative"
                );
                bounded(name, value)
            }
        }
    }
}

/// Spins, as one column for each [`Property`]. Times are positive and may be infinite; all else is finite.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phantom {
    columns: [Vec<f64>; 7],
    /// What its reader passed over.
    pub warnings: Vec<String>,
}

impl Phantom {
    /// From some columns. One with a single value gives it to every spin, and the other properties get their defaults.
    pub fn new(given: &[(Property, &[f64])]) -> Result<Phantom> {
        let longest = given.iter().find(|(_, values)| values.len() != 1);
        let count = longest.map_or(1, |(_, values)| values.len());
        let mut columns: [Option<&[f64]>; 7] = [None; 7];
        for &(property, values) in given {
            let (name, length) = (property.name(), values.len());
            let other = longest.map_or(name, |(other, _)| other.name());
            ensure!(length == 1 || length == count, "{name} has {length} values, but {other} has {count}");
            ensure!(columns[property as usize].replace(values).is_none(), "{name} is given twice");
        }
        let mut phantom = Phantom::with_room(count)?;
        for spin in 0..count {
            let values = columns.map(|column| column.map(|values| values[spin.min(values.len() - 1)]));
            phantom.push(values).map_err(|error| Error::Invalid(format!("spin {spin}: {error}")))?;
        }
        Ok(phantom)
    }

    fn with_room(count: usize) -> Result<Phantom> {
        let mut phantom = Phantom::default();
        for column in &mut phantom.columns {
            *column = with_room(count)?;
        }
        Ok(phantom)
    }

    /// Adds a spin. After an error the phantom is no longer of any use.
    fn push(&mut self, values: [Option<f64>; 7]) -> Result<()> {
        let value = |property: Property| values[property as usize].unwrap_or(property.default_value());
        for property in Property::ALL {
            self.columns[property as usize].push(property.checked(value(property), value(Property::Density))?);
        }
        Ok(())
    }

    /// How many spins it has.
    pub fn len(&self) -> usize {
        self.columns[0].len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Those of these spins that it has.
    pub fn slice(&self, spins: Range<usize>) -> Phantom {
        let end = spins.end.min(self.len());
        let columns = self.columns.each_ref().map(|column| column[spins.start.min(end)..end].to_vec());
        Phantom { columns, warnings: Vec::new() }
    }

    /// One property of every spin.
    pub fn column(&self, property: Property) -> &[f64] {
        &self.columns[property as usize]
    }

    /// In metres.
    pub fn x(&self) -> &[f64] {
        self.column(Property::X)
    }

    /// In metres.
    pub fn y(&self) -> &[f64] {
        self.column(Property::Y)
    }

    /// In metres.
    pub fn z(&self) -> &[f64] {
        self.column(Property::Z)
    }

    /// The magnetisation at rest.
    pub fn density(&self) -> &[f64] {
        self.column(Property::Density)
    }

    /// In seconds.
    pub fn t1(&self) -> &[f64] {
        self.column(Property::T1)
    }

    /// In seconds.
    pub fn t2(&self) -> &[f64] {
        self.column(Property::T2)
    }

    /// In rad/s.
    pub fn off_resonance(&self) -> &[f64] {
        self.column(Property::OffResonance)
    }
}
