//! An orthonormal basis, and classical Gram-Schmidt against it.

use fusewise::{Array, Result, zeros};

use super::system::{Coefficient, dot, read_all};
use crate::elements::eager_elements;

/// Each length of the basis has kernels of its own. Making it up with zeros to a multiple of this leaves a quarter as
/// many to compile, and each earns its compile four times as soon.
const GROUP: usize = 4;

/// With longer vectors than this a cycle takes longer than its compiles, and reading the zeros would not pay.
const LONGEST_PADDED: usize = 1 << 18;

pub(super) struct Basis {
    pub vectors: Vec<Array>,
    padding: Vec<Array>,
}

/// A vector as its components along the basis, and what is left.
pub(super) struct Split {
    pub column: Vec<Coefficient>,
    pub rest: Array,
    pub length: f64,
}

impl Basis {
    pub fn new(first: Array) -> Result<Basis> {
        let count = if (eager_elements()? + 1..=LONGEST_PADDED).contains(&first.size()) { GROUP - 1 } else { 0 };
        let stored_zeros = |_| zeros(first.shape(), first.dtype()).and_then(|it| it.evaluate().map(|()| it));
        Ok(Basis { padding: (0..count).map(stored_zeros).collect::<Result<_>>()?, vectors: vec![first] })
    }

    pub fn newest(&self) -> &Array {
        &self.vectors[self.vectors.len() - 1]
    }

    /// It takes two passes over the basis however long that is, and is repeated whenever what is left has lost half the
    /// digits of its orthogonality.
    pub fn split(&self, vector: Array, epsilon: f64) -> Result<Split> {
        let (split, lean) = self.split_once(vector)?;
        if lean <= epsilon.sqrt() || !split.length.is_finite() {
            return Ok(split);
        }
        let (mut again, _) = self.split_once(split.rest)?;
        again.column.iter_mut().zip(split.column).for_each(|(sum, part)| *sum += part);
        Ok(again)
    }

    /// Also gives the larger of two cosines that should be zero: between what is left and the oldest vector, towards
    /// which it drifts first, and between it and what was taken away, which Pythagoras gives for nothing.
    fn split_once(&self, mut vector: Array) -> Result<(Split, f64)> {
        let padded = self.vectors.iter().chain(&self.padding).take(self.vectors.len().next_multiple_of(GROUP));
        let mut scalars = padded.clone().map(|known| dot(known, &vector)).collect::<Result<Vec<_>>>()?;
        let count = scalars.len();
        scalars.push(dot(&vector, &vector)?);
        for (known, component) in padded.zip(&scalars) {
            vector = (vector - (known * component)?)?;
        }
        scalars.extend([dot(&vector, &vector)?, dot(&self.vectors[0], &vector)?]);
        let mut column = read_all(&scalars, &[&vector])?;
        let [before, after, along_oldest] = [0, 1, 2].map(|number| column[count + number].norm());
        column.truncate(self.vectors.len());
        let (taken, length) = (squares(&column), after.sqrt());
        let along_taken = (before - taken - after).abs() / (2.0 * before.sqrt());
        let lean = if length == 0.0 { 0.0 } else { along_oldest.max(along_taken) / length };
        Ok((Split { column, rest: vector, length }, lean))
    }
}

pub(super) fn squares(column: &[Coefficient]) -> f64 {
    column.iter().map(Coefficient::norm_sqr).sum()
}
