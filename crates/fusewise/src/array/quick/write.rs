//! Short cuts that write into an existing array.

use fusewise_ir::short_vector;
use fusewise_ops::{Casting, DType, Op};

use super::{is_shared, is_tiny, lay_out, resolve};
use crate::array::{Array, Operand};
use crate::engine::{self, Contents, Operation, Plane, Ready, State, Strip, Tape};
use crate::stats;

/// A tiny write copies a base that other versions see, up to this multiple of the size of a tiny operation.
const LONGEST_UNSHARED: usize = 6;

pub(in crate::array) fn apply_into(op: Op, operands: &[Operand<'_>], out: &Array, casting: Casting) -> Option<()> {
    let (operation, inputs, output) = resolve(op, operands)?;
    (output == out.dtype || output.can_cast(out.dtype, casting)).then(|| write(operation, operands, inputs, out))?
}

fn assign(value: Operand<'_>, out: &Array) -> Option<()> {
    write(Operation::Cast, &[value], [out.dtype; 3], out)
}

#[inline]
fn write(operation: Operation, operands: &[Operand<'_>], inputs: [DType; 3], out: &Array) -> Option<()> {
    let plane =
        Plane::new(out.shape()).filter(|_| out.writable && (out.layout.is_dense() || out.layout.is_injective()))?;
    let mut state = engine::lock_past_queue();
    if !is_tiny(&plane, operands, out.dtype, &state.settings) {
        return None;
    }
    let strips = &mut [Strip::uniform(Ready::Counter); 3][..operands.len()];
    lay_out(strips, &state.tape, operands, inputs, &plane)?;
    let mut target = plane.strip(out.ready(&state.tape).filter(|it| matches!(it, Ready::Memory(..)))?, &out.layout)?;
    if out.address_for_writing(&mut state.tape).is_none() {
        target = out.unshare(&mut state, target, &plane)?;
    }
    stats::EAGER_OPERATIONS.bump_under_lock();
    let collides = strips.iter().any(|strip| strip.collides_with(&target, &plane));
    if !collides && state.would_queue(&plane) && !out.is_shared() && !operands.iter().any(is_shared) {
        state.open_queue();
        if strips.iter().any(|strip| state.is_queued(strip)) {
            // SAFETY: each layout lies within its base, and each operand lies exactly on the target or apart from it.
            unsafe { state.enqueue(operation, strips, target, &plane, None) };
            return Some(());
        }
    }
    state.run_queue();
    let State { tape, eager, .. } = &mut *state;
    if collides {
        let staged = tape.spares.take(plane.size() * out.dtype.size()).ok()?;
        let between = plane.dense(staged.address(), out.dtype);
        // SAFETY: each layout lies within its base, and the buffer between them is new.
        unsafe {
            eager.run_plane(operation, strips, between, &plane);
            eager.run_plane(Operation::Cast, &[between], target, &plane);
        }
        tape.spares.offer(staged);
        return Some(());
    }
    // SAFETY: each layout lies within its base, and each operand lies exactly on the target or apart from it.
    unsafe { eager.run_plane(operation, strips, target, &plane) };
    Some(())
}

impl Array {
    /// As [`Array::assign`], if the write is tiny, sound and needs nothing that is pending. Says whether it wrote.
    /// It never waits for an evaluation.
    pub fn assign_if_ready(&self, value: Operand<'_>) -> bool {
        matches!(value, Operand::Array(array) if self.writable && array.same_view(self))
            || assign(value, self).is_some()
    }

    /// The start of its base's buffer, if that may be written in place.
    #[inline]
    pub(in crate::array) fn address_for_writing(&self, tape: &mut Tape) -> Option<*mut u8> {
        let id = self.base.node(tape);
        let Contents::Buffer(buffer) = tape.contents(id) else { return None };
        let address = (tape.is_exclusive(id) || self.is_shared()).then(|| buffer.address())?;
        tape.remember_range(id, None);
        Some(address)
    }

    /// Moves a small base from a buffer that other versions still see to one of its own, in which `target` is yet to
    /// be written. Gives the target in that buffer.
    fn unshare(&self, state: &mut State, target: Strip, plane: &Plane<'_>) -> Option<Strip> {
        let is_small = self.base.length <= LONGEST_UNSHARED * state.settings.eager_elements;
        // Whatever else has the old version keeps it alive while the operands are read.
        let old = Some(self.base.node(&state.tape)).filter(|&old| is_small && state.tape.has_other_references(old))?;
        state.run_queue_if_it_writes(&target);
        let (shape, copy) =
            (short_vector(&state.tape.node(old).shape), state.tape.spares.take(self.base.bytes()).ok()?);
        // SAFETY: both buffers are as large as the base, the target lies within it, and the copy is new.
        let moved = unsafe { target.copy_around(copy.address(), self.base.bytes(), plane) };
        let id = state.tape.insert_buffer(self.base.dtype, &shape, copy);
        self.base.point_at(&mut state.tape, id);
        Some(moved)
    }
}
