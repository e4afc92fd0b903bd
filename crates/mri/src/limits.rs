//! The largest inputs that are accepted. A damaged file meets one of these before it can fill the memory.

use crate::Result;
use crate::error::ensure;

/// The bytes of a sequence or phantom file.
pub const FILE_BYTES: u64 = 1_000_000_000;

/// The samples of one shape, once it is decompressed.
pub const SHAPE_SAMPLES: usize = 10_000_000;

/// The samples of all the waveforms of a file, beyond one for each of its bytes.
pub const WAVEFORM_SAMPLES: usize = 30_000_000;

/// The ADC samples of a sequence.
pub const ADC_SAMPLES: usize = 200_000_000;

/// The ADC samples, corners of waveforms and microseconds of ramps under RF that a sequence plays.
pub const TIME_POINTS: u64 = 4_000_000_000;

/// The length of a sequence, in seconds.
pub const SECONDS: f64 = 1e6;

/// The pixels along one side of an image.
pub const MATRIX: usize = 1024;

/// The size of any amplitude, frequency, phase or position, so that their products stay finite.
pub const MAGNITUDE: f64 = 1e12;

pub(crate) fn bounded(name: &str, value: f64) -> Result<f64> {
    ensure!(value.abs() <= MAGNITUDE, "{name} is {value:?}, but must be a number within ±{MAGNITUDE:e}");
    Ok(value)
}
