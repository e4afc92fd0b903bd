//! One thread's loops over a tile.
//!
//! A block of the operand that is loaded as vectors stays in the second-level cache, packed if need be, while the
//! rows pass over it. The few rows of a register tile stay in the first-level cache while they cross the block.

use std::ops::Range;

use fusewise_ir::product::{Lanes, OUT, Registers, Tile, Tiling};

use super::Kernels;
use super::kernel::{LINE_BYTES, Pass, Terms};
use super::panels::{Packing, Panels, copy_rows, interleave_rows, is_run};
use super::table::{Multiples, Parts, Side, Table};
use super::vector::Real;
use crate::room::Room;

/// This many rows take each chain in turn. It is a multiple of every register tile's height.
const ROWS_AT_ONCE: usize = 96;

/// The offsets of the last tile that was computed. They serve the next too, if it has the same shape.
#[derive(Default)]
pub(super) struct Tables {
    rows: Table,
    columns: Table,
    terms: Table,
    panels: Panels,
    packed_terms: Multiples,
}

impl Tables {
    /// Readies them for another product.
    pub fn forget(&mut self) {
        [&mut self.rows, &mut self.columns, &mut self.terms].into_iter().for_each(Table::forget);
    }
}

/// A thread's packed copies, whose memory serves one product after another.
#[derive(Default)]
pub(super) struct Copies {
    vectors: Room,
    broadcasts: Room,
    broadcast_terms: Multiples,
}

pub(super) struct Worker<'a, T> {
    tiling: &'a Tiling,
    kernels: &'a Kernels<T>,
    tables: &'a mut Tables,
    copies: &'a mut Copies,
    /// The operand that is broadcast, and the one that is loaded as vectors.
    operands: [usize; 2],
    /// The real numbers in an element.
    reals: usize,
    /// Where the vectors that are packed now came from, unless the tables have changed since.
    packed_from: Option<*mut T>,
}

impl<'a, T: Real> Worker<'a, T> {
    /// The tables must have been used for nothing but this tiling and these kernels since they last forgot.
    pub fn new(tiling: &'a Tiling, kernels: &'a Kernels<T>, tables: &'a mut Tables, copies: &'a mut Copies) -> Self {
        let geometry = &tiling.geometry;
        let operands = match geometry.lanes(tiling.tiles.lanes) {
            Lanes::Channels => [geometry.image, geometry.weights()],
            Lanes::Pixels => [geometry.weights(), geometry.image],
        };
        let reals = 1 + usize::from(geometry.dtype.is_complex());
        Worker { tiling, kernels, tables, copies, operands, reals, packed_from: None }
    }

    /// Computes a tile, and says whether `proceed` let it finish.
    ///
    /// # Safety
    /// As for [`crate::Tasks::run`].
    pub unsafe fn run(&mut self, tile: &Tile, origins: [*mut T; 3], proceed: &dyn Fn() -> bool) -> bool {
        let (Tiling { geometry, tiles }, reals) = (self.tiling, self.reals);
        let moved = |origins: [*mut T; 3], offsets: [isize; 3]| {
            std::array::from_fn(|operand| origins[operand].wrapping_offset(offsets[operand] * reals as isize))
        };
        let (origins, block) = (self.cover(tile).into_iter().fold(origins, moved), tiles.terms(geometry));
        for range in pieces(tile.depth.clone(), block) {
            if !proceed() {
                return false;
            }
            let accumulates = range.start > tile.depth.start;
            let origins = moved(origins, self.cover_terms(range));
            for member in tile.batch.clone() {
                // SAFETY: the tables and the origins describe a part of the tile.
                unsafe { self.multiply(moved(origins, geometry.batch.offsets(member)), accumulates) };
            }
        }
        true
    }

    fn parts(&self, if_complex: Parts) -> Parts {
        if self.reals == 1 { Parts::Whole } else { if_complex }
    }

    /// Readies the tables of a tile's rows and columns, and gives the offsets of the first of each.
    fn cover(&mut self, tile: &Tile) -> [[isize; 3]; 2] {
        let Tiling { geometry, tiles } = self.tiling;
        let inner = Some((&geometry.width, tile.width.clone()));
        let pixels = Side { span: &geometry.height, range: tile.height.clone(), inner };
        let channels = Side { span: &geometry.output_channels, range: tile.output_channels.clone(), inner: None };
        let (rows, columns) = if self.operands[0] == geometry.image { (pixels, channels) } else { (channels, pixels) };
        self.tables.rows.cover(&rows, [self.operands[0], OUT], self.parts(Parts::First));
        if self.tables.columns.cover(&columns, [self.operands[1], OUT], self.parts(Parts::Both([1, 1]))) {
            let (terms, packs) = (tiles.terms(geometry) * self.reals, tiles.packs_vectors || self.reals > 1);
            self.tables.panels.lay(self.tables.columns.offsets(), self.kernels.lanes, tiles.vectors, terms, packs);
            self.packed_from = None;
        }
        [rows.start(), columns.start()]
    }

    /// Readies the table of a block's terms, and gives the offsets of the first.
    fn cover_terms(&mut self, range: Range<usize>) -> [isize; 3] {
        let terms = Side { span: &self.tiling.geometry.depth, range, inner: None };
        if self.tables.terms.cover(&terms, self.operands, self.parts(Parts::Both([1, 0]))) {
            self.packed_from = None;
        }
        terms.start()
    }

    /// Readies every table for a tile that is the whole product, and one block.
    pub fn cover_whole(&mut self, tile: &Tile) {
        self.cover(tile);
        self.cover_terms(tile.depth.clone());
    }

    /// Sums the terms of one block, for one member of the batch.
    ///
    /// # Safety
    /// The tables must lead from `origins` through the operands, and through a part of the result that is this thread's.
    pub unsafe fn multiply(&mut self, origins: [*mut T; 3], accumulates: bool) {
        let (Tiling { geometry, tiles }, kernels, tables) = (self.tiling, self.kernels, &mut *self.tables);
        let [broadcasts, vectors] = self.operands.map(|operand| origins[operand]);
        let ([rows, out_rows], [columns, out_columns]) = (tables.rows.offsets(), tables.columns.offsets());
        let ([broadcast_terms, vector_terms], panels) = (tables.terms.offsets(), &tables.panels);
        let (terms, chain, pitch) = (vector_terms.len(), geometry.chain * self.reals, tiles.vectors * kernels.lanes);
        let packed = self.copies.vectors.with_space_for::<T>(panels.packed_size);
        let packed_terms = tables.packed_terms.first(terms, pitch);
        if panels.packed_size > 0 && self.packed_from.replace(vectors) != Some(vectors) {
            let from = Terms { origin: vectors.cast_const(), offsets: vector_terms };
            // SAFETY: the panels were laid for these columns, with room for the terms of a whole block.
            unsafe {
                (kernels.pack)(&Packing { from, columns, panels, to: packed, pitch, is_complex: self.reals > 1 })
            };
        }

        let height = kernels.heights[tiles.vectors - 1];
        for group in pieces(0..rows.len(), ROWS_AT_ONCE) {
            for chain in pieces(0..terms, chain) {
                let at = |origin: *mut T, offsets| Terms { origin: origin.cast_const(), offsets };
                let pass = Pass {
                    broadcasts: at(broadcasts, &broadcast_terms[chain.clone()]),
                    rows: &rows[group.clone()],
                    vectors: [at(vectors, &vector_terms[chain.clone()]), at(packed, &packed_terms[chain.clone()])],
                    panels: &panels.all,
                    out: origins[OUT],
                    out_rows: &out_rows[group.clone()],
                    out_columns,
                    accumulates: accumulates || chain.start > 0,
                };
                // SAFETY: every table leads into an operand, a packed copy or the tile's part of the result.
                unsafe {
                    match tiles.packs_broadcasts {
                        true => self.copies.multiply_packed_rows(kernels, &pass, height),
                        false => kernels.multiply(&pass, height),
                    }
                }
            }
        }
    }
}

impl Copies {
    /// As [`Kernels::multiply`], on a copy of the pass's rows.
    unsafe fn multiply_packed_rows<T: Real>(&mut self, kernels: &Kernels<T>, pass: &Pass<'_, T>, height: usize) {
        let (from, line) = (pass.broadcasts, LINE_BYTES / size_of::<T>());
        // An odd number of lines keeps the rows from starting in the same cache set.
        let pitch = (from.offsets.len().div_ceil(line) | 1) * line;
        let strip = Registers::MOST_ROWS * pitch;
        let to = self.broadcasts.with_space_for::<T>(ROWS_AT_ONCE / height * strip);
        // SAFETY: there is room for a strip of each register tile, which holds its rows in either arrangement.
        let (term_step, row_step) = unsafe {
            if is_run(from.offsets) {
                for (number, rows) in pass.rows.chunks(height).enumerate() {
                    copy_rows(from, rows, to.add(number * strip), pitch);
                }
                (1, pitch)
            } else {
                interleave_rows(from, pass.rows, height, to, strip);
                (Registers::MOST_ROWS, 1)
            }
        };
        let mut rows = [0; ROWS_AT_ONCE];
        for (number, rows) in rows[..pass.rows.len()].chunks_mut(height).enumerate() {
            rows.iter_mut().enumerate().for_each(|(row, start)| *start = (number * strip + row * row_step) as isize);
        }
        let broadcasts =
            Terms { origin: to.cast_const(), offsets: self.broadcast_terms.first(from.offsets.len(), term_step) };
        // SAFETY: the copies stand for the pass's own rows.
        unsafe { kernels.multiply(&Pass { broadcasts, rows: &rows[..pass.rows.len()], ..*pass }, height) }
    }
}

/// Cuts a range into pieces of this length, and a shorter one at its end.
pub(super) fn pieces(mut range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let piece = range.start..range.end.min(range.start + length);
        range.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
