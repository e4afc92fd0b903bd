//! The bytes of each buffer that a part reads and writes. A halo is whatever of those another place wrote last.

use std::ops::Range;

use fusewise_ir::{Layout, NodeId, Sink, Use};
use smallvec::{SmallVec, smallvec};

use super::{Part, Spans};

/// A layout with more slabs than this is taken as the range from its first to its last.
const MOST_SLABS: usize = 32;

/// Slabs are kept apart if the gaps between them are at least this fraction of their pitch.
const LEAST_GAP: usize = 8;

/// What a part does with one buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touch {
    /// Whose buffer it is.
    pub node: NodeId,
    /// What must be up to date beforehand: what it reads, and the gaps among the elements that it writes.
    pub needed: Spans,
    /// What is up to date nowhere else afterwards.
    pub written: Spans,
    /// The range that must have memory.
    pub window: Range<usize>,
}

/// The bytes that a layout's elements lie in, and whether they fill them.
fn spans(layout: &Layout, size: usize, shift: usize) -> (Spans, bool) {
    let moving = layout.axes().filter(|&(length, stride)| length > 1 && stride != 0);
    let mut axes: SmallVec<[_; 4]> = moving.map(|(length, stride)| (stride.unsigned_abs(), length)).collect();
    axes.sort_unstable();
    let mut starts: SmallVec<[usize; 4]> = smallvec![layout.bounds().0 as usize];
    let reach = |axes: &[(usize, usize)]| 1 + axes.iter().map(|(stride, length)| stride * (length - 1)).sum::<usize>();
    while let Some(&(stride, length)) = axes.last() {
        let is_apart = stride.saturating_sub(reach(&axes[..axes.len() - 1])) >= stride.div_ceil(LEAST_GAP);
        if !is_apart || axes.len() == 1 || starts.len() * length > MOST_SLABS {
            break;
        }
        starts = starts.iter().flat_map(|start| (0..length).map(move |slab| start + slab * stride)).collect();
        axes.pop();
    }
    let (mut spans, run) = (Spans::default(), reach(&axes));
    starts.iter().for_each(|start| spans.insert(shift + start * size..shift + (start + run) * size));
    (spans, run == axes.iter().map(|axis| axis.1).product::<usize>())
}

struct Touches<'a> {
    part: &'a Part,
    list: Vec<Touch>,
}

impl Touches<'_> {
    fn of(&mut self, node: NodeId, window: Range<usize>) -> &mut Touch {
        let position = self.list.iter().position(|touch| touch.node == node).unwrap_or_else(|| {
            let (needed, written) = Default::default();
            self.list.push(Touch { node, needed, written, window: window.clone() });
            self.list.len() - 1
        });
        let touch = &mut self.list[position];
        touch.window = touch.window.start.min(window.start)..touch.window.end.max(window.end);
        touch
    }

    fn read(&mut self, node: NodeId, size: usize, layout: &Layout) {
        let (spans, _) = spans(layout, size, self.part.shift(node));
        self.of(node, spans.hull()).needed.extend(&spans);
    }

    fn write(&mut self, node: NodeId, size: usize, layout: &Layout) {
        let (spans, is_filled) = spans(layout, size, self.part.shift(node));
        let touch = self.of(node, spans.hull());
        touch.written.extend(&spans);
        if !is_filled {
            touch.needed.extend(&spans);
        }
    }
}

/// One for each buffer. `bytes` gives the size of a node's.
pub(super) fn touches(part: &Part, bytes: impl Fn(NodeId) -> usize) -> Vec<Touch> {
    let mut touches = Touches { part, list: Vec::new() };
    for Use { node, elements, writes } in part.kernel.uses() {
        let (size, layout) = elements.map_or_else(|| (1, Layout::dense(&[bytes(node)])), |it| (it.0.size(), it.1));
        if writes { touches.write(node, size, &layout) } else { touches.read(node, size, &layout) }
    }
    // A store's window also covers the pieces that need no write.
    for output in &part.kernel.outputs {
        if let Sink::Store(layout) = &output.sink {
            touches.of(output.node, spans(layout, output.dtype.size(), 0).0.hull());
        }
    }
    touches.list
}

/// Whether two parts of one kernel write bytes so interleaved that neither place could be said to hold them.
pub(super) fn collide(ours: &[Touch], theirs: &[Touch]) -> bool {
    let meets = |a: &Touch| theirs.iter().any(|b| a.node == b.node && !a.written.within(&b.written).is_empty());
    ours.iter().any(meets)
}
