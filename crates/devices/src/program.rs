//! A kernel that has been built for a device, and its launches.

use std::ops::Range;
use std::sync::{Arc, Weak};

use fusewise_ir::{Kernel, Layout, NodeId, Use};
use fusewise_ops::{DType, Scalar};

use crate::device::Shared;
use crate::driver::{Command, Object};
use crate::generate::{self, Late, Scratch, Stage, Stages, StencilTiles};
use crate::{Buffer, Device, Event, Result};

/// The part of a node that a device holds.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// The memory.
    pub buffer: &'a Buffer,
    /// The byte of the node with which it begins: a multiple of the size of its elements. It is negative if the
    /// kernel counts its positions from somewhere inside the buffer.
    pub first: isize,
}

/// Where a kernel's nodes are.
pub trait Bindings {
    /// The memory of a node that the kernel reads or writes.
    fn window(&self, node: NodeId) -> Option<Window<'_>>;
    /// The value of a constant node, which travels as an argument.
    fn scalar(&self, node: NodeId) -> Option<Scalar>;
}

/// Node `n` is the whole of buffer `n`, and there are no scalars.
impl<const N: usize> Bindings for [Buffer; N] {
    fn window(&self, node: NodeId) -> Option<Window<'_>> {
        self.get(node.index()).map(|buffer| Window { buffer, first: 0 })
    }

    fn scalar(&self, _: NodeId) -> Option<Scalar> {
        None
    }
}

/// The bytes of a node from the first that a kernel reads, or writes, to the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The node.
    pub node: NodeId,
    /// The bytes, or [`Touch::ANYWHERE`].
    pub bytes: Range<usize>,
    /// Whether they are written.
    pub writes: bool,
}

impl Touch {
    /// The bytes of a table or of a scatter's target, whose positions are computed.
    pub const ANYWHERE: Range<usize> = 0..usize::MAX;
}

/// What a kernel reads and writes, with at most one touch of each kind for a node.
pub fn touches(kernel: &Kernel) -> Vec<Touch> {
    // A position below zero becomes one that no window has.
    let hull = |(dtype, layout): (DType, Layout)| {
        let (least, greatest) = (layout.size() > 0).then(|| layout.bounds())?;
        let end = if least < 0 { usize::MAX - 1 } else { (greatest as usize + 1) * dtype.size() };
        Some(least.max(0) as usize * dtype.size()..end)
    };
    let mut all: Vec<Touch> = Vec::new();
    for Use { node, elements, writes } in kernel.uses() {
        let Some(bytes) = elements.map_or(Some(Touch::ANYWHERE), hull) else { continue };
        match all.iter_mut().find(|known| (known.node, known.writes) == (node, writes)) {
            Some(known) => known.bytes = known.bytes.start.min(bytes.start)..known.bytes.end.max(bytes.end),
            None => all.push(Touch { node, bytes, writes }),
        }
    }
    all
}

/// A kernel, ready to run on the device that prepared it.
pub struct Program {
    stages: Vec<(Stage, Arc<Object>)>,
    scratch: Vec<(NodeId, Scratch)>,
    touches: Vec<Touch>,
    device: Weak<Shared>,
}

impl Program {
    /// What it reads and writes.
    pub fn touches(&self) -> &[Touch] {
        &self.touches
    }

    /// The source of each of its launches.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().map(|(stage, _)| stage.source.as_str())
    }
}

impl Device {
    /// Fails if the device lacks something that the kernel needs.
    pub fn supports(&self, kernel: &Kernel) -> Result<()> {
        self.description().supports(kernel)
    }

    /// Whether [`Device::prepare`] would need no compiler.
    pub fn is_built(&self, kernel: &Kernel) -> bool {
        self.stages(kernel, None).is_ok_and(|all| all.stages.iter().all(|stage| self.shared.builds.has(&stage.source)))
    }

    /// Chooses a kernel's groups and tiles, and builds whatever source of it is new.
    pub fn prepare(&self, kernel: &Kernel) -> Result<Program> {
        self.build(kernel, None)
    }

    /// The same, but stencils go through local memory in these tiles, whatever the model would choose.
    pub fn prepare_in_tiles(&self, kernel: &Kernel, tiles: StencilTiles) -> Result<Program> {
        self.build(kernel, Some(tiles))
    }

    fn stages(&self, kernel: &Kernel, tiles: Option<StencilTiles>) -> Result<Stages> {
        self.supports(kernel)?;
        generate::stages(kernel, &self.shared.target, tiles).map_err(|why| self.description().unsupported(why))
    }

    fn build(&self, kernel: &Kernel, tiles: Option<StencilTiles>) -> Result<Program> {
        self.assemble(self.stages(kernel, tiles)?, touches(kernel))
    }

    pub(crate) fn assemble(&self, Stages { stages, scratch }: Stages, touches: Vec<Touch>) -> Result<Program> {
        let build = |stage: Stage| {
            let kernel = self.shared.builds.kernel(&*self.shared.driver, &stage.source)?;
            Ok((stage, kernel))
        };
        let stages = stages.into_iter().map(build).collect::<Result<_>>()?;
        Ok(Program { stages, scratch, touches, device: Arc::downgrade(&self.shared) })
    }

    /// Queues a program. Nothing is queued unless every strided access lies in its window, and there is room for the
    /// scratch memory.
    ///
    /// # Safety
    /// Every position that the kernel gathers from or scatters to must lie in its window.
    pub unsafe fn run(&self, program: &Program, bindings: &dyn Bindings) -> Result<Event> {
        if program.device.as_ptr() != Arc::as_ptr(&self.shared) {
            return Err(self.description().unsupported("another device prepared it"));
        }
        let unbound = |node: NodeId| self.description().unsupported(format!("it was not given {node}"));
        let given = |node: NodeId| bindings.window(node).ok_or_else(|| unbound(node));
        let allocate = |(node, scratch): &(NodeId, Scratch)| match *scratch {
            Scratch::Bytes(bytes) => Ok((*node, self.allocate(bytes)?)),
            Scratch::WordForEach(target, dtype) => {
                let Window { buffer, first } = given(target)?;
                Ok((*node, self.allocate(buffer.len().saturating_add_signed(first) / dtype.size() * 4)?))
            }
        };
        let scratch = program.scratch.iter().map(allocate).collect::<Result<Vec<_>>>()?;
        let window = |node: NodeId| match scratch.iter().find(|(own, _)| *own == node) {
            Some((_, buffer)) => Ok(Window { buffer, first: 0 }),
            None => given(node),
        };

        let mut parts = Vec::new();
        for Touch { node, bytes, writes } in &program.touches {
            let Window { buffer, first } = given(*node)?;
            let (at, length) = if *bytes == Touch::ANYWHERE {
                (0, buffer.len())
            } else {
                (bytes.start.wrapping_add_signed(first.wrapping_neg()), bytes.len())
            };
            parts.push(self.part(buffer, at, length, *writes)?);
        }
        let mut launches = Vec::new();
        for (stage, _) in &program.stages {
            let mut values = stage.values.clone();
            for &(at, late) in &stage.late {
                let mut put = |bytes: &[u8]| values[at..][..bytes.len()].copy_from_slice(bytes);
                match late {
                    Late::Place(node, byte) => put(&(byte as i64 - window(node)?.first as i64).to_ne_bytes()),
                    Late::Scalar(node, dtype) => {
                        put(bindings.scalar(node).ok_or_else(|| unbound(node))?.cast(dtype).bytes())
                    }
                }
            }
            let buffers = stage.buffers.iter().map(|&node| Ok(&*window(node)?.buffer.block().object));
            let spilled = stage.spills_values.then(|| self.allocate(values.len())).transpose()?;
            launches.push((buffers.collect::<Result<Vec<_>>>()?, values, spilled));
        }
        let spills = launches.iter().filter_map(|(_, values, spilled)| Some((spilled.as_ref()?, values)));
        for (buffer, values) in spills {
            self.send(buffer, 0, values.clone())?;
            parts.push(self.part(buffer, 0, buffer.len(), false)?);
        }
        for (_, buffer) in &scratch {
            parts.push(self.part(buffer, 0, buffer.len(), true)?);
        }

        let mut event = Event::default();
        for ((stage, kernel), (buffers, values, spilled)) in program.stages.iter().zip(&launches) {
            let buffers: Vec<_> =
                buffers.iter().copied().chain(spilled.iter().map(|own| &*own.block().object)).collect();
            let (values, groups, threads) =
                (if spilled.is_some() { &[][..] } else { values }, stage.groups, stage.threads);
            let command = Command::Launch { kernel: &**kernel, groups, threads, buffers: &buffers, values };
            // SAFETY: every strided access has been checked, and the caller vouches for the others.
            event = event.then(unsafe { self.submit(command, &parts, None) }?);
        }
        Ok(event)
    }
}
