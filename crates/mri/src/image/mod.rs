//! Images from a signal, for any trajectory: the samples are weighted by the area of k-space that each stands for,
//! spread onto a grid, and Fourier transformed.

mod encoding;
mod grid;

pub use encoding::{Encoding, Framing};
use grid::Grid;
use num_complex::Complex64;

use crate::error::{ensure, with_room};
use crate::{Result, Trajectory};

/// One image for each slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Images {
    /// Their plane, extent and size.
    pub encoding: Encoding,
    /// By slice, row and column. Pixel `i` of `n` lies at `(i - n / 2) / n` of the field of view, with `n / 2` rounded
    /// down, and holds the transverse magnetisation of the spins within it.
    pub pixels: Vec<Complex64>,
}

impl Images {
    /// The pixels of each slice.
    pub fn slices(&self) -> impl ExactSizeIterator<Item = &[Complex64]> {
        self.pixels.chunks(self.encoding.matrix[0] * self.encoding.matrix[1])
    }
}

/// Makes an image of each slice. Samples at the same place in the plane, such as repetitions and echoes, are averaged,
/// so a volume gives its central plane.
pub fn reconstruct(trajectory: &Trajectory, signal: &[Complex64], encoding: &Encoding) -> Result<Images> {
    let (found, wanted) = (signal.len(), trajectory.k.len());
    ensure!(found == wanted, "the signal has {found} samples, but the sequence takes {wanted}");
    let mut pixels = with_room(trajectory.slices.len().saturating_mul(encoding.matrix[0] * encoding.matrix[1]))?;
    let mut readouts: Vec<_> = trajectory.readouts.iter().collect();
    readouts.sort_by_key(|readout| readout.slice);
    let grid = Grid::new(encoding.matrix)?;
    for slice in readouts.chunk_by(|a, b| a.slice == b.slice) {
        let samples = slice.iter().flat_map(|readout| readout.samples.clone());
        let within = samples.filter_map(|sample| Some((encoding.place(trajectory.k[sample])?, signal[sample])));
        let (places, values): (Vec<_>, Vec<_>) = within.unzip();
        pixels.extend(grid.image(&places, &values)?);
    }
    Ok(Images { encoding: encoding.clone(), pixels })
}
