//! A block's three gradients, followed through time.

use super::waveform::middle_share;
use super::{Block, Gradient, Rotation, Time};

/// One gradient, and the first of its corners that is still to come.
#[derive(Clone, Copy)]
struct Coil<'a> {
    gradient: &'a Gradient,
    next: usize,
}

impl Coil<'_> {
    fn pass(&mut self, time: Time) {
        self.next = self.gradient.waveform.next_corner(self.next, self.gradient.delay, time);
    }

    fn next_corner(&self) -> Time {
        if self.next < self.gradient.corner_count() { self.gradient.corner(self.next).0 } else { Time::NEVER }
    }

    /// The ends of the line that it is on, if it has started and not ended.
    fn line(&self) -> Option<[(Time, f64); 2]> {
        let is_on = (1..self.gradient.corner_count()).contains(&self.next);
        is_on.then(|| [self.gradient.corner(self.next - 1), self.gradient.corner(self.next)])
    }

    /// The mean between two times on that line. On a level one it is exactly the level.
    fn mean(&self, from: Time, to: Time) -> f64 {
        self.line().map_or(0.0, |[a, b]| a.1 + (b.1 - a.1) * middle_share((a.0, b.0), (from, to)))
    }

    fn integrate(&mut self, mut from: Time, to: Time) -> f64 {
        let mut area = 0.0;
        while from < to {
            let end = self.next_corner().min(to);
            area += self.mean(from, end) * (end - from).seconds();
            self.pass(end);
            from = end;
        }
        area
    }
}

/// The gradients of a block at one time, which only moves forwards.
#[derive(Clone)]
pub(super) struct Coils<'a> {
    coils: [Option<Coil<'a>>; 3],
    rotation: Option<&'a Rotation>,
    now: Time,
}

impl<'a> Coils<'a> {
    pub fn new(block: &'a Block) -> Coils<'a> {
        let start = |gradient| {
            let mut coil = Coil { gradient, next: 0 };
            coil.pass(Time::ZERO);
            coil
        };
        let coils = block.gradients.each_ref().map(|gradient| gradient.as_deref().map(start));
        Coils { coils, rotation: block.rotation.as_deref(), now: Time::ZERO }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Moves on to `time`, and returns the exact integrals on the way, in 1/m.
    pub fn advance(&mut self, time: Time) -> [f64; 3] {
        let from = std::mem::replace(&mut self.now, time);
        let areas = self.coils.each_mut().map(|coil| coil.as_mut().map_or(0.0, |coil| coil.integrate(from, time)));
        self.rotated(areas)
    }

    /// The values at a time that is no later than the next corner, in Hz/m.
    pub fn at(&self, time: Time) -> [f64; 3] {
        self.rotated(self.coils.map(|coil| coil.map_or(0.0, |coil| coil.mean(time, time))))
    }

    pub fn next_corner(&self) -> Time {
        self.coils.iter().flatten().map(Coil::next_corner).min().unwrap_or(Time::NEVER)
    }

    /// The length of the gradient vector's rate of change, in Hz/m/s.
    pub fn slew(&self) -> f64 {
        let slopes =
            self.coils.iter().flatten().filter_map(Coil::line).map(|[a, b]| (b.1 - a.1) / (b.0 - a.0).seconds());
        slopes.map(|slope| slope * slope).sum::<f64>().sqrt()
    }

    fn rotated(&self, vector: [f64; 3]) -> [f64; 3] {
        self.rotation.map_or(vector, |rotation| rotation.apply(vector))
    }
}
