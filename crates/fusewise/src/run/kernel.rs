//! A kernel with its routines found, and the loop over its tiles.

use std::ops::Range;

use fusewise_backends::Library;
use fusewise_ir::{Kernel, Launch, Region, Source, short_vector};
use fusewise_model::Machine;

use super::fold::Folds;
use super::pass::Corner;
use super::piece::PreparedPiece;
use super::{Threads, Watch, product, scatter};
use crate::{Result, Tier, stats};

/// Where each node's buffer and each constant's scalar lie.
#[derive(Clone)]
pub(crate) struct Addresses {
    pub buffers: Vec<*mut u8>,
    pub scalars: Vec<*const u8>,
}

// SAFETY: these are only addresses; whoever runs a kernel vouches for what it does with them.
unsafe impl Sync for Addresses {}

/// What every kernel of one evaluation uses.
pub(crate) struct Context<'a> {
    pub threads: &'a mut Threads,
    pub library: &'a Library,
    pub tier: Tier,
    pub watch: &'a Watch,
}

/// What a launch needs besides its buffers.
pub(crate) struct PreparedKernel {
    pieces: Vec<PreparedPiece>,
    largest_piece: Option<usize>,
    folds: Option<Folds>,
    /// Whether it only stores, and is no more than one tile.
    is_one_tile: bool,
}

impl PreparedKernel {
    pub fn new(launch: &Launch, library: &Library, machine: &Machine) -> PreparedKernel {
        let (pieces, folds) = (&launch.kernel.pieces, Folds::new(launch));
        let summed = folds.as_ref().and_then(|folds| folds.summed.as_ref());
        PreparedKernel {
            pieces: pieces.iter().map(|piece| PreparedPiece::new(launch, piece, summed, library, machine)).collect(),
            folds,
            is_one_tile: launch.kernel.fold.is_none()
                && !launch.kernel.scatters()
                && launch.kernel.size() <= launch.tile,
            largest_piece: (0..pieces.len()).max_by_key(|&number| pieces[number].region.size()),
        }
    }

    /// The scratch memory that one thread needs.
    pub fn scratch_bytes(&self) -> usize {
        self.folds.as_ref().map_or(0, |folds| folds.scratch_bytes)
    }

    /// Counts one run of the whole kernel, and has its pieces compiled once they have run enough.
    pub fn warm(&self, context: &Context<'_>) {
        self.pieces.iter().for_each(|piece| piece.consider_compiling(context.library, context.tier));
        if context.tier == Tier::Native {
            context.library.wait_while(&|| context.watch.goes_on(0));
        }
        stats::KERNELS.bump();
        if self.is_native(context.tier) {
            stats::NATIVE_KERNELS.bump();
        }
    }

    /// Whether its largest piece would run as compiled code.
    pub fn is_native(&self, tier: Tier) -> bool {
        tier != Tier::Interpreter && self.largest_piece.is_some_and(|number| self.pieces[number].routine().is_native())
    }

    /// Runs one box of the launch on this thread. A fold's box leaves out part of one axis at most.
    ///
    /// # Safety
    /// As for [`PreparedKernel::run`], within the box. `scratch` must have [`Self::scratch_bytes`].
    pub unsafe fn run_box(
        &self,
        launch: &Launch,
        addresses: &Addresses,
        native: bool,
        part: &Region,
        scratch: *mut u8,
    ) {
        let run = Run { kernel: &launch.kernel, pieces: &self.pieces, addresses, native, watch: None };
        // SAFETY: the caller's promise.
        unsafe {
            match &self.folds {
                Some(folds) => folds.run_box(&run, part, scratch),
                None => run.compute_box(part, &[], 0),
            }
        }
    }

    /// Runs the launch that this was prepared from. It stops early, with an error, only if it is `stoppable`.
    ///
    /// # Safety
    /// `addresses` must hold a live buffer for every node that the kernel touches, large enough for its layouts,
    /// and nothing else may use the buffers that it writes.
    pub unsafe fn run(
        &self,
        launch: &Launch,
        addresses: &Addresses,
        context: &mut Context<'_>,
        stoppable: bool,
    ) -> Result<()> {
        self.warm(context);
        let native = context.tier != Tier::Interpreter;
        let watch = stoppable.then_some(context.watch);
        let run = Run { kernel: &launch.kernel, pieces: &self.pieces, addresses, native, watch };
        if let Some(product) = &launch.kernel.product {
            product::run(&run, product, launch.threads, context.threads)?;
            return watch.map_or(Ok(()), Watch::check);
        }
        match &self.folds {
            _ if self.is_one_tile && !self.pieces.iter().any(|piece| piece.runs_in_pairs(native)) => run.store_whole(),
            Some(folds) => folds.run(&run, launch.threads, context.threads)?,
            None if launch.kernel.scatters() => scatter::run(&run, launch, context.threads)?,
            None => run.store(launch, context.threads),
        }
        watch.map_or(Ok(()), Watch::check)
    }
}

/// A kernel while it runs. One exists only inside [`PreparedKernel::run`], whose caller vouches for its addresses.
pub(super) struct Run<'a> {
    pub kernel: &'a Kernel,
    pub addresses: &'a Addresses,
    pieces: &'a [PreparedPiece],
    native: bool,
    watch: Option<&'a Watch>,
}

impl Run<'_> {
    /// Whether a thread should start another tile.
    pub fn goes_on(&self, participant: usize) -> bool {
        self.watch.is_none_or(|watch| watch.goes_on(participant))
    }

    /// Where the whole of an output lies.
    pub fn results(&self, output: usize) -> *mut u8 {
        self.addresses.buffers[self.kernel.outputs[output].node.index()]
    }

    fn store_whole(&self) {
        for piece in self.pieces {
            let pass = piece.pass(&piece.region.shape);
            let corner = |stream: usize| self.address(pass.corners[stream], &[], 0);
            // SAFETY: no other thread takes part. The planner lets an output lie on an input only in step.
            unsafe { pass.sweep.run_whole(&pass.routine, self.native, corner) };
        }
    }

    /// `first` is the element of the domain with which the `tiles` begin.
    #[inline]
    fn address(&self, corner: Corner, tiles: &[*mut u8], first: usize) -> *mut u8 {
        match corner {
            Corner::In(Source::Buffer(node), shift) => self.addresses.buffers[node.index()].wrapping_offset(shift),
            Corner::In(Source::Scalar(node), _) => self.addresses.scalars[node.index()].cast_mut(),
            Corner::In(Source::Table(node, _), _) => {
                (&raw const self.addresses.buffers[node.index()]).cast_mut().cast()
            }
            Corner::In(Source::Counter, shift) => std::ptr::without_provenance_mut(shift as usize),
            Corner::Tile(output, shift) => tiles[output]
                .wrapping_offset(shift)
                .wrapping_sub(first.wrapping_mul(self.kernel.outputs[output].dtype.size())),
            Corner::Sums(output) => {
                let rows_before = self.kernel.fold.map_or(0, |shape| first / shape.folded);
                tiles[output].wrapping_sub(rows_before * self.kernel.outputs[output].dtype.size())
            }
        }
    }

    fn store(&self, launch: &Launch, threads: &mut Threads) {
        // A tile should use the whole of each cache line that it reads from a transposed input.
        let transposed = self.pieces.iter().filter_map(|piece| piece.pass(&piece.region.shape).sweep.transposed_axis());
        let wanted = transposed.map(|(axis, count)| count * self.kernel.domain[axis + 1..].iter().product::<usize>());
        let most =
            wanted.max().map_or(0, |wanted| wanted.min(self.kernel.size() / (2 * launch.threads))).max(launch.tile);
        // A tile is a whole number of rows or planes, where they fit in one.
        let extents = self.kernel.domain.iter().rev().scan(1, |elements, length| {
            *elements *= length;
            Some(*elements)
        });
        let unit = extents.take_while(|&elements| elements <= most).last().unwrap_or(1);
        let (tile, size) = (most / unit * unit, self.kernel.size());
        threads.run(launch.threads, size.div_ceil(tile), &|participant, tasks| {
            for task in tasks.take_while(|_| size <= tile || self.goes_on(participant)) {
                // SAFETY: tiles do not meet, and no output is tiled.
                unsafe { self.compute(&self.kernel.domain, task * tile..size.min((task + 1) * tile), &[]) };
            }
        });
    }

    /// Computes a run of elements of the `domain` in which the pieces lie. Tiled outputs go to `tiles`, indexed by output.
    ///
    /// # Safety
    /// No other thread may be computing these elements, and each tiled output's tile must have room for them.
    pub unsafe fn compute(&self, domain: &[usize], elements: Range<usize>, tiles: &[*mut u8]) {
        let first = elements.start;
        // SAFETY: the caller's promise.
        Region::cover(domain, elements, |tile| unsafe { self.compute_box(tile, tiles, first) });
    }

    /// # Safety
    /// As for [`Run::compute`], with `tiles` that begin at element `first` of the domain.
    pub unsafe fn compute_box(&self, tile: &Region, tiles: &[*mut u8], first: usize) {
        let (mut start, mut shape) = (short_vector(&tile.start), short_vector(&tile.shape));
        let (start, shape) = (start.as_mut_slice(), shape.as_mut_slice());
        'pieces: for piece in self.pieces {
            for axis in 0..shape.len() {
                let (ours, theirs) = (piece.region.range(axis), tile.range(axis));
                start[axis] = theirs.start.saturating_sub(ours.start);
                shape[axis] = ours.end.min(theirs.end).saturating_sub(ours.start.max(theirs.start));
                if shape[axis] == 0 {
                    continue 'pieces;
                }
            }
            piece.divide(self.native, start, shape, |pass, start, shape| {
                let corner = |stream: usize| self.address(pass.corners[stream], tiles, first);
                // SAFETY: the box is part of the piece. The planner lets an output lie on an input only in step.
                unsafe { pass.sweep.run(&pass.routine, self.native, corner, start, shape) };
            });
        }
    }
}
