//! The schedules that take every spin through the steps in order: one scan, which the engine runs in blocks on the CPU
//! and with a thread for each spin on a device.

use std::ops::Range;

use fusewise::scan::{self, Scan, Step, Trace, Traced};
use fusewise::{Array, DType};

use super::course::{Course, Rule};
use super::physics::{Magnetisation, Phasor, Relaxation, Spinor, rotor, terms_for};
use super::spins::{Row, Spins, column, values};
use crate::{Complex64, Phantom, Result};

/// What each spin carries from step to step.
#[derive(Clone, Copy)]
struct State<'t> {
    magnetisation: Magnetisation<'t>,
    probe: Phasor<'t>,
    rotor: Phasor<'t>,
    relaxation: Relaxation<'t>,
    phase: Traced<'t>,
}

impl<'t> State<'t> {
    const PARTS: usize = 10;

    fn from_parts(parts: &[Traced<'t>]) -> State<'t> {
        let [probe, rotor] = [3, 5].map(|first| Phasor { re: parts[first], im: parts[first + 1] });
        let relaxation = Relaxation { longitudinal: parts[7], transverse: parts[8] };
        State {
            magnetisation: Magnetisation::from_parts([parts[0], parts[1], parts[2]]),
            probe,
            rotor,
            relaxation,
            phase: parts[9],
        }
    }

    fn parts(self) -> Vec<Traced<'t>> {
        let State { magnetisation, probe, rotor, relaxation, phase } = self;
        let kept = [probe.re, probe.im, rotor.re, rotor.im, relaxation.longitudinal, relaxation.transverse, phase];
        magnetisation.parts().into_iter().chain(kept).collect()
    }
}

/// Some spins, on their way through a sequence.
pub struct Batch {
    /// In double precision, for the rare steps that may be long.
    precise: Spins,
    working: Spins,
    dtype: DType,
    state: Vec<Array>,
}

impl Batch {
    /// The spins at equilibrium.
    pub fn new(phantom: &Phantom, range: Range<usize>, dtype: DType) -> Batch {
        let precise = Spins::new(phantom, range.clone(), DType::Float64);
        let working = if dtype == DType::Float64 { precise.clone() } else { Spins::new(phantom, range.clone(), dtype) };
        let mut state = vec![column(range.map(|_| 0.0), dtype); State::PARTS];
        state[2] = working.density().clone();
        Batch { precise, working, dtype, state }
    }

    /// Mx, My and Mz.
    pub fn magnetisation(&self) -> &[Array] {
        &self.state[..3]
    }

    /// The scan that takes them through a course, with the number that each rule has in it.
    pub fn scan(&self, course: &Course) -> Result<(Scan, [usize; Rule::ALL.len()])> {
        let mut scan = Scan::new(&self.state.iter().collect::<Vec<_>>())?;
        let mut numbers = [0; Rule::ALL.len()];
        for rule in Rule::ALL.into_iter().filter(|&rule| course.steps(rule) > 0) {
            let dtype =
                if matches!(rule, Rule::Excite | Rule::KeepPhase | Rule::Sweep) { self.dtype } else { DType::Float64 };
            let rows = &course.rows[rule as usize];
            let columns = (!rows.is_empty()).then(|| Row::columns(rows.iter().copied(), dtype));
            let inputs: Vec<_> = columns.iter().flatten().collect();
            numbers[rule as usize] = scan.rule(&inputs, |trace, state, inputs| {
                let next = self.follow(rule, course, trace, State::from_parts(state), inputs);
                let sampled = if rule == Rule::Read { next.magnetisation.transverse } else { next.probe };
                let outputs = if rule.samples() { vec![sampled.re.summed(), sampled.im.summed()] } else { Vec::new() };
                Step { state: next.parts(), outputs }
            })?;
        }
        course.stretches.iter().for_each(|&(rule, steps)| scan.then(numbers[rule as usize], steps));
        Ok((scan, numbers))
    }

    fn follow<'t>(
        &self,
        rule: Rule,
        course: &Course,
        trace: &'t Trace,
        old: State<'t>,
        inputs: &[Traced<'t>],
    ) -> State<'t> {
        let (Batch { precise, working, dtype, .. }, field) = (self, || Row::field(inputs));
        let precise_rotor = || {
            let exponent = -field().duration * precise.rates(trace).transverse;
            rotor(precise.site(trace).phase(field()), exponent.astype(*dtype).exp())
        };
        match rule {
            Rule::Evolve => {
                let spinor = Spinor::new(field().flip, precise.site(trace).phase(field()));
                let relaxation = Relaxation::over(field().duration, precise.rates(trace), DType::Float64);
                let next =
                    old.magnetisation.astype(DType::Float64).step(spinor, relaxation, trace.capture(precise.density()));
                State { magnetisation: next.astype(*dtype), ..old }
            }
            Rule::Excite => {
                let spinor = Spinor::by_series(field().flip, old.phase, terms_for(course.largest_angle, *dtype));
                State {
                    magnetisation: old.magnetisation.step(spinor, old.relaxation, trace.capture(working.density())),
                    ..old
                }
            }
            Rule::KeepRelaxation => {
                State { relaxation: Relaxation::over(field().duration, precise.rates(trace), *dtype), ..old }
            }
            Rule::KeepPhase => State { phase: working.site(trace).phase(field()), ..old },
            Rule::KeepRotor => State { rotor: precise_rotor(), ..old },
            Rule::Read => old,
            Rule::Observe => State { probe: old.magnetisation.transverse * precise_rotor(), ..old },
            Rule::Repeat => State { probe: old.probe * old.rotor, ..old },
            Rule::Sweep => {
                let turn = rotor(working.site(trace).phase(field()), 1.0 + old.relaxation.transverse);
                State { probe: old.probe * turn, ..old }
            }
        }
    }

    /// Takes them through a course, and gives the sum of their transverse magnetisation at each of its samples.
    pub fn run(&mut self, course: &Course, options: &scan::Options<'_>) -> Result<Vec<Complex64>> {
        let (scan, numbers) = self.scan(course)?;
        let scanned = scan.run(options)?;
        self.state = scanned.state;
        let sums = |outputs: &Vec<Array>| {
            let [re, im] = &outputs[..] else { return Ok(Vec::new().into_iter()) };
            let sums = values(re)?.into_iter().zip(values(im)?).map(|(re, im)| Complex64::new(re, im));
            Ok(sums.collect::<Vec<_>>().into_iter())
        };
        let mut sums = scanned.outputs.iter().map(sums).collect::<Result<Vec<_>>>()?;
        let mut samples = Vec::with_capacity(course.phases.len());
        for &(rule, steps) in course.stretches.iter().filter(|stretch| stretch.0.samples()) {
            samples.extend(sums[numbers[rule as usize]].by_ref().take(steps));
        }
        Ok(samples)
    }
}
