//! The schedule that works on many times at once, for few spins and long sequences.
//!
//! A step is an affine map of the magnetisation, and maps compose. So time is cut into short segments, side by side. One
//! scan finds each segment's map, an associative scan composes those in logarithmic depth, and another takes each segment
//! from the state that it really starts in. It is all in double precision, or a map's rounding would build up.

use std::ops::Range;

use fusewise::scan::{self, Scan, Step as Next, Trace, Traced};
use fusewise::{Array, DType, Index, Order, Over, associative_scan, concatenate, evaluate, full, s, stack};

use super::physics::{Magnetisation, Relaxation, Spinor};
use super::spins::{Row, Spins, values};
use crate::{Complex64, Phantom, Result, Step};

const DTYPE: DType = DType::Float64;

/// The most spins that are taken together.
pub const MOST_SPINS: usize = 256;

/// The spins times the segments that are side by side, and the most steps in a segment. These bound the memory.
const LANES: usize = 4096;
const LONGEST_SEGMENT: usize = 64;
const SHORTEST_SEGMENT: usize = 8;

/// What the arrays round the two scans cost: at each level of the tree, for each lane, and for each step of each spin.
const SECONDS_PER_LEVEL: f64 = 20e-6;
const SECONDS_PER_LANE: f64 = 60e-9;
const SECONDS_PER_STEP: f64 = 6e-9;

/// Some spins, on their way through a sequence.
pub struct Batch {
    spins: Spins,
    count: usize,
    /// Mx, My, Mz and a one, for each spin.
    state: Array,
}

/// Some steps as the inputs of a scan, whose elements are the spins by the segments.
struct Segments {
    inputs: Vec<Array>,
    count: usize,
    length: usize,
}

impl Batch {
    /// The spins at equilibrium.
    pub fn new(phantom: &Phantom, range: Range<usize>) -> Result<Batch> {
        let (count, density) = (range.len(), &phantom.density()[range.clone()]);
        let state =
            Array::from_slice(&[&vec![0.0; 2 * count], density, &vec![1.0; count]].concat()).reshape(&[4, -1, 1])?;
        Ok(Batch { spins: Spins::new(phantom, range, DTYPE).upright()?, count, state })
    }

    /// The most steps that one call of [`Batch::run`] should be given.
    pub fn most_steps(&self) -> usize {
        LANES / self.count * LONGEST_SEGMENT
    }

    /// Mx, My and Mz.
    pub fn magnetisation(&self) -> Result<Vec<Array>> {
        (0..3).map(|part| Ok(self.state.slice(s![part])?)).collect()
    }

    /// `table` gives the fields of so many segments of such a length, with the segments varying fastest.
    fn segments(&self, steps: usize, table: impl FnOnce(usize, usize) -> Result<Vec<Array>>) -> Result<Segments> {
        let count = (LANES / self.count).min(steps.div_ceil(SHORTEST_SEGMENT));
        let length = steps.div_ceil(count);
        let spread = |column: Array| {
            column.reshape(&[length as isize, 1, -1])?.broadcast_to(&[length, self.count, count])?.copy_as(Order::C)
        };
        Ok(Segments {
            inputs: table(count, length)?.into_iter().map(spread).collect::<fusewise::Result<_>>()?,
            count,
            length,
        })
    }

    /// A scan through the segments of some magnetisations, each with the density that it relaxes to.
    fn scan(&self, segments: &Segments, first: &[Array], keeps_signal: bool) -> Result<Scan> {
        let mut scan = Scan::new(&first.iter().collect::<Vec<_>>())?;
        let rule = scan.rule(&segments.inputs.iter().collect::<Vec<_>>(), |trace, state, inputs| {
            let state = self.step(trace, state, inputs);
            let outputs = state.iter().take(if keeps_signal { 2 } else { 0 }).map(|part| part.stacked()).collect();
            Next { state, outputs }
        })?;
        scan.then(rule, segments.length);
        Ok(scan)
    }

    /// Only the last of the magnetisations relaxes towards the density. The others are differences.
    fn step<'t>(&self, trace: &'t Trace, state: &[Traced<'t>], inputs: &[Traced<'t>]) -> Vec<Traced<'t>> {
        let field = Row::field(inputs);
        let spinor = Spinor::new(field.flip, self.spins.site(trace).phase(field));
        let relaxation = Relaxation::over(field.duration, self.spins.rates(trace), DTYPE);
        let vectors = state.as_chunks().0;
        let step = |(number, &vector)| {
            let density =
                if number + 1 == vectors.len() { trace.capture(self.spins.density()) } else { trace.capture(0.0) };
            Magnetisation::from_parts(vector).step(spinor, relaxation, density).parts()
        };
        vectors.iter().enumerate().flat_map(step).collect()
    }

    /// The columns of the map that does nothing.
    fn identity(&self, segments: &Segments, entries: Range<usize>) -> Result<Vec<Array>> {
        entries
            .map(|entry| Ok(full(&[self.count, segments.count], f64::from(entry / 3 == entry % 3), Some(DTYPE))?))
            .collect()
    }

    /// Takes them through at least one step, and gives the sum of their transverse magnetisation at each sample.
    pub fn run(&mut self, steps: &[Step]) -> Result<Vec<Complex64>> {
        let segments = self.segments(steps.len(), |count, length| {
            let at = |place: usize| steps.get(place % count * length + place / count).map(Row::of).unwrap_or_default();
            let rows: Vec<_> = (0..count * length).map(at).collect();
            Ok(Row::columns(rows.iter().copied(), DTYPE).into())
        })?;
        evaluate(&segments.inputs.iter().collect::<Vec<_>>())?;
        let options = scan::Options::default();
        let columns = self.scan(&segments, &self.identity(&segments, 0..12)?, false)?.run(&options)?.state;
        let [zero, one] = [0.0, 1.0].map(|value| full(columns[0].shape(), value, Some(DTYPE)));
        let (zero, one) = (zero?, one?);
        let rows = (0..12).map(|entry| &columns[entry % 4 * 3 + entry / 4]).chain([&zero, &zero, &zero, &one]);
        let maps = stack(&rows.collect::<Vec<_>>(), 0)?.reshape(&[4, 4, self.count as isize, -1])?;
        maps.evaluate()?;
        let running = associative_scan(&[&maps], -1, &mut |earlier, later| {
            let composed = applied(&later[0].expand_dims(&[2])?, &earlier[0])?;
            composed.evaluate().map(|()| vec![composed])
        })?;
        let ends = applied(&running[0], &self.state)?;
        let starts = concatenate(&[&self.state, &ends.slice(s![Index::Ellipsis, ..-1])?], Some(-1))?;
        self.state = ends.slice(s![Index::Ellipsis, -1..])?.copy()?;
        evaluate(&[&starts, &self.state])?;
        if steps.iter().all(|step| step.sample.is_none()) {
            return Ok(Vec::new());
        }

        let starts = (0..3).map(|part| starts.slice(s![part])).collect::<fusewise::Result<Vec<_>>>()?;
        let signal = self.scan(&segments, &starts, true)?.run(&options)?.outputs.remove(0);
        let [re, im] = [0, 1].map(|part| values(&signal[part].sum(Over::axes(&[1]))?));
        let (re, im) = (re?, im?);
        let sampled = steps.iter().enumerate().filter(|(_, step)| step.sample.is_some());
        let places = sampled.map(|(number, _)| number % segments.length * segments.count + number / segments.length);
        Ok(places.map(|place| Complex64::new(re[place], im[place])).collect())
    }

    /// What its two scans would be for this many steps, and the seconds of the work round them.
    pub fn explain(&self, steps: usize) -> Result<([scan::Explanation; 2], f64)> {
        let segments = self.segments(steps, |count, length| Ok(vec![Array::empty(&[count * length], DTYPE)?; 7]))?;
        let [maps, signal] = [(0..12, false), (9..12, true)].map(|(entries, keeps_signal)| -> Result<_> {
            Ok(self.scan(&segments, &self.identity(&segments, entries)?, keeps_signal)?.explain(None)?)
        });
        let lanes = (self.count * segments.count) as f64;
        let levels = f64::from(2 * segments.count.ilog2() + 4);
        let arrays =
            levels * SECONDS_PER_LEVEL + lanes * (SECONDS_PER_LANE + segments.length as f64 * SECONDS_PER_STEP);
        Ok(([maps?, signal?], arrays))
    }
}

/// Matrices times vectors or matrices. Rows and columns are the first axes, so that the segments stay side by side.
fn applied(matrices: &Array, operand: &Array) -> fusewise::Result<Array> {
    (matrices * operand)?.sum(Over::axes(&[1]))
}
