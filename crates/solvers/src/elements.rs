//! Arrays as slices and back, for the work that is sequential by nature: sorting, and triangular solves.

use fusewise::{Array, DType, Element, Error, ErrorKind, Order, Result, check_interrupt, try_vec};

use crate::invalid;

/// Shows `work` the elements of a line, converted to `T`.
pub(crate) fn read<T: Element, R>(line: &Array, work: impl FnOnce(&[T]) -> R) -> Result<R> {
    if line.size() == 0 {
        return Ok(work(&[]));
    }
    let memory = if is_plain(line, T::DTYPE) { line.peek()? } else { plain_copy(line, T::DTYPE)?.peek()? };
    // SAFETY: the elements are dense and of this type, and the engine writes to no buffer that is being shown.
    Ok(work(unsafe { std::slice::from_raw_parts(memory.address().cast(), line.size()) }))
}

/// A line, converted to `T`, once `work` has changed it in place. There must be no other view of it.
pub(crate) fn rewritten<T: Element>(line: Array, work: impl FnOnce(&mut [T])) -> Result<Array> {
    let line = if is_plain(&line, T::DTYPE) { line } else { plain_copy(&line, T::DTYPE)? };
    if line.size() > 0 {
        let memory = line.export()?;
        // SAFETY: the elements are dense and of this type, and an export has its memory to itself.
        work(unsafe { std::slice::from_raw_parts_mut(memory.address().cast(), line.size()) });
    }
    Ok(line)
}

fn is_plain(line: &Array, dtype: DType) -> bool {
    line.dtype() == dtype && line.is_contiguous(Order::C) && !line.is_shared()
}

fn plain_copy(line: &Array, dtype: DType) -> Result<Array> {
    line.astype(dtype)?.copy_as(Order::C)
}

/// The most elements of an operation that the engine runs at once.
pub(crate) fn eager_elements() -> Result<usize> {
    Ok(fusewise::settings()?.eager_elements)
}

/// Appends a line of integers, each of which must be below `bound`. `what` names one of them.
pub(crate) fn append_indices(list: &mut Vec<u32>, line: &Array, bound: usize, what: &str) -> Result<()> {
    fn append<T: Copy + Into<i64>>(list: &mut Vec<u32>, indices: &[T], bound: usize) -> Option<(usize, i64)> {
        let is_outside = |index: T| index.into() as u64 >= bound as u64;
        if indices.iter().fold(false, |any, &index| any | is_outside(index)) {
            return indices.iter().position(|&index| is_outside(index)).map(|at| (at, indices[at].into()));
        }
        list.extend(indices.iter().map(|&index| index.into() as u32));
        None
    }
    if line.rank() != 1 {
        return Err(invalid(format!("{what} indices must have one axis, not {}", line.rank())));
    } else if !line.dtype().is_integer() && line.size() > 0 {
        return Err(Error::new(ErrorKind::Type, format!("{what} indices must be integers, not {}", line.dtype())));
    }
    if list.capacity() - list.len() < line.size() {
        *list = joined(&[list], line.size())?;
    }
    let outside = match line.dtype() {
        DType::Int32 => read(line, |indices: &[i32]| append(list, indices, bound))?,
        _ => read(line, |indices: &[i64]| append(list, indices, bound))?,
    };
    outside.map_or(Ok(()), |(at, index)| {
        Err(invalid(format!("{what} index {index}, at position {at}, is out of range for size {bound}")))
    })
}

/// Indices for gathers and scatters. Narrow ones cut the traffic of a kernel, and an operation that is small enough
/// to run at once is quickest with wide ones.
pub(crate) fn index_array(indices: &[u32]) -> Result<Array> {
    let narrow = Array::try_from_slice(indices)?;
    if indices.len() <= eager_elements()? { narrow.astype(DType::Int64) } else { Ok(narrow) }
}

/// Indices as other libraries want them.
pub(crate) fn signed_array(indices: &[u32]) -> Result<Array> {
    Array::try_from_slice(indices)?.astype(DType::Int32)
}

/// Zeros, as many as a shape asks for. A shape takes no memory to state, so it may well ask for too many.
pub(crate) fn counters(length: usize) -> Result<Vec<u32>> {
    if fusewise::hardware().cpu().is_some_and(|cpu| 16.0 * length as f64 > cpu.memory.capacity.0) {
        return Err(Error::new(ErrorKind::Memory, format!("unable to index {length} rows, diagonals or terms")));
    }
    collected(length, std::iter::repeat_n(0, length))
}

/// At most `most` items. Unlike with `collect`, running out of memory is an error.
pub(crate) fn collected<T>(most: usize, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = try_vec(most)?;
    list.extend(items);
    Ok(list)
}

/// These lists end to end, with room for `spare` more items.
pub(crate) fn joined<T: Copy>(lists: &[&[T]], spare: usize) -> Result<Vec<T>> {
    let mut all = try_vec(lists.iter().map(|list| list.len()).sum::<usize>() + spare)?;
    lists.iter().for_each(|list| all.extend_from_slice(list));
    Ok(all)
}

/// For the rows of a long loop that evaluates nothing.
pub(crate) fn heed_interrupts(row: usize) -> Result<()> {
    if row.is_multiple_of(4096) { check_interrupt() } else { Ok(()) }
}
