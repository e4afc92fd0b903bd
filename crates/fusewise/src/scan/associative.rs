//! Running results of an associative operation, in logarithmic depth and linear work.

use crate::error::tuple;
use crate::{Array, Error, ErrorKind, Index, normalize_axis};

/// The running results of `combine` along an axis: `a`, `combine(a, b)`, `combine(combine(a, b), c)` and so on.
///
/// An item has a part in each of the arrays. `combine` takes many earlier items and as many later ones, side by side
/// along the same axis, and is called twice for each halving of the length. It must be associative, and need not be
/// commutative or element-wise. The results are lazy, and run wherever other arrays do.
///
/// ```
/// use fusewise::{Array, associative_scan};
///
/// // y = a * y + b, from y = 0.
/// let (a, b) = (Array::from_slice(&[2.0, 2.0, 0.5]), Array::from_slice(&[1.0, 1.0, 1.0]));
/// let running = associative_scan(&[&a, &b], 0, &mut |earlier, later| {
///     Ok::<_, fusewise::Error>(vec![(&later[0] * &earlier[0])?, ((&later[0] * &earlier[1])? + &later[1])?])
/// })?;
/// assert_eq!(running[1].to_vec::<f64>()?, [1.0, 3.0, 2.5]);
/// # Ok::<(), fusewise::Error>(())
/// ```
#[allow(clippy::type_complexity, reason = "naming the closure would hide its arguments")]
pub fn associative_scan<E: From<Error>>(
    items: &[&Array],
    axis: isize,
    combine: &mut dyn FnMut(&[Array], &[Array]) -> Result<Vec<Array>, E>,
) -> Result<Vec<Array>, E> {
    let with_axis = |part: &&Array| Ok(Part { axis: normalize_axis(axis, part.rank())?, array: part.copy()? });
    let parts = items.iter().map(with_axis).collect::<crate::Result<Vec<_>>>()?;
    if let Some(pair) = parts.windows(2).find(|pair| pair[0].length() != pair[1].length()) {
        let (first, second) = (pair[0].length(), pair[1].length());
        return Err(Error::value(format!("associative_scan: one array has {first} items, and another {second}")).into());
    }
    Ok(running(&parts, combine)?.into_iter().map(|part| part.array).collect())
}

/// One part of every item.
#[derive(Clone)]
struct Part {
    array: Array,
    axis: usize,
}

impl Part {
    fn length(&self) -> usize {
        self.array.shape()[self.axis]
    }

    /// `count` items, `step` apart.
    fn items(&self, first: usize, step: usize, count: usize) -> crate::Result<Part> {
        let mut index = vec![Index::from(..); self.axis];
        index.push(Index::from(first..first + step * count).step_by(step as isize));
        Ok(Part { array: self.array.slice(&index)?, axis: self.axis })
    }
}

type Combine<'a, E> = &'a mut dyn FnMut(&[Array], &[Array]) -> Result<Vec<Array>, E>;

/// Neighbours are joined in pairs, whose running results are those at odd positions. Each even one follows from those.
fn running<E: From<Error>>(parts: &[Part], combine: Combine<'_, E>) -> Result<Vec<Part>, E> {
    let length = parts.first().map_or(0, Part::length);
    if length < 2 {
        return Ok(parts.to_vec());
    }
    let items = |parts: &[Part], first, step, count| -> crate::Result<Vec<_>> {
        parts.iter().map(|part| part.items(first, step, count)).collect()
    };
    let (odds, evens) = (length / 2, (length - 1) / 2);
    let odd = running(&joined(&items(parts, 0, 2, odds)?, &items(parts, 1, 2, odds)?, combine)?, combine)?;
    let (before, own) = (items(&odd, 0, 1, evens)?, items(parts, 2, 2, evens)?);
    let even = if evens > 0 { joined(&before, &own, combine)? } else { own };
    let woven = |((part, odd), even): ((&Part, Part), Part)| {
        let whole = Part { array: part.array.empty_like(part.array.dtype())?, axis: part.axis };
        whole.items(0, 1, 1)?.array.assign(&part.items(0, 1, 1)?.array)?;
        whole.items(1, 2, odds)?.array.assign(&odd.array)?;
        whole.items(2, 2, evens)?.array.assign(&even.array)?;
        Ok(whole)
    };
    Ok(parts.iter().zip(odd).zip(even).map(woven).collect::<crate::Result<_>>()?)
}

fn joined<E: From<Error>>(earlier: &[Part], later: &[Part], combine: Combine<'_, E>) -> Result<Vec<Part>, E> {
    let [first, second] =
        [earlier, later].map(|parts| parts.iter().map(|part| part.array.read_only()).collect::<Vec<_>>());
    let arrays = combine(&first, &second)?;
    if arrays.len() != later.len() {
        let (theirs, ours) = (arrays.len(), later.len());
        return Err(Error::value(format!("associative_scan: combining {ours} arrays gave {theirs}")).into());
    }
    let checked = |(array, like): (Array, &Part)| {
        if array.shape() == like.array.shape() && array.dtype() == like.array.dtype() {
            return Ok(Part { array, axis: like.axis });
        }
        let kind = if array.dtype() == like.array.dtype() { ErrorKind::Value } else { ErrorKind::Type };
        let [from, to] =
            [&like.array, &array].map(|array| format!("{} of shape {}", array.dtype(), tuple(array.shape())));
        Err(Error::new(kind, format!("associative_scan: combining {from} gave {to}, but must keep both")).into())
    };
    arrays.into_iter().zip(later).map(checked).collect()
}
