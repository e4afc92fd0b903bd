//! Turns a kernel into stages, each one launch of one source. Sizes, offsets and scalars are arguments, so a source
//! depends only on the bodies, the number of loops, which strides are 0 or 1, and the shape of a stencil.

mod element;
mod entry;
mod fold;
mod map;
mod nest;
mod product;
pub mod recurrence;
mod rule;
mod scan;
mod scatter;
mod sizes;
mod stencil;

use fusewise_ir::{Kernel, Layout, NodeId, Recurrence, Sink};
use fusewise_model::Gpu;
use fusewise_ops::DType;

use self::entry::Entry;
pub use self::entry::{Late, Stage};
pub use self::sizes::{StencilTiles, Target};

/// Below this many elements, positions and the sums that make them fit 32 bits, which GPUs work out twice as fast.
const NARROW_INDICES: usize = 1 << 29;

/// Why a kernel cannot run on a target.
type Outcome = Result<(), String>;

/// Memory that lasts for one run of a kernel.
#[derive(Clone, Copy, Debug)]
pub enum Scratch {
    Bytes(usize),
    /// Four bytes for each element of this node.
    WordForEach(NodeId, DType),
}

/// The launches of a kernel, in order, and the nodes that they make up for their scratch memory.
#[derive(Default)]
pub struct Stages {
    pub stages: Vec<Stage>,
    pub scratch: Vec<(NodeId, Scratch)>,
}

struct Generator<'a> {
    target: &'a Target,
    stencil_tiles: Option<StencilTiles>,
    has_wide_indices: bool,
    made: Stages,
}

pub fn stages(kernel: &Kernel, target: &Target, stencil_tiles: Option<StencilTiles>) -> Result<Stages, String> {
    let has_wide_indices = reach(kernel) >= NARROW_INDICES;
    let mut generator = Generator { target, stencil_tiles, has_wide_indices, made: Stages::default() };
    match &kernel.product {
        Some(product) => generator.product(kernel, product),
        None if kernel.scatters() => generator.scatter(kernel),
        None if kernel.folded_outputs().next().is_some() => generator.fold(kernel),
        None => generator.map(kernel),
    }?;
    for output in &kernel.outputs {
        if let (Sink::Scan(reduction), Some(shape)) = (&output.sink, kernel.fold) {
            generator.scan(output.node, rule::Rule { reduction: *reduction, dtype: output.dtype }, shape)?;
        }
    }
    Ok(generator.made)
}

/// The source of each launch that a kernel takes on a CUDA card. No driver is needed.
pub fn cuda_sources(kernel: &Kernel, card: &Gpu) -> Result<Vec<String>, String> {
    Ok(stages(kernel, &Target::cuda(card), None)?.stages.into_iter().map(|stage| stage.source).collect())
}

/// As [`cuda_sources`], for a recurrence.
pub fn cuda_sources_of_recurrence(recurrence: &Recurrence, card: &Gpu) -> Result<Vec<String>, String> {
    let target = Target::cuda(card);
    let berths = recurrence::Berths::new(recurrence, recurrence.elements, &target, usize::MAX);
    Ok(recurrence::stages(recurrence, &berths, &target)?.stages.into_iter().map(|stage| stage.source).collect())
}

/// The most elements that any of its loops counts, or that any of its layouts spans.
fn reach(kernel: &Kernel) -> usize {
    let span = |layout: &Layout| {
        let along = |(length, stride): (usize, isize)| length.saturating_sub(1).saturating_mul(stride.unsigned_abs());
        layout.axes().map(along).fold(0, usize::saturating_add)
    };
    let inputs = kernel.pieces.iter().flat_map(|piece| &piece.inputs).map(|access| &access.layout);
    let factors = kernel.product.iter().flat_map(|product| &product.operands).map(|view| &view.layout);
    let stores = kernel.outputs.iter().filter_map(|output| match &output.sink {
        Sink::Store(layout) => Some(layout),
        _ => None,
    });
    let depth = kernel.product.as_ref().map_or(0, |product| product.sizes()[3]);
    inputs.chain(factors).chain(stores).map(span).fold(kernel.size().max(depth), usize::max)
}

impl<'a> Generator<'a> {
    fn entry(&self, threads: usize) -> Entry<'a> {
        Entry::new(self.target, threads, self.has_wide_indices)
    }

    fn launch(&mut self, entry: Entry<'_>, groups: usize) -> Outcome {
        if groups > 0 {
            self.made.stages.push(entry.finish(groups)?);
        }
        Ok(())
    }

    /// A node that no graph has.
    fn scratch(&mut self, scratch: Scratch) -> NodeId {
        let node = NodeId(u32::MAX - self.made.scratch.len() as u32);
        self.made.scratch.push((node, scratch));
        node
    }
}
