//! A sequence is a list of blocks, each of a few events, as in Pulseq.

mod adc;
mod block;
mod coils;
mod diagram;
mod gradient;
mod pulse;
mod steps;
mod stored;
mod time;
mod trajectory;
mod waveform;

pub use adc::Adc;
pub use block::Block;
pub use gradient::{Axis, Gradient, Rotation};
pub use pulse::{Pulse, Purpose};
pub use steps::{Step, Steps};
pub use time::Time;
pub use trajectory::{Readout, Trajectory};

pub(crate) use diagram::Channel;
pub(crate) use pulse::RF_RASTER;

use crate::error::ensure;
use crate::{Result, limits};

/// The usual period of gradient samples, and of blocks' durations.
pub(crate) const GRADIENT_RASTER: Time = Time::micros(10);

/// Blocks that play one after another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sequence {
    /// What it is called, which may be nothing.
    pub name: String,
    /// The field of view that it was designed for, in metres.
    pub field_of_view: Option<[f64; 3]>,
    /// The main field in tesla, if it is known.
    pub field_strength: Option<f64>,
    /// What its reader passed over or had to assume.
    pub warnings: Vec<String>,
    blocks: Vec<Block>,
    duration: Time,
    sample_count: usize,
    time_points: u64,
}

impl Sequence {
    /// A sequence with no blocks.
    pub fn new() -> Sequence {
        Sequence::default()
    }

    /// Adds a block at the end, unless a figure in it is not finite or the sequence would pass one of the [`limits`].
    pub fn push(&mut self, block: Block) -> Result<&mut Sequence> {
        block.check()?;
        let (duration, sample_count) = (self.duration + block.duration, self.sample_count + block.sample_count());
        let time_points = self.time_points + block.time_points();
        ensure!(duration.seconds() <= limits::SECONDS, "the sequence passes the limit of {:e} s", limits::SECONDS);
        ensure!(
            sample_count <= limits::ADC_SAMPLES,
            "the sequence passes the limit of {} ADC samples",
            limits::ADC_SAMPLES
        );
        ensure!(
            time_points <= limits::TIME_POINTS,
            "the sequence passes the limit of {} time points",
            limits::TIME_POINTS
        );
        (self.duration, self.sample_count, self.time_points) = (duration, sample_count, time_points);
        self.blocks.push(block);
        Ok(self)
    }

    /// Its blocks.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// How long it lasts.
    pub fn duration(&self) -> Time {
        self.duration
    }

    /// How many ADC samples it takes, which is the length of its signal.
    pub fn sample_count(&self) -> usize {
        self.sample_count
    }

    /// Roughly how many time steps it has.
    pub(crate) fn time_points(&self) -> u64 {
        self.time_points
    }

    /// Its time steps.
    pub fn steps(&self) -> Steps<'_> {
        Steps::new(&self.blocks)
    }
}
