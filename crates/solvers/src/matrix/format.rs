//! The choice of how a matrix's values are laid out, by the predicted time of a product.
//!
//! The values lie in one line: a regular block of whole diagonals or of padded rows, then the loose entries that the
//! block has no room for, and last a zero that stands for every absent entry.

use std::cmp::Reverse;
use std::fmt;

use fusewise::{DType, Result, try_vec};
use fusewise_model::{Bytes, Machine, Seconds};

use super::structure::{MOST, Structure};
use crate::elements::{collected, counters};

/// More diagonals than this would not fit one kernel.
const MOST_DIAGONALS: usize = 64;

/// Rows up to this wide are summed term by term, in the kernel that reads the sums. Wider ones are folded.
const WIDEST_UNROLLED: usize = 32;

/// A scatter runs on one thread while the rest of a product has them all. A fixed number stands for them, so that
/// the layout, and with it the rounding, does not depend on how many there are.
const TYPICAL_THREADS: f64 = 4.0;

/// How most of a matrix's entries are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Whole diagonals, which multiply shifted slices of a vector and need no indices.
    Diagonals,
    /// Rows that are padded to one width, with the column of each entry.
    Rows,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Format::Diagonals { "diagonals" } else { "rows" })
    }
}

/// The slots from one line of a block to the next. Long lines start on whole cache lines, and at different places in a
/// page, or a grid whose sides are powers of two would have them all compete for the same sets of a cache.
pub(super) fn stride(rows: usize) -> usize {
    const PAGE: usize = 512;
    const STAGGER: usize = 80;
    if rows < 8 * PAGE { rows } else { rows.next_multiple_of(PAGE) + STAGGER }
}

/// The regular part of the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Block {
    /// For each of these ascending offsets, column minus row, a value for every row.
    Diagonals(Vec<isize>),
    /// The first entry of every row, then the second, and so on up to this width.
    NarrowRows(usize),
    /// Each row in turn, at this width.
    WideRows(usize),
}

impl Block {
    pub fn choose(structure: &Structure) -> Result<Block> {
        let hardware = fusewise::hardware();
        let machine = hardware.cpu().cloned().unwrap_or_else(|| Machine::typical(1, 32));
        let prices = Prices::new(&machine, structure);
        let candidates = [by_diagonals(structure, &prices)?, by_rows(structure, &prices)?];
        let fits = |block: &Block| block.width() * stride(structure.shape[0]) + structure.columns.len() < 2 * MOST;
        let quickest = candidates.into_iter().filter(|(_, block)| fits(block)).min_by(|a, b| a.0.0.total_cmp(&b.0.0));
        Ok(quickest.map_or(Block::NarrowRows(0), |(_, block)| block))
    }

    /// The values that it has for each row.
    pub fn width(&self) -> usize {
        match self {
            Block::Diagonals(offsets) => offsets.len(),
            Block::NarrowRows(width) | Block::WideRows(width) => *width,
        }
    }

    /// Where each entry's value lies. Loose entries follow the block, in their own order.
    pub fn slots(&self, structure: &Structure) -> Result<Vec<u32>> {
        let stride = stride(structure.shape[0]);
        let (mut slots, mut next_loose) = (try_vec(structure.columns.len())?, self.width() * stride);
        for (row, columns) in structure.rows().enumerate() {
            let mut diagonal = 0;
            slots.extend(columns.iter().enumerate().map(|(rank, &column)| {
                let regular = match self {
                    Block::Diagonals(offsets) => {
                        let offset = column as isize - row as isize;
                        while offsets.get(diagonal).is_some_and(|&known| known < offset) {
                            diagonal += 1;
                        }
                        (offsets.get(diagonal) == Some(&offset)).then_some(diagonal * stride + row)
                    }
                    Block::NarrowRows(width) => (rank < *width).then_some(rank * stride + row),
                    Block::WideRows(width) => (rank < *width).then_some(row * width + rank),
                };
                next_loose += usize::from(regular.is_none());
                regular.unwrap_or(next_loose.wrapping_sub(1)) as u32
            }));
        }
        Ok(slots)
    }
}

/// What each part of a layout adds to the time of a product.
struct Prices {
    diagonal: Seconds,
    /// One more entry in every padded row.
    padded_column: Seconds,
    loose_entry: Seconds,
    /// Having any loose entries, for which the block's sums must be stored and read again.
    scatter: Seconds,
}

impl Prices {
    fn new(machine: &Machine, structure: &Structure) -> Prices {
        let (value, index) = (Bytes(8.0), Bytes(4.0));
        let (rows, entries) = (structure.shape[0] as f64, structure.columns.len() as f64);
        let moving = |bytes: Bytes| machine.traffic_time(bytes, value * (entries + 4.0 * rows), 1);
        let term = machine.element_time(DType::Float64) * 2.0 + moving(value);
        let lookup = machine.fetch_time() + moving(index);
        // The entries of one row wait for each other's sums.
        let joining = machine.cycles(machine.pipes.add_latency) + machine.l1.latency;
        Prices {
            diagonal: machine.launch + term * rows,
            padded_column: machine.launch + (term + lookup) * rows,
            loose_entry: (term + lookup * 2.0 + joining) * TYPICAL_THREADS,
            scatter: machine.launch * 2.0 + moving(value * 2.0) * rows,
        }
    }

    fn loose(&self, entries: usize) -> Seconds {
        if entries == 0 { Seconds(0.0) } else { self.scatter + self.loose_entry * entries as f64 }
    }

    /// The best number of lines to store in full, given the entries in each, fullest first, and its time.
    fn best_count(&self, line: Seconds, fills: impl Iterator<Item = usize>, mut entries: usize) -> (Seconds, usize) {
        let mut best = (self.loose(entries), 0);
        for (fill, count) in fills.zip(1..) {
            entries -= fill;
            let time = line * count as f64 + self.loose(entries);
            if time < best.0 {
                best = (time, count);
            }
        }
        best
    }
}

fn by_diagonals(structure: &Structure, prices: &Prices) -> Result<(Seconds, Block)> {
    let [rows, columns] = structure.shape;
    let mut fills = counters(rows + columns)?;
    for (row, columns) in structure.rows().enumerate() {
        columns.iter().for_each(|&column| fills[column as usize + rows - row] += 1);
    }
    let occupied = || (0..fills.len()).filter(|&diagonal| fills[diagonal] > 0);
    let mut fullest = collected(occupied().count(), occupied())?;
    let order = |&diagonal: &usize| (Reverse(fills[diagonal]), diagonal);
    if fullest.len() > MOST_DIAGONALS {
        fullest.select_nth_unstable_by_key(MOST_DIAGONALS, order);
        fullest.truncate(MOST_DIAGONALS);
    }
    fullest.sort_unstable_by_key(order);
    let sizes = fullest.iter().map(|&diagonal| fills[diagonal] as usize);
    let (time, count) = prices.best_count(prices.diagonal, sizes, structure.columns.len());
    let mut offsets: Vec<_> = fullest[..count].iter().map(|&diagonal| diagonal as isize - rows as isize).collect();
    offsets.sort_unstable();
    Ok((time, if count == 0 { Block::NarrowRows(0) } else { Block::Diagonals(offsets) }))
}

fn by_rows(structure: &Structure, prices: &Prices) -> Result<(Seconds, Block)> {
    let mut longer_than = counters(structure.rows().map(<[u32]>::len).max().unwrap_or(0))?;
    structure.rows().filter(|row| !row.is_empty()).for_each(|row| longer_than[row.len() - 1] += 1);
    (1..longer_than.len()).rev().for_each(|length| longer_than[length - 1] += longer_than[length]);
    let fills = longer_than.into_iter().map(|rows| rows as usize);
    let (time, width) = prices.best_count(prices.padded_column, fills, structure.columns.len());
    Ok((time, if width <= WIDEST_UNROLLED { Block::NarrowRows(width) } else { Block::WideRows(width) }))
}
