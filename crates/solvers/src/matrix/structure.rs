//! Where a matrix has entries, as sorted rows with no repeats.

use std::ops::Range;

use fusewise::{Result, try_vec};

use crate::elements::{counters, heed_interrupts};
use crate::invalid;

/// Rows, columns and entries are counted in 32 bits, as SciPy's usually are.
pub(super) const MOST: usize = i32::MAX as usize;

/// Refuses a count that 32 bits cannot index.
pub(super) fn check_count(count: usize, what: &str) -> Result<()> {
    match count {
        ..=MOST => Ok(()),
        _ => Err(invalid(format!("{count} {what} are too many: a sparse matrix has at most {MOST}"))),
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Structure {
    pub shape: [usize; 2],
    /// The first entry of each row, and then the number of entries.
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
}

impl Structure {
    /// The positions must lie within the shape. They may repeat, and come in any order.
    pub fn of_positions(shape: [usize; 2], rows: &[u32], columns: &[u32]) -> Result<Structure> {
        let mut starts = counters(shape[0] + 2)?;
        rows.iter().for_each(|&row| starts[row as usize + 2] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        // Each row's cursor sits one place up, and so ends as the start of the next row.
        let mut sorted = counters(columns.len())?;
        for (&row, &column) in rows.iter().zip(columns) {
            let cursor = &mut starts[row as usize + 1];
            sorted[*cursor as usize] = column;
            *cursor += 1;
        }
        starts.pop();

        let (mut first, mut kept) = (0, 0);
        for (number, end) in starts[1..].iter_mut().enumerate() {
            heed_interrupts(number)?;
            let row = first..*end as usize;
            sorted[row.clone()].sort_unstable();
            let mut previous = None;
            for entry in row.clone() {
                if previous.replace(sorted[entry]) != Some(sorted[entry]) {
                    sorted[kept] = sorted[entry];
                    kept += 1;
                }
            }
            (first, *end) = (row.end, kept as u32);
        }
        sorted.truncate(kept);
        sorted.shrink_to_fit();
        Ok(Structure { shape, starts, columns: sorted })
    }

    pub fn entries(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// The columns of each row in turn.
    pub fn rows(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.columns[ends[0] as usize..ends[1] as usize])
    }

    /// The row of each entry.
    pub fn row_numbers(&self) -> Result<Vec<u32>> {
        let mut numbers = try_vec(self.columns.len())?;
        self.rows().zip(0..).for_each(|(columns, row)| numbers.extend(columns.iter().map(|_| row)));
        Ok(numbers)
    }

    /// The entry at a position, if there is one.
    pub fn find(&self, row: usize, column: u32) -> Option<usize> {
        let entries = self.entries(row);
        Some(entries.start + self.columns[entries].binary_search(&column).ok()?)
    }

    /// Whether every row is in fact sorted, with no repeats.
    pub fn is_canonical(&self) -> bool {
        self.rows().all(|columns| columns.is_sorted_by(|earlier, later| earlier < later))
    }
}
