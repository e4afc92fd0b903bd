//! One step of a stencil, recorded without data, so that it can be run on parts of arrays that no machine holds whole.

use std::hash::{DefaultHasher, Hash, Hasher};

use fusewise_ir::{Graph, Kind, Layout, NodeId, View};
use fusewise_ops::DType;
use fusewise_plan::halo::{Halo, finest_coordinates, halo};

use super::shape::checked_bytes;
use super::{Array, Order};
use crate::engine::{self, Contents, Sketching};
use crate::error::tuple;
use crate::{Error, Result};

/// What a function does to some fields.
///
/// ```
/// use fusewise::{Array, DType, Stencil, roll};
///
/// let step = |fields: Vec<Array>| Ok::<_, fusewise::Error>(vec![roll(&fields[0], &[2], Some(&[0]))?]);
/// let stencil = Stencil::record(&[(vec![1000], DType::Float64)], step)?;
/// let halo = stencil.halo(0)?;
/// assert_eq!((halo.reach, halo.wraps), (2, true));
/// assert_eq!(halo.window(0..100, 5), [0..110, 988..1000]);
/// # Ok::<(), fusewise::Error>(())
/// ```
pub struct Stencil {
    graph: Graph,
    contents: Vec<Contents>,
    before: Vec<NodeId>,
    after: Vec<View>,
}

impl Array {
    /// Whether it was made in a [`Stencil::record`] that this thread has under way, and so may have no values to read.
    pub fn is_sketched(&self) -> bool {
        let state = engine::lock();
        state.tape.is_sketched(self.base.node(&state.tape))
    }
}

impl Stencil {
    /// Calls `step` on stand-ins for fields of these shapes and dtypes, which take no memory and cannot be read. It
    /// must return every field's next value. The fields' last axes correspond, as in broadcasting.
    pub fn record<E: From<Error>>(
        fields: &[(Vec<usize>, DType)],
        step: impl FnOnce(Vec<Array>) -> Result<Vec<Array>, E>,
    ) -> Result<Stencil, E> {
        let sketching = Sketching::begin();
        let stand_in = |(shape, dtype): &(Vec<usize>, DType)| match checked_bytes(shape, *dtype)? {
            0 => Err(Error::value(format!("a stencil cannot step an empty array, of shape {}", tuple(shape)))),
            _ => Ok(Array::over(sketching.stand_in(shape, *dtype), Layout::dense(shape))),
        };
        let before = fields.iter().map(stand_in).collect::<Result<Vec<_>>>()?;
        let after = step(before.iter().map(Array::copy).collect::<Result<_>>()?)?;
        if after.len() != before.len() {
            let message = format!("the step gave {} arrays, but took {}", after.len(), before.len());
            return Err(Error::value(message).into());
        }
        if let Some((old, new)) = before.iter().zip(&after).find(|(old, new)| old.shape() != new.shape()) {
            let (old, new) = (tuple(old.shape()), tuple(new.shape()));
            let message = format!("the step turned shape {old} into {new}; pad the array, or assign to its interior");
            return Err(Error::value(message).into());
        }
        let after = after.iter().map(|array| array.copy_as(Order::C)).collect::<Result<Vec<_>>>()?;
        let bases: Vec<_> = before.iter().chain(&after).map(Array::base).collect();
        let (graph, contents, mut nodes) = engine::lock().tape.outline(&bases);
        let views = nodes.split_off(before.len()).into_iter().zip(&after);
        let after = views.map(|(node, array)| View { node, layout: array.layout.clone() }).collect();
        Ok(Stencil { graph, contents, before: nodes, after })
    }

    /// For each field, its dtype after the step, or nothing if the step leaves it as it is.
    pub fn changes(&self) -> Vec<Option<DType>> {
        let fields = self.before.iter().zip(&self.after);
        fields.map(|(&old, new)| (new.node != old).then(|| self.graph[new.node].dtype)).collect()
    }

    /// What the step needs along an axis, which is numbered as in the field of the greatest rank. Fails, saying why, if
    /// the step cannot be run on a part of that axis.
    pub fn halo(&self, axis: usize) -> Result<Halo> {
        let shapes: Vec<_> = self.before.iter().map(|&node| &self.graph[node].shape).collect();
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        crate::normalize_axis(axis.try_into().unwrap_or(isize::MAX), rank)?;
        let own_axis = |shape: &[usize]| (axis + shape.len()).checked_sub(rank);
        let length = shapes.iter().filter_map(|shape| Some(shape[own_axis(shape)?])).max().unwrap_or(1);
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for ((&old, new), shape) in self.before.iter().zip(&self.after).zip(shapes) {
            let along = own_axis(shape).filter(|&own| shape[own] == length);
            let is_broadcast = own_axis(shape).is_none_or(|own| shape[own] == 1) && new.node == old;
            if along.is_none() && !is_broadcast {
                let shape = tuple(shape);
                return Err(Error::value(format!("an array of shape {shape} does not span axis {axis}, of {length}")));
            }
            inputs.push((old, along));
            outputs.extend(along.map(|own| (new.clone(), own)));
        }
        halo(&self.graph, &inputs, &outputs, length)
            .map_err(|cause| Error::value(format!("the step is not local along axis {axis}: {cause}")))
    }

    /// A hash of what the step does, which is the same for fields of any size if it does the same to them all. A step
    /// that divides by its field's length, or draws random numbers, gives another hash when it is recorded again.
    pub fn fingerprint(&self) -> u64 {
        let mut hashes = Vec::with_capacity(self.graph.len());
        for id in self.graph.ids() {
            let (node, hasher) = (&self.graph[id], &mut DefaultHasher::new());
            (node.dtype, self.before.iter().position(|&field| field == id)).hash(hasher);
            match &node.kind {
                Kind::Update(target) => hash_layout(&target.layout(&node.shape), &node.shape, hasher),
                kind => kind.hash(hasher),
            }
            // The lengths that decide a value, and not just how many values there are.
            match (&node.kind, node.operands.as_slice()) {
                (Kind::Map(..) | Kind::Copy | Kind::Update(_), _) | (_, []) => {}
                (Kind::Reduce(_, axes), [operand]) => operand.layout.shape[axes.clone()].hash(hasher),
                (Kind::Scan(_, axis), _) => node.shape[*axis].hash(hasher),
                (Kind::Contract { .. }, [left, _]) => left.layout.shape[node.shape.len()..].hash(hasher),
                (Kind::Gather, [_, table]) => table.layout.hash(hasher),
                (_, operands) => operands.iter().for_each(|view| view.layout.hash(hasher)),
            }
            match &self.contents[id.index()] {
                Contents::Scalar(scalar) => scalar.hash(hasher),
                Contents::Buffer(buffer) => {
                    // SAFETY: the buffer holds that many bytes, and nothing writes one that is referred to twice.
                    hasher.write(unsafe { std::slice::from_raw_parts(buffer.address(), buffer.bytes()) })
                }
                Contents::Nothing => {}
            }
            node.operands.iter().for_each(|view| self.hash_view(view, &hashes, hasher));
            hashes.push(hasher.finish());
        }
        let mut hasher = DefaultHasher::new();
        self.after.iter().for_each(|view| self.hash_view(view, &hashes, &mut hasher));
        hasher.finish()
    }

    fn hash_view(&self, view: &View, hashes: &[u64], hasher: &mut DefaultHasher) {
        let node = &self.graph[view.node];
        hashes[view.node.index()].hash(hasher);
        match node.kind {
            Kind::Constant | Kind::Empty => {}
            Kind::Iota => (view.layout.bounds(), &view.layout.strides).hash(hasher),
            _ => hash_layout(&view.layout, &node.shape, hasher),
        }
    }
}

/// Positions count from the nearer end of their axis, as the bounds of `u[1:-1]` do.
fn hash_layout(layout: &Layout, storage: &[usize], hasher: &mut DefaultHasher) {
    let (storage, coordinates) = finest_coordinates(layout, storage);
    for (coordinate, length) in coordinates.iter().zip(storage) {
        let anchored = |index: isize| if 2 * index < length as isize { index } else { index - length as isize };
        (&coordinate.slopes, anchored(coordinate.least), anchored(coordinate.greatest)).hash(hasher);
    }
}
