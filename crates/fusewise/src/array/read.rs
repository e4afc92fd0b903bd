//! Evaluation, and reading elements out.

use std::sync::Arc;

use fusewise_ops::{Element, Scalar};

use super::Array;
use crate::engine::{self, Base};
use crate::memory::Buffer;
use crate::trace::{self, Cause};
use crate::{Error, ErrorKind, Result};

/// Computes these arrays now, together, and waits for them.
#[track_caller]
pub fn evaluate(arrays: &[&Array]) -> Result<()> {
    let _call = trace::call("evaluate").because(Cause::Asked);
    let bases: smallvec::SmallVec<[_; 4]> =
        arrays.iter().filter(|array| array.size() > 0).map(|array| array.base()).collect();
    engine::force(&bases)?;
    engine::wait_for_devices(&bases)
}

/// Starts to compute these arrays and to bring them to the host, and returns while a device is still at work. Reading
/// one waits for it alone. On the CPU this is [`evaluate`].
#[track_caller]
pub fn prefetch(arrays: &[&Array]) -> Result<()> {
    let _call = trace::call("prefetch").because(Cause::Asked);
    let bases: Vec<_> = arrays.iter().filter(|array| array.size() > 0).map(|array| array.base()).collect();
    engine::force(&bases)?;
    engine::start_fetch(&bases)
}

impl Array {
    /// Computes this array now, and waits for it.
    #[track_caller]
    pub fn evaluate(&self) -> Result<()> {
        evaluate(&[self])
    }

    /// Every element, in row-major order. `T` must be the array's own type.
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let _call = trace::call("to_vec");
        if T::DTYPE != self.dtype {
            let message = format!("cannot read an array of {} as {}: convert it with astype", self.dtype, T::DTYPE);
            return Err(Error::new(ErrorKind::Type, message));
        }
        let mut values = Vec::new();
        values.try_reserve_exact(self.size()).map_err(|_| super::create::too_large(self.shape(), self.dtype))?;
        // A copy is a version that nothing can write while it is being read.
        let copy = self.copy_as(super::Order::C)?;
        let buffer = copy.buffer()?;
        // SAFETY: the copy's buffer holds exactly its elements.
        let read = |position: usize| unsafe { Scalar::read(T::DTYPE, buffer.address().add(position * size_of::<T>())) };
        values.extend((0..self.size()).filter_map(|position| read(position).get::<T>()));
        Ok(values)
    }

    /// The same elements as they are now, which no later write changes. Only shared memory is copied.
    pub(crate) fn pinned(&self) -> Result<Array> {
        let mut state = engine::lock();
        if self.is_shared() {
            drop(state);
            return self.copy();
        }
        let node = self.base.node(&state.tape);
        let node = state.tape.retain(node);
        Ok(Array { dtype: self.dtype, ..Array::over(Base::new(&mut state.tape, node), self.layout.clone()) })
    }

    /// Whether the two are known to be the same elements of one version.
    pub(crate) fn same_version(&self, other: &Array) -> bool {
        let state = engine::lock();
        self.base.node(&state.tape) == other.base.node(&state.tape)
            && self.dtype == other.dtype
            && self.layout == other.layout
    }

    /// The buffer of its base's current version, which is computed and brought to the host if need be.
    pub(super) fn buffer(&self) -> Result<Arc<Buffer>> {
        loop {
            let state = engine::lock();
            if let Some(buffer) = state.tape.buffer(self.base.node(&state.tape))? {
                return Ok(Arc::clone(buffer));
            }
            drop(state);
            engine::force(&[&self.base])?;
            engine::fetch(&[&self.base])?;
        }
    }
}
