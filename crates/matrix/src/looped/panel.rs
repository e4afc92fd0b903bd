//! Dense copies of the part of an operand that a block uses, for when strides cannot describe it as a matrix.

use std::ops::Range;

use super::group::Group;
use crate::room::Room;

/// Room for one thread's panels, reused from task to task.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(crate) panels: [Panel; 3],
}

#[derive(Default)]
pub(crate) struct Panel {
    memory: Room,
    /// The offsets in the operand along the panel's three axes.
    tables: [Vec<isize>; 3],
}

impl Panel {
    /// Stands for these ranges of an operand, with the last varying fastest. Gives the address of its elements.
    pub fn cover(&mut self, sides: [(&Group, Range<usize>); 3], operand: usize, element_size: usize) -> *mut u8 {
        let bytes = sides.iter().fold(element_size, |bytes, (_, range)| bytes * range.len());
        for ((group, range), table) in sides.into_iter().zip(&mut self.tables) {
            group.tabulate(range, operand, table);
        }
        self.memory.with_space_for(bytes)
    }

    /// Copies what it covers from the operand that starts at `origin`, or to it if `STORE`.
    ///
    /// # Safety
    /// The operand must lie in valid memory, and the element size must be the one given to [`Panel::cover`].
    pub unsafe fn transfer<const STORE: bool>(&mut self, origin: *mut u8, element_size: usize) {
        let copy = match element_size {
            1 => Panel::copy::<[u8; 1], STORE>,
            2 => Panel::copy::<[u8; 2], STORE>,
            4 => Panel::copy::<[u8; 4], STORE>,
            8 => Panel::copy::<[u8; 8], STORE>,
            _ => Panel::copy::<[u8; 16], STORE>,
        };
        // SAFETY: the type has the element's size, and no alignment.
        unsafe { copy(self, origin) }
    }

    unsafe fn copy<T, const STORE: bool>(&mut self, origin: *mut u8) {
        let ([members, rows, columns], mut slot) = (&self.tables, self.memory.start::<T>());
        for member in members {
            for row in rows {
                let start = origin.cast::<T>().wrapping_offset(member + row);
                for &column in columns {
                    let element = start.wrapping_offset(column);
                    // SAFETY: the tables lead to elements of the operand, and the panel has a slot for each.
                    unsafe { if STORE { element.write(slot.read()) } else { slot.write(element.read()) } };
                    slot = slot.wrapping_add(1);
                }
            }
        }
    }
}
