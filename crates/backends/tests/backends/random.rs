//! Seeded choices.

use fusewise_ops::DType;

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(fastrand::Rng::with_seed(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.usize(..bound)
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// The bits of an element as memory may hold it. One in `odds` is an edge case.
    pub fn element(&mut self, dtype: DType, odds: usize) -> u64 {
        const EDGES: [f64; 12] =
            [0.0, -0.0, 0.5, -1.0, 2.5, 1e-310, 1e-40, 1e22, -1e300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let (ones, edge) = (u64::MAX >> (64 - 8 * dtype.size()), self.one_in(odds));
        let float = if edge { self.pick(&EDGES) } else { (self.bits() >> 11) as f64 / 2f64.powi(50) - 2.0 };
        match dtype {
            DType::Bool => self.pick(&[0, 0, 0, 1, 2, 0x80]),
            DType::Float32 => (float as f32).to_bits().into(),
            DType::Float64 => float.to_bits(),
            _ if edge => self.pick(&[0, 1, 2, ones, ones / 2, ones / 2 + 1]),
            _ => (self.bits() as i64 >> self.below(64)) as u64 & ones,
        }
    }
}
