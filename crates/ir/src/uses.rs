//! The buffers that a kernel reads and writes, and where in them.

use fusewise_ops::DType;

use crate::{Kernel, Layout, NodeId, Sink, Source};

/// One read or write of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    /// Whose buffer it is.
    pub node: NodeId,
    /// The type and the positions of the elements, or nothing if the kernel computes the positions as it runs.
    pub elements: Option<(DType, Layout)>,
    /// Whether it is a write.
    pub writes: bool,
}

impl Kernel {
    /// Every read and write. A scatter does both, since it keeps the elements that it does not reach.
    pub fn uses(&self) -> Vec<Use> {
        let (mut uses, dense) = (Vec::new(), Layout::dense(&self.domain));
        let read = |node, elements| Use { node, elements, writes: false };
        let write = |node, elements| Use { node, elements, writes: true };
        if let Some(product) = &self.product {
            uses.extend(
                product.operands.iter().map(|view| read(view.node, Some((product.dtype, view.layout.clone())))),
            );
            uses.push(write(product.node, Some((product.dtype, dense.clone()))));
        }
        uses.extend(self.pieces.iter().flat_map(|piece| &piece.inputs).filter_map(|access| match access.source {
            Source::Buffer(node) => Some(read(node, Some((access.dtype, access.layout.clone())))),
            Source::Table(node, _) => Some(read(node, None)),
            Source::Scalar(_) | Source::Counter => None,
        }));
        for (number, output) in self.outputs.iter().enumerate() {
            let written = |layout| write(output.node, Some((output.dtype, layout)));
            if let Sink::FoldStored(_, operand, offset) = output.sink {
                uses.push(read(operand, Some((output.dtype, Layout { offset, ..dense.clone() }))));
            }
            match &output.sink {
                Sink::Store(layout) => {
                    let pieces = self.pieces.iter().filter(|piece| piece.outputs.contains(&number));
                    uses.extend(pieces.map(|piece| written(layout.restricted(&piece.region))));
                }
                Sink::Fold(_) | Sink::FoldStored(..) => {
                    uses.extend(self.fold.map(|fold| written(Layout::dense(&[fold.outer * fold.inner]))));
                }
                Sink::Scan(_) => uses.push(written(dense.clone())),
                Sink::Scatter(..) => uses.extend([read(output.node, None), write(output.node, None)]),
                Sink::Positions => {}
            }
        }
        uses
    }
}
