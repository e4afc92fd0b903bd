//! Bands of independent tiles. Walking back from the last kernel gives the rows of each temporary that a tile needs,
//! and each thread computes those into a window of its own.

use fusewise_ir::{Bytes, Cut, Graph, Kernel, NodeId, Placement, Step, Tiling, Window};
use fusewise_model::TileLoad;
use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::ledger::{Ledger, Storage};
use super::{Arrangement, GROWTH_ALLOWANCE, Run, Tiles};

/// The rows before a tile and after it.
type Margins = (usize, usize);

pub(super) struct Overlapped {
    arrangement: Arrangement,
    /// The storages that own a window, with its margins.
    windows: Vec<(Storage, Margins)>,
    period: usize,
    least_tile: usize,
    /// What one position adds to a tile's working set, what every tile needs besides, and the buffers that are whole.
    position_bytes: f64,
    fixed_bytes: f64,
    whole_bytes: f64,
    /// The results of one tile, where they are folded along the cut.
    partial_bytes: f64,
}

impl Overlapped {
    /// Gives nothing if one tile would need another's rows of a buffer that is not a window.
    pub fn new(run: &Run<'_>) -> Option<Overlapped> {
        let moved = results_to_move(run.graph, run.steps);
        let ledger = run.ledger(|node| moved.contains(&node));
        let in_window = Storage::fits_a_window;
        let (margins, mut needs) = margins(run, &ledger, in_window)?;
        let recycling = ledger.recycle(in_window);
        for (number, &home) in recycling.homes.iter().enumerate() {
            needs[home] = widest(needs[home], needs[number]);
        }

        let period = run.period(0)?;
        let mut arrangement = Arrangement::new(run, 1, ledger.storages, recycling);
        arrangement.moved = moved.into_iter().collect();
        for (spans, margins) in arrangement.spans.iter_mut().zip(margins) {
            (spans[0].before, spans[0].after) = margins;
        }
        let least_tile = run.footings.iter().filter_map(|footing| footing.folded_tile).max().unwrap_or(1);
        let (mut position_bytes, mut fixed_bytes, mut whole_bytes, mut partial_bytes) = (0.0, 0.0, 0.0, 0.0);
        let mut windows = Vec::new();
        for number in arrangement.recycling.owners() {
            let (storage, (before, after)) = (&arrangement.storages[number], needs[number]);
            let (bytes, row) = (storage.rows.bytes() as f64, (storage.rows.slabs * storage.rows.row_bytes) as f64);
            if in_window(storage) {
                windows.push((storage.clone(), (before, after)));
                (position_bytes, fixed_bytes) = (position_bytes + row, fixed_bytes + row * (before + after) as f64);
                continue;
            }
            whole_bytes += bytes;
            arrangement.cold[storage.first_touch] +=
                if storage.is_final() { Bytes(bytes) } else { storage.cold_traffic() };
            match (storage.is_unbounded, storage.is_written) {
                (false, _) => position_bytes += bytes / period as f64,
                (true, false) => fixed_bytes += bytes,
                (true, true) => partial_bytes += bytes,
            }
        }
        Some(Overlapped {
            arrangement,
            windows,
            period,
            least_tile,
            position_bytes,
            fixed_bytes,
            whole_bytes,
            partial_bytes,
        })
    }
}

impl Tiles for Overlapped {
    fn arrangement(&self) -> &Arrangement {
        &self.arrangement
    }

    fn footprint(&self) -> Bytes {
        Bytes(self.whole_bytes)
    }

    fn candidates(&self, threads: usize) -> Vec<[usize; 2]> {
        // Where a buffer has several slabs, the threads' windows lie side by side in each.
        let fits = |tile: usize| {
            self.windows.iter().all(|(Storage { rows, .. }, (before, after))| {
                // A window has a whole tile of rows, even if its array has fewer.
                let unused = Bytes(tile.saturating_sub(rows.counts[0]) as f64 * rows.row_bytes as f64);
                unused <= GROWTH_ALLOWANCE && (rows.slabs == 1 || threads * (before + tile + after) <= rows.counts[0])
            })
        };
        let tiles = std::iter::successors(Some(self.least_tile), |tile| Some(2 * tile));
        tiles.take_while(|&tile| tile < self.period && fits(tile)).map(|tile| [tile, 0]).collect()
    }

    fn load(&self, [tile, _]: [usize; 2], threads: usize) -> TileLoad {
        let tiles = self.period.div_ceil(tile);
        let partials = Bytes(self.partial_bytes * tiles as f64);
        TileLoad {
            threads,
            tasks: self.period as f64 / tile as f64,
            rounds: 1,
            tiles: tiles as f64,
            margin_share: 1.0 / tile as f64,
            working_set: Bytes(self.fixed_bytes + self.position_bytes * tile as f64),
            footprint: self.footprint() + partials,
            // Partial results are written, and read again when they are joined.
            spills: smallvec![(partials * 3.0, partials)],
        }
    }

    fn tiling(&self, [tile, _]: [usize; 2], threads: usize) -> (Vec<Cut>, Tiling) {
        let window = |(Storage { root, rows, .. }, (before, after)): &(Storage, Margins)| {
            let kept = before + tile + after;
            let bytes = ((rows.slabs - 1) * rows.counts[0] + threads * kept) * rows.row_bytes;
            Window { node: *root, bytes, row_bytes: rows.row_bytes, rows: kept, lead: *before }
        };
        (vec![Cut { period: self.period, tile }], Tiling::Overlapped(self.windows.iter().map(window).collect()))
    }
}

fn widest(ours: Margins, theirs: Margins) -> Margins {
    (ours.0.max(theirs.0), ours.1.max(theirs.1))
}

/// The margins that each step computes, and those that each storage holds.
fn margins(
    run: &Run<'_>,
    ledger: &Ledger<'_>,
    in_window: impl Fn(&Storage) -> bool,
) -> Option<(Vec<Margins>, Vec<Margins>)> {
    let (mut margins, mut needs) = (vec![(0, 0); run.steps.len()], vec![(0, 0); ledger.storages.len()]);
    for (footing, own) in run.footings.iter().zip(&mut margins).rev() {
        let written = footing.touches.iter().filter(|touch| touch.writes);
        *own = written.map(|touch| needs[ledger.number(touch.node)]).fold((0, 0), widest);
        for touch in &footing.touches {
            let (number, (least, greatest)) = (ledger.number(touch.node), touch.reach[0].unwrap_or_default());
            let touched = (own.0.saturating_add_signed(-least), own.1.saturating_add_signed(greatest));
            if in_window(&ledger.storages[number]) {
                needs[number] = widest(needs[number], touched);
            } else if ledger.storages[number].is_written && (touched, *own) != ((0, 0), (0, 0)) {
                return None;
            }
        }
    }
    Some((margins, needs))
}

/// The results that outlive the steps and were to be written over a temporary. In a buffer of their own, they leave
/// that temporary free to be a window.
fn results_to_move(graph: &Graph, steps: &[Step]) -> FxHashSet<NodeId> {
    let mut begun_here = FxHashSet::default();
    for &(node, placement) in steps.iter().flat_map(|step| &step.results) {
        if !matches!(placement, Placement::Over(old) if !begun_here.contains(&old)) {
            begun_here.insert(node);
        }
    }
    let mut dead: FxHashSet<_> = steps.iter().flat_map(|step| &step.releases).copied().collect();
    let mut moved = FxHashSet::default();
    for step in steps.iter().rev() {
        for &(node, placement) in &step.results {
            let Placement::Over(old) = placement else { continue };
            if !begun_here.contains(&node) || dead.contains(&node) {
                continue;
            } else if writes_all_of(&step.launches[0].kernel, node, graph[node].size()) {
                moved.insert(node);
            } else {
                dead.remove(&old);
            }
        }
    }
    moved
}

fn writes_all_of(kernel: &Kernel, node: NodeId, size: usize) -> bool {
    let writers = kernel.pieces.iter().filter(|piece| piece.outputs.iter().any(|&it| kernel.outputs[it].node == node));
    writers.map(|piece| piece.region.size()).sum::<usize>() == size
}
