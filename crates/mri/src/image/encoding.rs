//! The image that a trajectory encodes: its plane, its field of view and its matrix.

use crate::error::ensure;
use crate::{Axis, Readout, Result, Sequence, Trajectory, limits};

/// An axis is encoded if the samples span this many cycles per metre along it.
const LEAST_SPAN: f64 = 0.1;

/// How far from a line of the grid a Cartesian sample may lie, in lines.
const ON_LINE: f64 = 0.05;

/// What the caller wants of an image. What is left out comes from the sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Framing {
    /// The width and height, in metres.
    pub field_of_view: Option<[f64; 2]>,
    /// The columns and rows.
    pub matrix: Option<[usize; 2]>,
}

/// The geometry of an image.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Encoding {
    /// The directions of its rows and of its columns.
    pub plane: [Axis; 2],
    /// Its width and height, in metres.
    pub field_of_view: [f64; 2],
    /// Its columns and rows.
    pub matrix: [usize; 2],
}

impl Encoding {
    /// Nothing, if the samples do not spread along two axes. The plane is that of the first two along which they do.
    ///
    /// The field of view is the sequence's own, or else the one that the spacing along the readouts gives. The matrix
    /// reaches the furthest sample.
    pub fn of(sequence: &Sequence, trajectory: &Trajectory, framing: Framing) -> Result<Option<Encoding>> {
        for side in framing.field_of_view.into_iter().flatten() {
            ensure!((1e-6..=1e3).contains(&side), "the field of view is {side:?} m, but must be from 1e-6 to 1000");
        }
        for side in framing.matrix.into_iter().flatten() {
            ensure!(
                (1..=limits::MATRIX).contains(&side),
                "the matrix is {side}, but must be from 1 to {}",
                limits::MATRIX
            );
        }
        let ranges = Axis::ALL.map(|axis| {
            let along = trajectory.k.iter().map(|k| k[axis as usize]);
            along.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), k| (low.min(k), high.max(k)))
        });
        let spans = ranges.map(|(low, high)| high - low);
        let least = LEAST_SPAN.max(1e-3 * spans.into_iter().fold(0.0, f64::max));
        let mut encoded = Axis::ALL.into_iter().filter(|&axis| spans[axis as usize] >= least);
        let (Some(across), Some(up)) = (encoded.next(), encoded.next()) else { return Ok(None) };
        let plane = [across, up];

        let stated = sequence.field_of_view.map(|sides| plane.map(|axis| sides[axis as usize]));
        let stated = framing.field_of_view.or(stated.filter(|sides| sides.iter().all(|&side| side > 0.0)));
        let Some(field_of_view) = stated.or_else(|| Some([1.0 / spacing(trajectory)?; 2])) else { return Ok(None) };
        let reach = [0, 1].map(|side| {
            let (low, high) = ranges[plane[side] as usize];
            let cycles = high.max(-low) * field_of_view[side];
            (2.0 * (cycles - 0.25).ceil()).clamp(2.0, limits::MATRIX as f64) as usize
        });
        Ok(Some(Encoding { plane, field_of_view, matrix: framing.matrix.unwrap_or(reach) }))
    }

    /// A sample's place in cycles across the field of view, unless it is finer than the matrix can show.
    pub fn place(&self, k: [f64; 3]) -> Option<[f64; 2]> {
        let place = [0, 1].map(|side| k[self.plane[side] as usize] * self.field_of_view[side]);
        (0..2).all(|side| place[side].abs() <= self.matrix[side] as f64 / 2.0 + 0.45).then_some(place)
    }

    /// The row of k-space that each readout lies on, if each runs evenly and forwards along one.
    pub fn cartesian_lines(&self, trajectory: &Trajectory) -> Option<Vec<usize>> {
        let lowest =
            trajectory.k.iter().map(|&k| self.place(k)).try_fold(f64::INFINITY, |low, it| Some(low.min(it?[1])))?;
        let first_row = lowest - (lowest + ON_LINE + (self.matrix[1] / 2) as f64).floor().max(0.0);
        let line = |readout: &Readout| {
            let places: Vec<_> = trajectory.k[readout.samples.clone()].iter().filter_map(|&k| self.place(k)).collect();
            let (start, row) = (places[0][0], (places[0][1] - first_row).round());
            let step = (places[places.len() - 1][0] - start) / (places.len() - 1) as f64;
            let is_in_place = |(index, place): (usize, &[f64; 2])| {
                (place[0] - start - step * index as f64).abs() < ON_LINE && (place[1] - first_row - row).abs() < ON_LINE
            };
            (step > 0.0 && places.iter().enumerate().all(is_in_place)).then_some(row as usize)
        };
        trajectory.readouts.iter().map(line).collect()
    }
}

/// The median distance from a sample to the next, in 1/m.
fn spacing(trajectory: &Trajectory) -> Option<f64> {
    let distance = |pair: &[[f64; 3]]| (0..3).map(|axis| (pair[1][axis] - pair[0][axis]).powi(2)).sum::<f64>().sqrt();
    let mut distances: Vec<f64> = trajectory.k.windows(2).map(distance).filter(|&distance| distance > 1e-3).collect();
    let middle = distances.len().checked_sub(1)? / 2;
    Some(*distances.select_nth_unstable_by(middle, f64::total_cmp).1)
}
