//! A phantom's spins as the engine's arrays, and the steps' fields as its inputs.

use std::ops::Range;

use fusewise::scan::{Trace, Traced};
use fusewise::{Array, DType};

use super::physics::{Field, Phasor, Rates, Site};
use crate::{Phantom, Step};

/// A faster relaxation is no different over any step, and times a step of no duration it stays finite.
const FASTEST_RATE: f64 = 1e30;

pub fn column(values: impl Iterator<Item = f64>, dtype: DType) -> Array {
    match dtype {
        DType::Float32 => Array::from_slice(&values.map(|value| value as f32).collect::<Vec<_>>()),
        _ => Array::from_slice(&values.collect::<Vec<_>>()),
    }
}

pub fn values(array: &Array) -> fusewise::Result<Vec<f64>> {
    match array.dtype() {
        DType::Float32 => Ok(array.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
        _ => array.to_vec(),
    }
}

/// The properties of some spins, in one dtype.
#[derive(Clone)]
pub struct Spins([Array; 7]);

impl Spins {
    pub fn new(phantom: &Phantom, range: Range<usize>, dtype: DType) -> Spins {
        let plain = |values: &[f64]| column(values[range.clone()].iter().copied(), dtype);
        let rates =
            |times: &[f64]| column(times[range.clone()].iter().map(|time| time.recip().min(FASTEST_RATE)), dtype);
        let [x, y, z, off_resonance, density] =
            [phantom.x(), phantom.y(), phantom.z(), phantom.off_resonance(), phantom.density()].map(plain);
        Spins([x, y, z, off_resonance, rates(phantom.t1()), rates(phantom.t2()), density])
    }

    /// The same spins, each in a row of its own.
    pub fn upright(mut self) -> fusewise::Result<Spins> {
        for property in &mut self.0 {
            *property = property.expand_dims(&[1])?;
        }
        Ok(self)
    }

    pub fn site<'t>(&self, trace: &'t Trace) -> Site<'t> {
        let [x, y, z, off_resonance] = [0, 1, 2, 3].map(|property| trace.capture(&self.0[property]));
        Site { position: [x, y, z], off_resonance }
    }

    pub fn rates<'t>(&self, trace: &'t Trace) -> Rates<'t> {
        Rates { longitudinal: trace.capture(&self.0[4]), transverse: trace.capture(&self.0[5]) }
    }

    pub fn density(&self) -> &Array {
        &self.0[6]
    }
}

/// The numbers of a [`Field`]. The default is a step that does nothing.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Row(pub [f64; 7]);

impl Row {
    pub fn of(step: &Step) -> Row {
        let ([x, y, z], flip) = (step.gradient, step.b1 * step.duration);
        Row([x, y, z, step.duration, step.precession, flip.re, flip.im])
    }

    pub fn duration(&self) -> f64 {
        self.0[3]
    }

    pub fn without_rf(mut self) -> Row {
        self.0[5..].fill(0.0);
        self
    }

    /// The inputs of a scan whose steps are these.
    pub fn columns(rows: impl Iterator<Item = Row> + Clone, dtype: DType) -> [Array; 7] {
        std::array::from_fn(|number| column(rows.clone().map(|row| row.0[number]), dtype))
    }

    /// The field, from those inputs.
    pub fn field<'t>(inputs: &[Traced<'t>]) -> Field<'t> {
        let [x, y, z, duration, precession, re, im] = std::array::from_fn(|number| inputs[number]);
        Field { gradient: [x, y, z], duration, precession, flip: Phasor { re, im } }
    }
}

/// The extremes of a phantom, from which follows how a step may be taken.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The greatest size of each coordinate, and of the off-resonance.
    farthest: [f64; 4],
    /// The least T1 or T2.
    pub shortest_time: f64,
}

impl Extent {
    pub fn of(phantom: &Phantom) -> Extent {
        let greatest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        let farthest = [phantom.x(), phantom.y(), phantom.z(), phantom.off_resonance()].map(greatest);
        Extent {
            farthest,
            shortest_time: phantom.t1().iter().chain(phantom.t2()).copied().fold(f64::INFINITY, f64::min),
        }
    }

    /// No spin turns further than this during the step.
    pub fn largest_angle(&self, Row(row): &Row) -> f64 {
        let phase = row[4].abs() + self.farthest.iter().zip(row).map(|(far, rate)| far * rate.abs()).sum::<f64>();
        (phase * phase + row[5] * row[5] + row[6] * row[6]).sqrt()
    }
}
