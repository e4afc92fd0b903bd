//! The one place where the model's advice can be overruled for testing.

use fastrand::Rng;

/// Follows advice, or ignores it at random if it was given a seed.
pub(crate) struct Chooser {
    random: Option<Rng>,
}

impl Chooser {
    pub fn new(seed: Option<u64>) -> Chooser {
        Chooser { random: seed.map(Rng::with_seed) }
    }

    /// `advice`, or any number below `count`.
    pub fn number(&mut self, advice: usize, count: usize) -> usize {
        self.random.as_mut().map_or(advice, |random| random.usize(..count))
    }

    /// `advice`, or either answer.
    pub fn whether(&mut self, advice: bool) -> bool {
        self.number(usize::from(advice), 2) == 1
    }

    /// `advice`, or yes three times in four: for choices whose interesting side is reached by a run of yeses.
    pub fn mostly(&mut self, advice: bool) -> bool {
        self.number(usize::from(advice), 4) != 0
    }

    pub fn is_random(&self) -> bool {
        self.random.is_some()
    }
}
