//! Gridding: samples are spread by a small kernel onto a grid twice as fine as the image needs.

use std::f64::consts::TAU;
use std::ops::{AddAssign, Mul};

use fusewise::{Array, matmul};
use num_complex::Complex64;

use crate::Result;

/// The kernel's width in cells. With the shape below, aliases are under 1e-4 of what they come from.
const WIDTH: usize = 6;
const SHARPNESS: f64 = 2.0 * WIDTH as f64;
const TABLE_PER_CELL: usize = 1024;

/// Rounds of Pipe and Menon's iteration for the density of the samples.
const ROUNDS: usize = 10;

/// The exponential of a semicircle, at this many cells from its centre.
fn kernel(distance: f64) -> f64 {
    (SHARPNESS * ((1.0 - (2.0 * distance / WIDTH as f64).powi(2)).max(0.0).sqrt() - 1.0)).exp()
}

/// The kernel's Fourier transform, at this many cycles per cell.
fn kernel_transform(frequency: f64) -> f64 {
    const PER_CELL: usize = 32;
    let distances = (0..WIDTH * PER_CELL).map(|index| (index as f64 + 0.5) / PER_CELL as f64 - WIDTH as f64 / 2.0);
    distances.map(|distance| kernel(distance) * (TAU * frequency * distance).cos()).sum::<f64>() / PER_CELL as f64
}

/// It wraps round, so a full Cartesian sampling has an even density up to its edges, and gives the inverse DFT.
pub(super) struct Grid {
    cells: [usize; 2],
    /// The kernel from one edge to the other.
    table: Vec<f64>,
    /// For each axis, from cells to pixels: the Fourier transform, with the kernel's shading undone.
    transforms: [Array; 2],
}

impl Grid {
    pub fn new(matrix: [usize; 2]) -> Result<Grid> {
        let table =
            (0..WIDTH * TABLE_PER_CELL + 2).map(|at| kernel(at as f64 / TABLE_PER_CELL as f64 - WIDTH as f64 / 2.0));
        let transforms = [transform(matrix[0])?, transform(matrix[1])?];
        Ok(Grid { cells: matrix.map(|pixels| 2 * pixels), table: table.collect(), transforms })
    }

    /// `places` are in cycles across the field of view.
    pub fn image(&self, places: &[[f64; 2]], values: &[Complex64]) -> Result<Vec<Complex64>> {
        let weighted = values.iter().zip(self.areas(places)).map(|(value, area)| value * area);
        let cells = Array::from_slice(&self.spread(places, weighted)).reshape(&[self.cells[1] as isize, -1])?;
        let [across, up] = &self.transforms;
        Ok(matmul(up, &matmul(&cells, &across.transpose())?)?.to_vec()?)
    }

    /// The cells that each sample stands for: the weights which, spread and read back, are one everywhere.
    fn areas(&self, places: &[[f64; 2]]) -> Vec<f64> {
        // What spreading and reading back gives on a Cartesian lattice, whose samples are two cells apart.
        let [even, odd] =
            [0, 1].map(|first| self.taps(0.0, WIDTH)[first..].iter().step_by(2).map(|tap| tap.1).sum::<f64>());
        let (mut areas, gain) = (vec![1.0; places.len()], (2.0 * (even * even + odd * odd)).powi(2));
        for _ in 0..ROUNDS {
            let cells = self.spread(places, areas.iter().copied());
            for (area, &place) in areas.iter_mut().zip(places) {
                let mut density = 0.0;
                self.around(place, |cell, weight| density += cells[cell] * weight);
                *area *= gain / density;
            }
        }
        areas
    }

    fn spread<T>(&self, places: &[[f64; 2]], values: impl Iterator<Item = T>) -> Vec<T>
    where
        T: Copy + Default + AddAssign + Mul<f64, Output = T>,
    {
        let mut cells = vec![T::default(); self.cells[0] * self.cells[1]];
        for (&place, value) in places.iter().zip(values) {
            self.around(place, |cell, weight| cells[cell] += value * weight);
        }
        cells
    }

    /// Visits each cell under the kernel at this place.
    fn around(&self, place: [f64; 2], mut visit: impl FnMut(usize, f64)) {
        let [columns, rows] = [0, 1].map(|side| self.taps(2.0 * place[side], self.cells[side]));
        for (row, up) in rows {
            columns.iter().for_each(|(column, across)| visit(row * self.cells[0] + column, up * across));
        }
    }

    fn taps(&self, centre: f64, cells: usize) -> [(usize, f64); WIDTH] {
        let edge = centre - WIDTH as f64 / 2.0;
        let offset = (edge.ceil() - edge) * TABLE_PER_CELL as f64;
        let (mut next, entry, share) =
            ((edge.ceil() as isize).rem_euclid(cells as isize) as usize, offset as usize, offset.fract());
        std::array::from_fn(|tap| {
            let (cell, pair) = (next, &self.table[entry + tap * TABLE_PER_CELL..]);
            next = if cell + 1 == cells { 0 } else { cell + 1 };
            (cell, pair[0] + (pair[1] - pair[0]) * share)
        })
    }
}

fn transform(pixels: usize) -> Result<Array> {
    let cells = 2 * pixels;
    let row = |pixel: usize| {
        let frequency = (pixel as f64 - (pixels / 2) as f64) / cells as f64;
        let gain = 1.0 / (cells as f64 * kernel_transform(frequency));
        (0..cells).map(move |cell| Complex64::from_polar(gain, TAU * frequency * cell as f64))
    };
    Ok(Array::from_slice(&(0..pixels).flat_map(row).collect::<Vec<_>>()).reshape(&[pixels as isize, -1])?)
}
