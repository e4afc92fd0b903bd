//! Assignment.

use std::sync::Arc;

use fusewise_ir::{Kind, Layout, Node, Region, Shape, Target, View};
use smallvec::smallvec;

use super::order::Axes;
use super::record::{Input, Origin, dense_node};
use super::{Array, Operand, evaluate};
use crate::engine::{self, Contents, Operation, Ready, State, Tape, Version};
use crate::trace::{self, Cause, Direction};
use crate::{Error, ErrorKind, Result, stats};

impl Array {
    /// Writes a value, broadcast and cast as need be, into every element of this view. The value may overlap it.
    #[track_caller]
    pub fn assign<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        let _call = trace::call("assign");
        self.assign_operand(value.into())
    }

    pub(super) fn check_writable(&self, name: &str) -> Result<()> {
        if self.writable { Ok(()) } else { Err(Error::value(format!("{name} is read-only"))) }
    }

    fn assign_operand(&self, value: Operand<'_>) -> Result<()> {
        self.check_writable("assignment destination")?;
        if self.assign_if_ready(value) {
            return Ok(());
        }
        self.assign_unless_changed(value, None).map(drop)
    }

    pub(super) fn version(&self, tape: &Tape) -> Version {
        tape.version(self.base.node(tape))
    }

    /// Writes nothing, and says so, if another thread has written to the base since it was `seen`.
    pub(super) fn assign_unless_changed(&self, value: Operand<'_>, seen: Option<Version>) -> Result<bool> {
        let mut input = Input::assigned(value, self.dtype, self.shape())?;
        if self.size() == 0 {
            return Ok(true);
        }
        if !self.layout.is_injective() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "cannot write to a view whose elements may overlap one another",
            ));
        }
        let mut state = engine::relieve()?;
        if seen.is_some_and(|seen| seen != self.version(&state.tape)) {
            return Ok(false);
        } else if self.size() <= state.settings.eager_elements && self.write_at_once(&mut state, &input)? {
            return Ok(true);
        }
        let Some(mut state) = state.pace(self.size(), input.array().into_iter().chain([self]).map(Array::base))? else {
            return Ok(seen.is_none() && self.assign_if_ready(value) || self.assign_unless_changed(value, seen)?);
        };
        if !self.is_shared() && (input.is_shared() || input.array().is_some_and(Array::is_reinterpreted)) {
            drop(state);
            input.resolve_dtype()?;
            if input.is_shared() {
                input.detach(self.dtype)?;
            }
            state = engine::lock();
        }
        if self.is_shared() || self.is_reinterpreted() {
            drop(state);
            return self.write_through(Operation::Cast, &mut [input]).map(|()| true);
        }
        self.record_write(&mut state.tape, &input);
        Ok(true)
    }

    /// Its layout as the value of an assignment, which may have extra leading axes of length one.
    pub(super) fn fitted_to(&self, shape: &[usize]) -> Result<Layout> {
        let extra = self.shape().iter().take(self.rank().saturating_sub(shape.len())).take_while(|&&n| n == 1).count();
        let trimmed = Layout::new(self.layout.offset, &self.shape()[extra..], &self.strides()[extra..]);
        trimmed.broadcast(shape).map_or_else(|| self.stretched(shape), Ok)
    }

    /// A version of its base whose buffer may be written in place, if that takes no evaluation.
    pub(super) fn own_version(&self, state: &mut State) -> Result<Option<fusewise_ir::NodeId>> {
        let id = self.base.node(&state.tape);
        if self.is_shared() || state.tape.is_exclusive(id) || state.tape.is_borrowed_by(id, &self.base) {
            return Ok(Some(id));
        }
        // Others can see this version, or it has no buffer. A tiny one is quickly given a buffer of its own.
        let whole = Array { dtype: self.base.dtype, ..self.view(Layout::dense(&state.tape.node(id).shape)) };
        let old = Input::of(&whole, whole.layout.clone()).ready(&state.tape);
        let Some(old) = old.filter(|_| self.base.length <= state.settings.eager_elements) else { return Ok(None) };
        let copy = Node::leaf(Kind::Copy, whole.dtype, whole.shape());
        // SAFETY: the layout is that of the whole node.
        let buffer = unsafe { state.eager.compute(&copy, &[(old, &whole.layout)]) }?;
        let id = state.tape.insert_buffer(whole.dtype, whole.shape(), Arc::new(buffer));
        self.base.point_at(&mut state.tape, id);
        Ok(Some(id))
    }

    /// Writes a tiny value straight into the buffer, and says whether that was possible.
    fn write_at_once(&self, state: &mut State, input: &Input<'_>) -> Result<bool> {
        if input.ready(&state.tape).is_none() {
            return Ok(false);
        }
        let Some(id) = self.own_version(state)? else { return Ok(false) };
        let (Some(mut value), Contents::Buffer(buffer)) = (input.ready(&state.tape), state.tape.contents(id)) else {
            return Ok(false);
        };
        let (out, mut layout) = (buffer.address(), &input.layout);
        let staged;
        if let Ready::Memory(address, dtype) = value
            && spans_meet((address, dtype.size(), layout), (out, self.dtype.size(), &self.layout))
        {
            // SAFETY: an array's layout lies within its base, and the lock keeps the buffer in place.
            let copy =
                unsafe { state.eager.compute(&Node::leaf(Kind::Copy, dtype, self.shape()), &[(value, layout)]) }?;
            staged = (copy, Layout::dense(self.shape()));
            (value, layout) = (Ready::Memory(staged.0.address(), dtype), &staged.1);
        }
        stats::EAGER_OPERATIONS.bump_under_lock();
        state.tape.remember_range(id, None);
        // SAFETY: both layouts lie within their buffers and do not meet, and no other version sees this buffer.
        unsafe { state.eager.run(Operation::Cast, &[(value, layout)], out, self.dtype, &self.layout) };
        Ok(true)
    }

    /// Runs an operation into the base's own memory before returning. The inputs have this view's shape.
    pub(super) fn write_through(&self, operation: Operation, inputs: &mut [Input<'_>]) -> Result<()> {
        let _why = trace::because(Cause::SharedTarget);
        // Whatever still reads the old elements is done with them once the export exists.
        evaluate(&inputs.iter().filter_map(Input::array).chain([self]).collect::<Vec<_>>())?;
        let destination = self.export()?;
        let (origin, mut operands, mut buffers) = (destination.origin(), Vec::new(), Vec::new());
        for input in inputs {
            if let Some(array) = input.array() {
                let address = array.buffer()?.address();
                let in_step = (address, array.dtype) == (origin, self.dtype) && input.layout.coincides(&self.layout);
                if !in_step
                    && spans_meet(
                        (address, array.dtype.size(), &input.layout),
                        (origin, self.dtype.size(), &self.layout),
                    )
                {
                    input.detach(input.dtype())?;
                }
            }
            let source = match &input.origin {
                Origin::Scalar(scalar) => Ready::Scalar(*scalar),
                Origin::Array(array) => {
                    buffers.push(array.buffer()?);
                    Ready::Memory(buffers[buffers.len() - 1].address(), array.dtype)
                }
            };
            operands.push((source, in_memory_order(&self.layout, &input.layout).1));
        }
        let target = in_memory_order(&self.layout, &self.layout).0;
        let is_transfer = operation == Operation::Cast && matches!(operands[..], [(Ready::Memory(..), _)]);
        let _span =
            is_transfer.then(|| trace::copy(Direction::ToNumpy, Cause::SharedTarget, self.size() * self.dtype.size()));
        // SAFETY: each layout lies within a buffer that is held here, and exactly on the target or apart from it.
        unsafe { engine::run_now(operation, &operands, self.dtype, (origin, target)) }
    }

    fn record_write(&self, tape: &mut Tape, input: &Input<'_>) {
        let (target, layout) = in_memory_order(&self.layout, &input.layout);
        let mut value = View { layout, ..input.view(tape) };
        let old = self.base.node(tape);
        if target.size() == self.base.length {
            let whole = dense_node(tape, value, self.dtype);
            return self.base.point_at(tape, whole);
        }
        if tape.node(value.node).dtype != self.dtype {
            value = View { node: dense_node(tape, value, self.dtype), layout: Layout::dense(&target.shape) };
        }
        let shapes = [Some(tape.node(old).shape.clone()), shape_from_strides(&target, self.base.length)];
        let boxed =
            shapes.into_iter().flatten().find_map(|shape| Some((as_box(&target, &value.layout, &shape)?, shape)));
        let (target, shape) = match boxed {
            Some(((region, layout), shape)) => {
                value.layout = layout;
                (Target::Box(region), shape)
            }
            None => (Target::Strided(target), tape.node(old).shape.clone()),
        };
        let old = View { node: tape.retain(old), layout: Layout::dense(&shape) };
        let node =
            Node { dtype: self.dtype, shape, kind: Kind::Update(Box::new(target)), operands: smallvec![old, value] };
        let id = tape.insert(node, Contents::Nothing);
        self.base.point_at(tape, id);
    }
}

/// Whether the ranges of addresses of two views meet. Each is an address, an element size and a layout.
fn spans_meet(a: (*mut u8, usize, &Layout), b: (*mut u8, usize, &Layout)) -> bool {
    let [a, b] = [a, b].map(|(address, size, layout)| {
        let (least, greatest) = layout.bounds();
        address.addr() + least as usize * size..address.addr() + (greatest as usize + 1) * size
    });
    a.start < b.end && b.start < a.end
}

/// Rearranges a target and its value alike, so that the target has no unit axes and walks forwards through memory.
pub(super) fn in_memory_order(target: &Layout, value: &Layout) -> (Layout, Layout) {
    let mut axes: Axes = (0..target.rank()).filter(|&axis| target.shape[axis] > 1).collect();
    axes.sort_unstable_by_key(|&axis| -target.strides[axis].abs());
    let (mut target, mut value) = (target.permuted(&axes), value.permuted(&axes));
    for axis in 0..axes.len() {
        if target.strides[axis] < 0 {
            target.flip(axis);
            value.flip(axis);
        }
    }
    (target, value)
}

/// The shape of `length` elements whose axes have the target's strides, if there is one.
fn shape_from_strides(target: &Layout, length: usize) -> Option<Shape> {
    let mut outer = length;
    let mut shape = Shape::new();
    for stride in target.strides.iter().map(|&stride| stride as usize) {
        shape.push(outer.is_multiple_of(stride).then_some(outer / stride)?);
        outer = stride;
    }
    shape.extend((outer > 1).then_some(outer));
    Some(shape)
}

/// The target as a box of `shape`, and the value laid out over that box.
fn as_box(target: &Layout, value: &Layout, shape: &[usize]) -> Option<(Region, Layout)> {
    let mut region = Region::whole(shape);
    let mut layout = Layout { offset: value.offset, ..Layout::uniform(shape) };
    let (mut unplaced, mut position, mut place) = (target.rank(), target.offset as usize, 1);
    for (axis, &length) in shape.iter().enumerate().rev() {
        (region.start[axis], region.shape[axis]) = (position % length, 1);
        if unplaced > 0 && length > 1 && target.strides[unplaced - 1] == place {
            unplaced -= 1;
            (region.shape[axis], layout.strides[axis]) = (target.shape[unplaced], value.strides[unplaced]);
        }
        if region.range(axis).end > length {
            return None;
        }
        position /= length;
        place *= length as isize;
    }
    layout.shape = region.shape.clone();
    (unplaced == 0).then_some((region, layout))
}
