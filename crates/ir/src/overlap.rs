//! Whether layouts over one buffer touch the same element.
//!
//! Two layouts meet where a sum of bounded multiples of their strides equals the gap between their offsets.
//! That is a knapsack problem in general, so the search has a budget, and answers "they may" beyond it.

use num_integer::gcd;
use smallvec::SmallVec;

use crate::Layout;

const SEARCH_BUDGET: u32 = 2000;

/// Any multiple of `stride` from zero to `most` times.
#[derive(Clone, Copy)]
struct Term {
    stride: isize,
    most: isize,
}

impl Layout {
    /// False only if the two have no element in common.
    pub fn may_overlap(&self, other: &Layout) -> bool {
        if self.size() == 0 || other.size() == 0 {
            return false;
        }
        // Counting up from one's least position and down from the other's greatest makes every term positive.
        let gap = other.bounds().1 - self.bounds().0;
        let mut terms = moving_axes(self.axes().chain(other.axes()));
        terms.dedup_by(|next, kept| {
            let same = next.stride == kept.stride;
            kept.most += if same { next.most } else { 0 };
            same
        });
        reachable(&terms, gap, &mut { SEARCH_BUDGET })
    }

    /// True only if no two indices share a position.
    pub fn is_injective(&self) -> bool {
        if let (&[columns], &[step]) | (&[1, columns], &[_, step]) = (self.shape.as_slice(), self.strides.as_slice()) {
            return columns <= 1 || step != 0;
        }
        let mut reach = 0;
        self.size() == 0
            || self.distinct_size() == self.size()
                && moving_axes(self.axes()).iter().rev().all(|term| {
                    let clears = term.stride > reach;
                    reach += term.stride * term.most;
                    clears
                })
    }
}

/// The axes that change the position, largest stride first.
fn moving_axes(axes: impl Iterator<Item = (usize, isize)>) -> SmallVec<[Term; 8]> {
    let mut terms: SmallVec<[Term; 8]> = axes
        .filter(|&(length, stride)| length > 1 && stride != 0)
        .map(|(length, stride)| Term { stride: stride.abs(), most: length as isize - 1 })
        .collect();
    terms.sort_unstable_by_key(|term| -term.stride);
    terms
}

fn reachable(terms: &[Term], target: isize, budget: &mut u32) -> bool {
    let Some((first, rest)) = terms.split_first() else { return target == 0 };
    if target < 0 || target % terms.iter().fold(0, |divisor, term| gcd(divisor, term.stride)) != 0 {
        return false;
    }
    let reach: isize = rest.iter().map(|term| term.stride * term.most).sum();
    let fewest = ((target - reach).max(0) + first.stride - 1) / first.stride;
    (fewest..=first.most.min(target / first.stride)).any(|count| {
        *budget = budget.saturating_sub(1);
        *budget == 0 || reachable(rest, target - count * first.stride, budget)
    })
}
