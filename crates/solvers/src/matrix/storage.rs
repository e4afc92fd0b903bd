//! A structure with its chosen layout, and the index arrays that a product reads.

use std::ops::Range;
use std::sync::OnceLock;

use fusewise::{Array, Result, try_vec};

use super::composition::Compositions;
use super::format::{Block, stride};
use super::remembered;
use super::structure::Structure;
use crate::elements::{collected, index_array};

#[derive(Debug)]
pub(super) struct Storage {
    pub structure: Structure,
    pub block: Block,
    /// The column of each value in a block of rows: a line for each rank if they are narrow, and one table if not.
    pub block_columns: Vec<Array>,
    pub loose_rows: Array,
    pub loose_columns: Array,
    pub compositions: Compositions,
    diagonal_slots: OnceLock<Array>,
    entry_slots: OnceLock<Array>,
}

impl Storage {
    /// Also gives where each entry's value lies.
    pub fn new(structure: Structure) -> Result<(Storage, Vec<u32>)> {
        let block = Block::choose(&structure)?;
        let (slots, rows) = (block.slots(&structure)?, structure.shape[0]);
        let regular = block.width() * stride(rows);
        let loose = slots.iter().filter(|&&slot| slot as usize >= regular).count();
        let (mut loose_rows, mut loose_columns) = (try_vec(loose)?, try_vec(loose)?);
        for row in 0..rows {
            for entry in structure.entries(row).filter(|&entry| slots[entry] as usize >= regular) {
                loose_rows.push(row as u32);
                loose_columns.push(structure.columns[entry]);
            }
        }
        // Padding repeats a row's last column, which is in cache.
        let column = |row: &[u32], rank: usize| row.get(rank).or(row.last()).copied().unwrap_or(0);
        let block_columns = match block {
            Block::Diagonals(_) => Vec::new(),
            Block::NarrowRows(width) => (0..width)
                .map(|rank| index_array(&collected(rows, structure.rows().map(|row| column(row, rank)))?))
                .collect::<Result<_>>()?,
            Block::WideRows(width) => {
                let table = structure.rows().flat_map(|row| (0..width).map(move |rank| column(row, rank)));
                vec![index_array(&collected(rows * width, table)?)?]
            }
        };
        let (loose_rows, loose_columns) = (index_array(&loose_rows)?, index_array(&loose_columns)?);
        let (compositions, diagonal_slots, entry_slots) = Default::default();
        let storage = Storage {
            structure,
            block,
            block_columns,
            loose_rows,
            loose_columns,
            compositions,
            diagonal_slots,
            entry_slots,
        };
        Ok((storage, slots))
    }

    /// The slots of a diagonal, or of one rank of narrow rows.
    pub fn line(&self, number: usize) -> Range<usize> {
        let rows = self.structure.shape[0];
        number * stride(rows)..number * stride(rows) + rows
    }

    /// The slots of the loose entries. The one after them holds zero, and is the last.
    pub fn loose(&self) -> Range<usize> {
        let first = self.line(self.block.width()).start;
        first..first + self.loose_rows.size()
    }

    pub fn entry_slots(&self) -> Result<Vec<u32>> {
        self.block.slots(&self.structure)
    }

    /// As [`Storage::entry_slots`], kept for a pattern whose matrices are read by entry time and again.
    pub fn entry_slot_array(&self) -> Result<&Array> {
        remembered(&self.entry_slots, || index_array(&self.entry_slots()?))
    }

    /// Where each value of the main diagonal lies.
    pub fn diagonal_slots(&self) -> Result<&Array> {
        remembered(&self.diagonal_slots, || {
            let (slots, [rows, columns]) = (self.entry_slots()?, self.structure.shape);
            let slot = |row| self.structure.find(row, row as u32).map_or(self.loose().end as u32, |entry| slots[entry]);
            index_array(&collected(rows.min(columns), (0..rows.min(columns)).map(slot))?)
        })
    }
}
