//! Memory that its owner leaves alone for a while, so that work on it can wait as work on the engine's own does.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use fusewise_ir::{Kind, Layout, Node, NodeId, Target, View};
use fusewise_ops::DType;
use smallvec::smallvec;

use super::write::in_memory_order;
use super::{Array, Sharing};
use crate::engine::{self, Base, Contents, Lender, Tape};
use crate::host::{self, Heeding};
use crate::memory::Buffer;
use crate::trace::{self, Cause, Direction};
use crate::{Error, Result};

/// Arrays on another library's memory, which are read and written lazily until the loan is repaid.
///
/// From then on they alias that memory, and nothing else refers to it. Dropping a loan repays it too, but hides
/// any error.
pub struct Loan {
    arrays: Vec<Array>,
    /// Empty once an export has ended the loan early.
    terms: Arc<Mutex<Option<Terms>>>,
}

impl Lender for Mutex<Option<Terms>> {
    fn recall(&self) -> Result<()> {
        take(self).map_or(Ok(()), |terms| repay(&mut [terms], &[]))
    }
}

fn take(terms: &Mutex<Option<Terms>>) -> Option<Terms> {
    terms.lock().unwrap_or_else(PoisonError::into_inner).take()
}

struct Terms {
    /// The same memory as an aliased array.
    home: Array,
    base: Arc<Base>,
    arrays: Vec<Array>,
    buffer: Weak<Buffer>,
    /// A reference to the first version. It keeps plans from overwriting that, or reusing its buffer.
    guard: Option<NodeId>,
    is_repaid: bool,
}

impl Loan {
    /// Borrows memory that `owner` keeps alive, for one array on each of the `views`: a layout, and whether it may
    /// be written. They may overlap. Elements outside the writable views are never written.
    ///
    /// # Safety
    /// `address` must point to `length` elements of `dtype` that stay valid while `owner` lives, and the writable
    /// views must lie on writable memory. Until the loan is repaid, only its arrays may change the views' elements.
    pub unsafe fn new(
        address: *mut u8,
        length: usize,
        dtype: DType,
        views: &[(Layout, bool)],
        owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Loan> {
        let (first, _) = views.first().ok_or_else(|| Error::value("a loan needs at least one view"))?;
        let (owner, writable) = (Arc::new(owner), views.iter().any(|(_, writable)| *writable));
        let (keeper, sharing) = (Box::new(Arc::clone(&owner)), Sharing::Aliased { writable });
        // SAFETY: the caller vouches for the memory.
        let home = unsafe { Array::from_raw(address, length, dtype, first.clone(), keeper, sharing) }?;
        let mut arrays = Vec::with_capacity(views.len());
        for (layout, writable) in views {
            let array = Array { writable: *writable, ..home.with_layout(layout.clone())? };
            if *writable && !array.layout.is_injective() {
                return Err(Error::value("cannot borrow, for writing, a view whose elements may overlap one another"));
            }
            arrays.push(array);
        }
        let terms = Arc::new(Mutex::new(None));
        let (mut buffer, mut guard) = (Weak::new(), None);
        let base = Arc::new_cyclic(|base: &Weak<Base>| {
            let borrowed =
                Arc::new(Buffer::borrowed(address, home.base.bytes(), Box::new(owner), base.as_ptr().addr()));
            buffer = Arc::downgrade(&borrowed);
            let tape = &mut engine::lock().tape;
            let shape = tape.node(home.base.node(tape)).shape.clone();
            let node = tape.insert_buffer(dtype, &shape, borrowed);
            guard = Some(tape.retain(node));
            let mut base = Base::new(tape, node);
            base.writable = writable;
            base.lender = Some(Arc::<Mutex<Option<Terms>>>::downgrade(&terms));
            base
        });
        arrays.iter_mut().for_each(|array| array.base = Arc::clone(&base));
        let agreed = Terms { home, base, arrays: arrays.clone(), buffer, guard, is_repaid: false };
        *terms.lock().unwrap_or_else(PoisonError::into_inner) = Some(agreed);
        Ok(Loan { arrays, terms })
    }

    /// One array for each view, all of one base.
    pub fn arrays(&self) -> &[Array] {
        &self.arrays
    }

    /// Computes `results` together with every pending write to the loans' arrays, and leaves those writes in the
    /// owners' memory. If that fails or is interrupted, the writes are still made. Only if they too fail, or meet a
    /// second interrupt, does a view that was being written hold unspecified values.
    pub fn repay(loans: Vec<Loan>, results: &[&Array]) -> Result<()> {
        repay(&mut loans.iter().filter_map(|loan| take(&loan.terms)).collect::<Vec<_>>(), results)
    }
}

impl Array {
    /// Repays the [`Loan`] that this array lies on, if any, so that the owner's memory has every write from now on.
    pub fn end_loan(&self) -> Result<()> {
        self.base.lender.as_ref().and_then(Weak::upgrade).map_or(Ok(()), |lender| lender.recall())
    }
}

impl Terms {
    fn is_unchanged(&self) -> bool {
        Some(self.base.node(&engine::lock().tape)) == self.guard
    }

    fn is_all_writable(&self) -> bool {
        self.arrays.iter().any(|array| array.writable && array.size() == self.base.length)
    }

    /// Lets the last evaluation compute the base's final version straight into the owner's memory.
    fn open(&mut self) {
        let is_all_writable = self.is_all_writable();
        let tape = &mut engine::lock().tape;
        let last = self.base.node(tape);
        let Some(first) = self.guard.take_if(|_| is_all_writable && tape.node(last).kind != Kind::Stored) else {
            return;
        };
        if oldest_updated(tape, last) == first {
            return tape.release(first);
        }
        // A strided update is always made in place, where nothing else needs the old version.
        let shape = tape.node(last).shape.clone();
        let layout = Layout::dense(&shape);
        let kind = Kind::Update(Box::new(Target::Strided(layout.clone())));
        let operands =
            smallvec![View { node: first, layout: layout.clone() }, View { node: tape.retain(last), layout }];
        let update = tape.insert(Node { dtype: self.base.dtype, shape, kind, operands }, Contents::Nothing);
        self.base.point_at(tape, update);
    }

    /// Stores what still reads the unchanged memory, where that is cheaper than the copy that it would need.
    fn finish_readers(&self) -> Result<()> {
        let mut state = engine::lock();
        let id = self.base.node(&state.tape);
        if Some(id) != self.guard || state.tape.is_borrowed_by(id, &self.base) {
            return Ok(());
        }
        state.tape.readers_to_finish(id).map_or(Ok(()), |readers| state.force_nodes(&readers))
    }

    /// Makes the base an alias of the owner's memory, which takes the base's values if they have been computed.
    fn close(&mut self) -> Result<()> {
        self.is_repaid = true;
        let mut state = engine::lock();
        let tape = &mut state.tape;
        let last = self.base.node(tape);
        let values = match tape.contents(last) {
            Contents::Buffer(buffer) if Arc::as_ptr(buffer) != self.buffer.as_ptr() => Some(Arc::clone(buffer)),
            _ => None,
        };
        let home = tape.retain(self.home.base.node(tape));
        self.base.point_at(tape, home);
        self.base.admit_outsider(tape);
        self.guard.take().into_iter().for_each(|first| tape.release(first));
        drop(state);

        let home = self.home.buffer()?;
        engine::evict(&self.buffer, self.base.bytes())?;
        let Some(values) = values else { return Ok(()) };
        for array in self.arrays.iter().filter(|array| array.writable && array.size() > 0) {
            let (to, from) = in_memory_order(&array.layout, &array.layout);
            let _span = trace::copy(Direction::ToNumpy, Cause::EndOfLoan, array.size() * array.dtype.size());
            // SAFETY: the two buffers are distinct and each holds the whole base, and the view may be written.
            unsafe { engine::copy_now(array.dtype, (values.address(), from), (home.address(), to)) }?;
        }
        Ok(())
    }
}

impl Drop for Terms {
    fn drop(&mut self) {
        if !self.is_repaid {
            let _ = repay(std::slice::from_mut(self), &[]);
        }
    }
}

fn repay(loans: &mut [Terms], results: &[&Array]) -> Result<()> {
    let _why = trace::because(Cause::EndOfLoan);
    loans.iter_mut().for_each(Terms::open);
    let results = results.iter().filter(|array| array.size() > 0).map(|array| array.base());
    let mut outcome = engine::force(&loans.iter().map(|loan| &*loan.base).chain(results).collect::<Vec<_>>());
    let lent: Vec<_> = loans.iter().map(|loan| &*loan.base).collect();
    outcome = outcome.and_then(|()| engine::fetch(&lent));
    if outcome.is_err() {
        // These writes were made before whatever went wrong, and the owners' memory may hold only some of them.
        _ = host::heeding(Heeding::Fresh, || engine::force(&lent).and(engine::fetch(&lent)));
    }
    // A changed loan may take its values from an unchanged one, which is then spared a copy.
    loans.sort_by_cached_key(Terms::is_unchanged);
    for loan in loans {
        outcome = outcome.and_then(|()| loan.finish_readers()).and(host::heeding(Heeding::Nothing, || loan.close()));
    }
    outcome
}

/// The version that a chain of partial writes starts from.
fn oldest_updated(tape: &Tape, mut id: NodeId) -> NodeId {
    while matches!(tape.node(id).kind, Kind::Update(_) | Kind::Scatter(_)) {
        id = tape.node(id).operands[0].node;
    }
    id
}
