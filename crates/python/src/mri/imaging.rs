//! A sequence's trajectory, and the images and the page that are made with it.

use fusewise_mri::{Complex64, Encoding, Framing, Images, Report, Trajectory, reconstruct};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::count;
use super::phantom::PhantomObject;
use super::sequence::SequenceObject;
use crate::gateway::Attempt;

type Signal<'py> = PyReadonlyArray1<'py, Complex64>;

/// The axes' numbers, the field of view and the matrix.
type Geometry = ([usize; 2], [f64; 2], [usize; 2]);

#[pyclass(frozen, name = "MriTrajectory", module = "fusewise._core")]
pub struct TrajectoryObject {
    sequence: Py<SequenceObject>,
    trajectory: Trajectory,
    encoding: Option<Encoding>,
}

impl TrajectoryObject {
    fn reconstruct(&self, py: Python<'_>, signal: &[Complex64]) -> Attempt<Option<Images>> {
        let Some(encoding) = &self.encoding else { return Ok(None) };
        Ok(Some(py.detach(|| reconstruct(&self.trajectory, signal, encoding))?))
    }
}

#[pymethods]
impl TrajectoryObject {
    #[new]
    fn new(
        py: Python<'_>,
        sequence: Py<SequenceObject>,
        field_of_view: Option<[f64; 2]>,
        matrix: Option<[i64; 2]>,
    ) -> Attempt<Self> {
        let matrix = match matrix {
            Some([columns, rows]) => Some([count("the matrix", columns)?, count("the matrix", rows)?]),
            None => None,
        };
        let played = &sequence.get().0;
        let trajectory = py.detach(|| played.trajectory())?;
        let encoding = Encoding::of(played, &trajectory, Framing { field_of_view, matrix })?;
        Ok(TrajectoryObject { sequence, trajectory, encoding })
    }

    /// Three numbers for each sample.
    fn k<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.trajectory.k.as_flattened())
    }

    fn times<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, &self.trajectory.times)
    }

    fn slices(&self) -> Vec<[f64; 3]> {
        self.trajectory.slices.clone()
    }

    /// The first sample, the one after the last, the dwell time and the slice of each.
    fn readouts(&self) -> Vec<(usize, usize, f64, usize)> {
        let readouts = self.trajectory.readouts.iter();
        readouts.map(|it| (it.samples.start, it.samples.end, it.dwell.seconds(), it.slice)).collect()
    }

    fn geometry(&self) -> Option<Geometry> {
        self.encoding.as_ref().map(|it| (it.plane.map(|axis| axis as usize), it.field_of_view, it.matrix))
    }

    fn cartesian_lines(&self) -> Option<Vec<usize>> {
        self.encoding.as_ref()?.cartesian_lines(&self.trajectory)
    }

    fn pixels<'py>(&self, py: Python<'py>, signal: Signal<'py>) -> Attempt<Option<Bound<'py, PyArray1<Complex64>>>> {
        Ok(self.reconstruct(py, &signal.as_array().to_vec())?.map(|images| PyArray1::from_vec(py, images.pixels)))
    }

    /// `pixels` are those that the method of that name gave.
    fn page(
        &self,
        title: &str,
        phantom: &PhantomObject,
        signal: Signal<'_>,
        pixels: Option<Signal<'_>>,
    ) -> Attempt<String> {
        let images =
            self.encoding.clone().zip(pixels).map(|(encoding, it)| Images { encoding, pixels: it.as_array().to_vec() });
        let (sequence, trajectory, signal) = (&self.sequence.get().0, &self.trajectory, &signal.as_array().to_vec());
        Ok(Report { sequence, trajectory, phantom: &phantom.0, signal, images: images.as_ref() }.html(title)?)
    }
}
