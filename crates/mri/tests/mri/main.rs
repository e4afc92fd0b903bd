//! The simulator, from its files to its images.

mod fuzzing;
mod imaging;
mod phantoms;
mod pulseq;
mod steps;

use fusewise_mri::{Result, Sequence};
use proptest::test_runner::{Config, RngSeed};

const SAMPLE: &str = include_str!("sample.seq");

fn parse(text: &str) -> Result<Sequence> {
    Sequence::parse(text, "sample.seq", None)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[track_caller]
fn assert_near<const N: usize>(found: [f64; N], expected: [f64; N], tolerance: f64) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "{found:?} is not {expected:?}");
}
