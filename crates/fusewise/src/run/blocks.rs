//! A recurrence on the CPU. Time is cut into slices, and a task takes one block of elements through one slice, while
//! its state stays in cache. A stretch of steps is one call of a routine, whose rows are the steps.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use fusewise_backends::{Port, Routine, Stepping};
use fusewise_ir::{Column, Flow, Recurrence, Rule, Seconds, Stretch};
use fusewise_model::Machine;
use fusewise_ops::{Fold, Isa, Reduction};

use super::Context;
use super::piece::consider_compiling;
use crate::memory::Buffer;
use crate::{Result, Tier, engine, stats};

const BLOCK: usize = Recurrence::BLOCK;

/// The longest that a task may take on the interpreter, which bounds the wait for Ctrl-C.
const LONGEST_TASK: Seconds = Seconds(10e-3);

/// Each block leaves a partial result for each step of a slice. A slice is kept to this many bytes of those, unless it
/// would then have too few steps to repay loading the blocks.
const PARTIAL_BYTES: usize = 2 << 20;
const FEWEST_STEPS: usize = 256;

/// Other threads are woken for a slice that takes this many times as long as waking them.
const WORTH_SHARING: f64 = 4.0;

/// The widest real value.
const WORD: usize = size_of::<u64>();

/// Some elements of a recurrence, part of the way through its steps.
pub(crate) struct Blocks {
    elements: Range<usize>,
    routines: Vec<Arc<Routine>>,
    /// The loops of each reduced column.
    folds: Vec<Option<Fold>>,
    threads: usize,
    most_steps: usize,
    partials: Buffer,
    /// The next stretch of the course, and how many of its steps earlier slices have had.
    cursor: (usize, usize),
    slice: Slice,
    steps: usize,
}

#[derive(Default)]
struct Slice {
    stretches: Vec<Stretch>,
    /// The rows of each rule that it covers.
    rows: Vec<Range<usize>>,
    /// Where each reduced column's partial results start. Each block has a run of them.
    partials: Vec<usize>,
    /// Which blocks have been through it.
    done: Vec<AtomicBool>,
}

/// The addresses of a recurrence's columns.
struct Columns<'a>(&'a [*mut u8]);

// SAFETY: each task writes only its own block's part of them.
unsafe impl Sync for Columns<'_> {}

fn stepping(column: &Column) -> Stepping {
    match column.flow {
        Flow::Scalar | Flow::Common => Stepping::Uniform,
        Flow::Reduced(Reduction::Sum) if column.dtype.size() >= 4 => Stepping::Summed,
        _ => Stepping::Dense,
    }
}

impl Blocks {
    /// Finds the routines, and has those compiled that will repay it. There is at least one element and one step.
    pub fn new(recurrence: &Recurrence, elements: Range<usize>, machine: &Machine, tier: Tier) -> Result<Blocks> {
        let (library, blocks, length) = (engine::library(), elements.len().div_ceil(BLOCK), elements.len().min(BLOCK));
        let (mut routines, mut slowest, mut total) = (Vec::new(), Seconds(0.0), Seconds(0.0));
        for rule in &recurrence.rules {
            let steppings: Vec<_> = rule.ports.iter().map(|&column| stepping(&recurrence.columns[column])).collect();
            let [native, interpreted] = [fusewise_model::Tier::Native, fusewise_model::Tier::Interpreted]
                .map(|tier| machine.step_time(recurrence, rule, length, tier));
            let (routine, turns) = (library.routine(&rule.body, &steppings), rule.steps as f64 * blocks as f64);
            consider_compiling(
                &routine,
                (interpreted - native) * turns,
                machine.compile_time(&rule.body),
                library,
                tier,
            );
            (slowest, total) = (slowest.max(interpreted), total + native * turns);
            routines.push(routine);
        }
        let folded = |rule: &Rule| recurrence.reduced(rule.outputs().iter().copied()).count();
        let step_bytes = blocks * WORD * recurrence.rules.iter().map(folded).max().unwrap_or(0);
        let steps = recurrence.steps();
        let most_steps =
            (PARTIAL_BYTES / step_bytes.max(1)).max(FEWEST_STEPS).min((LONGEST_TASK.0 / slowest.0) as usize);
        let most_steps = most_steps.clamp(1, steps);
        let is_shared = total * (most_steps as f64 / steps as f64) > machine.fork_and_join * WORTH_SHARING;
        let fold = |column: &Column| match column.flow {
            Flow::Reduced(reduction) => Some(reduction.fold(column.dtype, Isa::best())),
            _ => None,
        };
        let mut blocks = Blocks {
            folds: recurrence.columns.iter().map(fold).collect(),
            threads: if is_shared { machine.cores } else { 1 },
            partials: Buffer::allocate(step_bytes * most_steps)?,
            slice: Slice { rows: vec![0..0; routines.len()], ..Slice::default() },
            cursor: (0, 0),
            elements,
            routines,
            most_steps,
            steps,
        };
        blocks.cut_slice(recurrence);
        Ok(blocks)
    }

    pub fn is_done(&self) -> bool {
        self.slice.stretches.is_empty()
    }

    pub fn fraction_done(&self) -> f64 {
        let Slice { rows, done, .. } = &self.slice;
        let share = done.iter().filter(|done| done.load(Relaxed)).count() as f64 / done.len() as f64;
        rows.iter().map(|rows| rows.start as f64 + share * rows.len() as f64).sum::<f64>() / self.steps as f64
    }

    fn cut_slice(&mut self, recurrence: &Recurrence) {
        let (slice, blocks, mut room) = (&mut self.slice, self.elements.len().div_ceil(BLOCK), self.most_steps);
        slice.stretches.clear();
        slice.rows.iter_mut().for_each(|rows| rows.start = rows.end);
        while let Some(&Stretch { rule, steps: whole }) = recurrence.course.get(self.cursor.0).filter(|_| room > 0) {
            let steps = room.min(whole - self.cursor.1);
            slice.stretches.push(Stretch { rule, steps });
            slice.rows[rule].end += steps;
            room -= steps;
            self.cursor = if self.cursor.1 + steps == whole {
                (self.cursor.0 + 1, 0)
            } else {
                (self.cursor.0, self.cursor.1 + steps)
            };
        }
        slice.partials.resize(recurrence.columns.len(), 0);
        let mut next = 0;
        for (rule, rows) in recurrence.rules.iter().zip(&slice.rows) {
            for (column, _) in recurrence.reduced(rule.outputs().iter().copied()) {
                slice.partials[column] = next;
                next += blocks * rows.len() * WORD;
            }
        }
        slice.done = (0..blocks).map(|_| AtomicBool::new(false)).collect();
    }

    /// Takes blocks through the current slice, until they all have been, or the deadline or an interruption has come.
    /// Says whether that was the last step. Reduced columns get the fold of these elements alone.
    ///
    /// # Safety
    /// The recurrence must be the verified one that this was made for, and `columns` must always give the same whole
    /// columns. Nothing else may write them, nor use the reduced ones or these elements' part of the written ones.
    pub unsafe fn advance(
        &mut self,
        recurrence: &Recurrence,
        columns: &[*mut u8],
        context: &mut Context<'_>,
        deadline: Instant,
    ) -> bool {
        let (shared, watch, native) = (Columns(columns), context.watch, context.tier != Tier::Interpreter);
        if context.tier == Tier::Native {
            context.library.wait_while(&|| watch.goes_on(0));
        }
        let done = &self.slice.done;
        context.threads.run(self.threads, done.len(), &|participant, tasks| {
            for block in tasks.filter(|&block| !done[block].load(Relaxed)) {
                // SAFETY: the caller's promise, and no other task has this block.
                unsafe { self.step_block(recurrence, &shared, block, native) };
                done[block].store(true, Relaxed);
                if !watch.goes_on(participant) || Instant::now() > deadline {
                    break;
                }
            }
        });
        if done.iter().all(|done| done.load(Relaxed)) {
            for (rule, rows) in recurrence.rules.iter().zip(&self.slice.rows).filter(|(_, rows)| !rows.is_empty()) {
                for (column, fold) in rule.outputs().iter().filter_map(|&column| Some((column, self.folds[column]?))) {
                    let results = columns[column].wrapping_add(rows.start * recurrence.columns[column].dtype.size());
                    let partials = self.partials.address().wrapping_add(self.slice.partials[column]);
                    // SAFETY: every block has left a partial result for each of these rows.
                    unsafe { (fold.columns)(results, partials, 1, done.len(), rows.len(), rows.len()) };
                }
            }
            self.cut_slice(recurrence);
        }
        if self.is_done() {
            stats::KERNELS.bump();
            let busiest = self.routines.iter().zip(&recurrence.rules).max_by_key(|(_, rule)| rule.steps);
            if native && busiest.is_some_and(|(routine, _)| routine.is_native()) {
                stats::NATIVE_KERNELS.bump();
            }
        }
        self.is_done()
    }

    /// # Safety
    /// As for [`Blocks::advance`], for this block.
    unsafe fn step_block(&self, recurrence: &Recurrence, columns: &Columns<'_>, block: usize, native: bool) {
        let first = self.elements.start + block * BLOCK;
        let length = BLOCK.min(self.elements.end - first);
        let port = |number: usize, rows: &Range<usize>| {
            let column = &recurrence.columns[number];
            let size = column.dtype.size();
            let (step, row_step) = match column.flow {
                Flow::Scalar => (0, 0),
                Flow::Common | Flow::Reduced(_) => (0, size as isize),
                Flow::Fixed | Flow::State => (size as isize, 0),
                Flow::Varying | Flow::Stacked => (size as isize, (size * recurrence.elements) as isize),
            };
            let partials = self.partials.address().wrapping_add(self.slice.partials[number]);
            match column.flow {
                Flow::Reduced(_) => Port { address: partials, step, row_step }.at(block * rows.len(), 0),
                _ => Port { address: columns.0[number], step, row_step }.at(rows.start, first),
            }
        };
        let at_start =
            |(rule, rows): (&Rule, &Range<usize>)| rule.ports.iter().map(|&column| port(column, rows)).collect();
        let mut all_ports: Vec<Vec<Port>> = recurrence.rules.iter().zip(&self.slice.rows).map(at_start).collect();
        // The outputs of each rule that its routine does not fold itself, with room for one step's terms of each.
        let staged = |rule: &Rule| {
            let is_staged = |column: usize| stepping(&recurrence.columns[column]) == Stepping::Dense;
            let ports = rule.ports.iter().enumerate().filter(|&(_, &column)| is_staged(column));
            ports.filter_map(|(port, &column)| Some((port, self.folds[column]?, vec![0u64; length]))).collect()
        };
        let mut all_staged: Vec<Vec<_>> = recurrence.rules.iter().map(staged).collect();

        for &Stretch { rule, steps } in &self.slice.stretches {
            let (routine, ports, staged) = (&self.routines[rule], &mut all_ports[rule], &mut all_staged[rule]);
            // SAFETY: the ports are at this stretch's first row, and only a state lies on an input.
            unsafe {
                if staged.is_empty() {
                    routine.run_in_order(ports, steps, length, native);
                } else {
                    (0..steps).for_each(|_| step_and_fold(routine, ports, staged, native));
                }
            }
        }
    }
}

/// Runs one step with some outputs sent to their terms, and folds those.
///
/// # Safety
/// As for [`Routine::run_in_order`], where each staged port is at room for one result.
unsafe fn step_and_fold(routine: &Routine, ports: &mut [Port], staged: &mut [(usize, Fold, Vec<u64>)], native: bool) {
    let (results, length): (smallvec::SmallVec<[Port; 4]>, _) =
        (staged.iter().map(|own| ports[own.0]).collect(), staged[0].2.len());
    for (port, _, terms) in staged.iter_mut() {
        ports[*port] = Port { address: terms.as_mut_ptr().cast(), step: ports[*port].row_step, row_step: 0 };
    }
    // SAFETY: the caller's promise, and the terms have room for a row of any dtype.
    unsafe { routine.run_in_order(ports, 1, length, native) };
    for ((port, fold, terms), result) in staged.iter().zip(results) {
        // SAFETY: the step has just stored the terms.
        unsafe { (fold.rows)(result.address, terms.as_ptr().cast(), 1, length) };
        ports[*port] = result.at(1, 0);
    }
}
