//! Tiny operands as rows and columns, which is how a routine takes them.

use fusewise_backends::{Port, Stepping};
use fusewise_ir::Layout;
use fusewise_ops::DType;

use super::Ready;
use crate::run::{LONG_ROW, Stream};

/// A shape with elements, as rows and columns. Past two axes it is one row, which only dense operands can follow.
pub(crate) struct Plane<'a> {
    shape: &'a [usize],
    pub(super) rows: usize,
    pub(super) columns: usize,
}

/// One operand of a plane. The distances count elements.
#[derive(Clone, Copy)]
pub(crate) struct Strip {
    pub(super) source: Ready,
    offset: isize,
    pub(super) step: isize,
    row_step: isize,
}

impl<'a> Plane<'a> {
    #[inline]
    pub fn new(shape: &'a [usize]) -> Option<Plane<'a>> {
        let (rows, columns) = match *shape {
            [rows, columns] if columns > 1 => (rows, columns),
            _ => (1, shape.iter().product()),
        };
        (rows * columns > 0).then_some(Plane { shape, rows, columns })
    }

    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    pub fn size(&self) -> usize {
        self.rows * self.columns
    }

    /// An operand, if its layout broadcasts to the plane and can be walked along it.
    #[inline(always)]
    pub fn strip(&self, source: Ready, layout: &Layout) -> Option<Strip> {
        let along = |length: usize, stride: isize, ours: usize| match length {
            1 => Some(0),
            _ => (length == ours).then_some(stride),
        };
        let (row_step, step) = match (layout.shape.as_slice(), layout.strides.as_slice(), self.shape) {
            ([], ..) => (0, 0),
            (&[length], &[stride], &[ours] | &[_, ours]) => (0, along(length, stride, ours)?),
            (&[rows, 1], &[stride, _], &[ours, 1]) => (0, along(rows, stride, ours)?),
            (&[rows, columns], &[row_stride, stride], &[our_rows, our_columns]) => {
                (along(rows, row_stride, our_rows)?, along(columns, stride, our_columns)?)
            }
            (shape, _, ours) if shape == ours && layout.is_dense() => (0, 1),
            _ => return None,
        };
        Some(match source {
            Ready::Scalar(_) => Strip { source, offset: 0, step: 0, row_step: 0 },
            _ => Strip { source, offset: layout.offset, step, row_step },
        })
    }

    /// A new buffer of the plane's shape.
    pub fn dense(&self, address: *mut u8, dtype: DType) -> Strip {
        Strip { source: Ready::Memory(address, dtype), offset: 0, step: 1, row_step: self.columns as isize }
    }
}

impl Strip {
    pub fn uniform(source: Ready) -> Strip {
        Strip { source, offset: 0, step: 0, row_step: 0 }
    }

    /// Whether the two lie in one buffer.
    #[inline]
    pub(super) fn shares_origin(&self, other: &Strip) -> bool {
        matches!((self.source, other.source), (Ready::Memory(ours, _), Ready::Memory(theirs, _)) if ours == theirs)
    }

    /// Whether two strips of one buffer have the same element at every index of a plane.
    #[inline]
    pub(super) fn coincides(&self, other: &Strip, plane: &Plane<'_>) -> bool {
        (self.source.dtype(), self.offset, self.step) == (other.source.dtype(), other.offset, other.step)
            && (plane.rows == 1 || self.row_step == other.row_step)
    }

    /// Whether writing `target` might change an element of this before it is read.
    #[inline]
    pub fn collides_with(&self, target: &Strip, plane: &Plane<'_>) -> bool {
        let span = |strip: &Strip| {
            let port = strip.port();
            let [down, across] =
                [(port.row_step, plane.rows), (port.step, plane.columns)].map(|(step, n)| step * (n as isize - 1));
            let first = port.address.addr() as isize;
            first + down.min(0) + across.min(0)
                ..first + down.max(0) + across.max(0) + strip.source.dtype().size() as isize
        };
        let Ready::Memory(_, dtype) = self.source else { return false };
        let in_step = dtype == target.source.dtype()
            && (self.port().address, self.step, self.row_step) == (target.port().address, target.step, target.row_step);
        // Two columns of one array interleave, but do not meet.
        let interleaves = || {
            (plane.rows, dtype, self.step) == (1, target.source.dtype(), target.step)
                && self.shares_origin(target)
                && (self.offset - target.offset).checked_rem(self.step).is_some_and(|apart| apart != 0)
        };
        !in_step && span(self).start < span(target).end && span(target).start < span(self).end && !interleaves()
    }

    /// Copies one short row of 8-byte elements, which takes less time than finding a routine. Says whether it did.
    ///
    /// # Safety
    /// Both strips must lie within their memory, and this one exactly on the target or apart from it.
    #[inline]
    pub(super) unsafe fn copy_row(&self, target: &Strip, plane: &Plane<'_>) -> bool {
        const LONGEST: usize = 128;
        let dtype = target.source.dtype();
        let suits = (plane.rows, dtype.size(), dtype) == (1, size_of::<u64>(), self.source.dtype())
            && plane.columns <= LONGEST
            && !matches!(self.source, Ready::Counter);
        if suits {
            let (from, to) = (self.port().address.cast::<u64>(), target.port().address.cast::<u64>());
            for column in 0..plane.columns as isize {
                // SAFETY: the caller vouches for each element of both.
                unsafe {
                    to.offset(column * target.step).write_unaligned(from.offset(column * self.step).read_unaligned())
                };
            }
        }
        suits
    }

    /// Copies its buffer of `bytes` to `other`, perhaps without its own elements, and gives the same strip there.
    ///
    /// # Safety
    /// It must lie within a buffer of that size, and `other` must be as large and apart from that.
    #[inline]
    pub unsafe fn copy_around(self, other: *mut u8, bytes: usize, plane: &Plane<'_>) -> Strip {
        let (origin, size) = (self.source.address(0), self.source.dtype().size());
        let has_long_rows =
            self.step == 1 && (plane.rows == 1 || self.row_step >= plane.columns as isize) && plane.columns >= LONG_ROW;
        let (mut kept, first, pitch) = (0, self.offset as usize * size, self.row_step.unsigned_abs() * size);
        // SAFETY: the stretches between its rows lie in both buffers.
        let copy = |start: usize, end: usize| unsafe {
            other.add(start).copy_from_nonoverlapping(origin.add(start), end - start)
        };
        for row in (0..if has_long_rows { plane.rows } else { 0 }).map(|row| first + row * pitch) {
            copy(kept, row);
            kept = row + plane.columns * size;
        }
        copy(kept, bytes);
        Strip { source: Ready::Memory(other, self.source.dtype()), ..self }
    }

    /// Its dtype, and how its first part steps.
    #[inline]
    pub(super) fn stream(&self, is_output: bool) -> (DType, Stepping) {
        let dtype = self.source.dtype();
        let stream = match self.source {
            Ready::Counter => Stream::input(None, &[]),
            _ if is_output => Stream::output(dtype, &[], false),
            _ => Stream::input(Some(dtype), &[]),
        };
        (dtype, stream.stepping(self.step))
    }

    /// Visits the port of each of its parts.
    #[inline]
    pub(super) fn each_port(&self, mut visit: impl FnMut(Port)) {
        let (first, dtype) = (self.port(), self.source.dtype());
        visit(first);
        if dtype.is_complex() {
            visit(Port { address: first.address.wrapping_add(dtype.size() / 2), ..first });
        }
    }

    /// The port of its first part. It may point into the strip itself.
    #[inline]
    fn port(&self) -> Port {
        let size = if let Ready::Memory(_, dtype) = self.source { dtype.size() as isize } else { 1 };
        Port { address: self.source.address(self.offset), step: self.step * size, row_step: self.row_step * size }
    }
}
