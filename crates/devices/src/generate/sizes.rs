//! The sizes of groups and tiles, from the model of the device. No result depends on them but the order of a sum.

use fusewise_ir::Source;
use fusewise_model::gpu::{Block, FilterTiling, Occupancy, OperandTiling, ProductTiling, TiledFilter, TiledProduct};
use fusewise_model::{Bytes, Family, Gpu};
use fusewise_ops::DType;

use super::nest::Part;
use crate::Description;
use crate::driver::{Abilities, cuda};

/// About what a light kernel takes. The compiler is told the group's size, and fits a heavy one to that.
const TYPICAL_REGISTERS: u32 = 32;

/// A thread takes several elements only while that keeps no more than this many loads, or instructions, together.
const MOST_TOGETHER: (usize, usize) = (16, 128);

/// The columns and the elements in the tile of a group that is one thread of a CPU.
const SERIAL_TILE: (usize, usize) = (2048, 16384);

/// Enough groups for each core of a CPU that they share out evenly, and repay their launch.
const GROUPS_PER_CORE: usize = 32;

/// The most elements that a thread folds. With `fold`'s chunks this keeps a sum about as accurate as a pairwise one.
const LONGEST_RUN: usize = 1024;

/// The fewest, which pay for the group's tree. It is also the most neighbours that a thread of a warp scans.
const SHORTEST_RUN: usize = 8;

/// The elements by which a slab's rows are lengthened, so that a copy down its columns meets no bank conflicts.
pub const SLAB_PADDING: usize = 4;

/// The most registers for a thread's sums.
const MOST_SUMS: usize = 64;

/// What source is generated for.
pub struct Target {
    pub abilities: Abilities,
    pub has_float64: bool,
    /// Whether it is a CPU. A group is then one thread, whose loops the compiler vectorises.
    pub is_serial: bool,
    gpu: Gpu,
}

/// How a stencil is tiled through local memory. Pairs are along a row, and then down the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StencilTiles {
    /// The threads of a group.
    pub threads: [usize; 2],
    /// The outputs of each, which lie a group's threads apart.
    pub outputs_per_thread: [usize; 2],
}

impl StencilTiles {
    pub(super) fn outputs(self) -> [usize; 2] {
        [0, 1].map(|side| self.threads[side] * self.outputs_per_thread[side])
    }
}

/// The rows, or the columns, of a product that one group takes, and its threads along them.
#[derive(Clone, Copy)]
pub struct Side {
    pub tile: usize,
    pub threads: usize,
}

#[derive(Clone, Copy)]
pub struct ProductTiles {
    pub rows: Side,
    pub columns: Side,
    /// The terms in one slab.
    pub depth: usize,
}

/// How the elements of some folds are shared out. A group takes one segment of a few neighbouring results.
pub struct Cut {
    pub results: usize,
    /// The elements that go into each result.
    pub length: usize,
    pub threads: usize,
    /// The threads that share a segment: a power of two.
    pub lanes: usize,
    /// The elements of each of those.
    pub run: usize,
    /// Whether neighbouring threads share a segment, rather than take neighbouring results.
    pub is_along: bool,
}

impl Cut {
    pub fn segments(&self) -> usize {
        self.length.div_ceil(self.lanes * self.run).max(1)
    }

    pub fn groups(&self) -> usize {
        self.results.div_ceil(self.threads / self.lanes) * self.segments()
    }
}

impl Target {
    pub fn new(description: &Description, abilities: Abilities, tiles_for: Option<&Gpu>) -> Target {
        let (is_serial, gpu) =
            (description.is_cpu && tiles_for.is_none(), tiles_for.unwrap_or(description.gpu()).clone());
        Target { abilities, has_float64: description.has_float64, is_serial, gpu }
    }

    pub fn cuda(card: &Gpu) -> Target {
        Target { abilities: cuda::ABILITIES, has_float64: true, is_serial: false, gpu: card.clone() }
    }

    /// Whether a group may have this many threads and this much local memory.
    pub fn admits(&self, threads: usize, local_bytes: usize) -> bool {
        (1..=self.abilities.threads_per_group).contains(&threads) && local_bytes <= self.abilities.local_bytes
    }

    /// How many such groups a multiprocessor holds.
    fn resident_groups(&self, threads: usize, local_bytes_each: usize) -> usize {
        let shared = Bytes((threads * local_bytes_each) as f64);
        let block = Block { threads: threads as u32, registers: TYPICAL_REGISTERS, shared };
        Occupancy::of(&block, &self.gpu).map_or(0, |occupancy| occupancy.blocks_per_sm as usize)
    }

    /// How many groups of this many threads keep the whole device busy.
    pub fn filling_groups(&self, threads: usize) -> usize {
        let each = if self.is_serial { GROUPS_PER_CORE } else { self.resident_groups(threads, 0).max(1) };
        self.gpu.sm_count as usize * each
    }

    /// The largest group that gives the best occupancy, if each thread takes this much local memory.
    pub fn threads(&self, local_bytes_each: usize) -> usize {
        let sizes =
            (0..=8).map(|power| 1 << power).filter(|&threads| self.admits(threads, threads * local_bytes_each + 256));
        let best = sizes.max_by_key(|&threads| threads * self.resident_groups(threads, local_bytes_each));
        best.filter(|_| !self.is_serial).unwrap_or(1)
    }

    /// Enough elements for the loads in flight to cover the latency of memory, by Little's law.
    pub fn elements_per_thread(&self, part: &Part, threads: usize) -> usize {
        let loads = part.inputs.iter().filter(|input| matches!(input.source, Source::Buffer(_)));
        let (count, bytes) = loads.fold((0, 0), |(count, bytes), input| (count + 1, bytes + input.dtype.size()));
        let instructions = part.body.expanded().instructions.len();
        if self.is_serial || count == 0 {
            return 1;
        }
        let in_flight = self.gpu.dram_bandwidth().0 * self.gpu.cycles(self.gpu.dram_latency).0;
        let resident = self.gpu.sm_count as usize * self.resident_groups(threads, 0) * threads;
        // A thread also spends time with no load in flight, for which the factor of two allows.
        let wanted = (2.0 * in_flight / (resident * bytes).max(1) as f64).ceil() as usize;
        let fits =
            |&together: &usize| together * count <= MOST_TOGETHER.0 && together * instructions <= MOST_TOGETHER.1;
        [4, 2].into_iter().filter(fits).find(|&together| together / 2 < wanted).unwrap_or(1)
    }

    /// The width and the height of a CPU's tile of a map.
    pub fn serial_tile(&self, columns: usize) -> Option<[usize; 2]> {
        let width = columns.div_ceil(columns.div_ceil(SERIAL_TILE.0)).next_multiple_of(if columns > SERIAL_TILE.0 {
            64
        } else {
            1
        });
        self.is_serial.then_some([width, SERIAL_TILE.1 / width])
    }

    /// Whether this many views of a buffer are worth a copy to local memory. Where that is the same memory as the
    /// first-level cache, it saves only addresses and misses, and takes more views to pay.
    pub fn stages(&self, views: usize) -> bool {
        !self.is_serial && views >= if self.gpu.architecture.unified_l1() { 9 } else { 5 }
    }

    /// The tiles in which the model expects a filter of this size to be quickest, if they are not mostly empty.
    pub fn stencil_tiles(
        &self,
        plane: [usize; 2],
        planes: usize,
        filter: [usize; 2],
        fits: impl Fn(StencilTiles) -> bool,
    ) -> Option<StencilTiles> {
        let shapes = [[32, 8], [32, 4], [16, 16], [64, 4], [256, 1], [128, 1]].into_iter().flat_map(|threads| {
            [[1, 1], [2, 1], [1, 2], [2, 2], [1, 4], [4, 1]]
                .map(|outputs_per_thread| StencilTiles { threads, outputs_per_thread })
        });
        let constants = TiledFilter::defaults(&self.gpu);
        let time = |tiles: StencilTiles| {
            // Planes lie one under another, each a whole number of tiles.
            let output = [plane[0], plane[1].next_multiple_of(tiles.outputs()[1]) * planes];
            let [output, filter, threads, outputs_per_thread] =
                [output, filter, tiles.threads, tiles.outputs_per_thread].map(|pair| pair.map(|size| size as u64));
            let tiling = FilterTiling {
                output,
                filter,
                threads,
                outputs_per_thread,
                read_only_cache: false,
                shared_padding: false,
            };
            Some((tiles, TiledFilter::predict(&tiling, &self.gpu, &constants).ok()?.time.0))
        };
        let is_filled = |tiles: &StencilTiles| (0..2).all(|side| tiles.outputs()[side] <= plane[side]);
        quickest(shapes.filter(|tiles| is_filled(tiles) && fits(*tiles)).filter_map(time))
    }

    /// The tiles in which the model expects a product with this batch, rows, columns and depth to be quickest.
    pub fn product_tiles(&self, [batch, rows, columns, depth]: [usize; 4], dtype: DType) -> Option<ProductTiles> {
        let fits = |ProductTiles { rows, columns, depth }: &ProductTiles| {
            let bytes =
                |side: &Side| (side.tile + SLAB_PADDING) * depth * dtype.size() + (2 * side.tile + depth + 8) * 8;
            self.admits(rows.threads * columns.threads, bytes(rows) + bytes(columns))
        };
        if self.is_serial {
            let [rows, columns] = [16, 32].map(|tile| Side { tile, threads: 1 });
            return Some(ProductTiles { rows, columns, depth: 32 }).filter(fits);
        }
        let sides = [(128, 16), (64, 16), (64, 8), (32, 8), (16, 8)].map(|(tile, threads)| Side { tile, threads });
        let shapes = sides.into_iter().flat_map(|rows| sides.map(|columns| ProductTiles { rows, columns, depth: 16 }));
        let sums =
            |tiles: &ProductTiles| tiles.rows.tile / tiles.rows.threads * tiles.columns.tile / tiles.columns.threads;
        let constants = TiledProduct::defaults(&self.gpu);
        let time = |tiles: ProductTiles| {
            let operand = |size: usize, Side { tile, threads }: Side| {
                let [size, block, threads] = [size, tile, threads].map(|figure| figure as u64);
                OperandTiling { size, block, threads, vector: (block / threads).min(4), copy_threads: Some(threads) }
            };
            let (a, b) =
                (operand(columns, tiles.columns), operand(rows.next_multiple_of(tiles.rows.tile) * batch, tiles.rows));
            let tiling = ProductTiling { a, b, k: depth as u64, block_k: tiles.depth as u64 };
            Some((tiles, TiledProduct::predict(&tiling, &self.gpu, &constants).ok()?.time.0))
        };
        quickest(
            shapes.filter(|tiles| fits(tiles) && sums(tiles) * dtype.size().div_ceil(4) <= MOST_SUMS).filter_map(time),
        )
    }

    /// Cuts folds into segments only as far as that is needed to fill the device, or to keep sums accurate.
    pub fn cut(&self, results: usize, length: usize, is_along: bool, element_bytes: usize, is_serial: bool) -> Cut {
        let threads = self.threads(element_bytes);
        if is_serial {
            return Cut { results, length, threads, lanes: 1, run: length.max(1), is_along };
        }
        let groups = self.gpu.sm_count as usize
            * if self.is_serial { 1 } else { self.resident_groups(threads, element_bytes).max(1) };
        let side_by_side = match is_along {
            true => 1,
            false if results >= groups * threads => threads,
            false => results.next_power_of_two().min(self.gpu.warp_size as usize).next_power_of_two().min(threads),
        };
        let lanes =
            length.div_ceil(if is_along { 4 } else { SHORTEST_RUN }).next_power_of_two().min(threads / side_by_side);
        let segments = groups.div_ceil(results.div_ceil(threads / lanes).max(1));
        let shortest = if self.is_serial { LONGEST_RUN } else { SHORTEST_RUN };
        Cut {
            results,
            length,
            threads,
            lanes,
            run: length.div_ceil(lanes * segments).clamp(shortest, LONGEST_RUN),
            is_along,
        }
    }

    /// A scanning thread takes neighbouring elements, so along a row it takes no more than a sector or two.
    pub fn scan_cut(
        &self,
        results: usize,
        length: usize,
        is_along: bool,
        element_bytes: usize,
        is_serial: bool,
    ) -> Cut {
        let cut = self.cut(results, length, is_along, element_bytes, is_serial);
        if is_along && cut.lanes > 1 { Cut { run: cut.run.min(SHORTEST_RUN), ..cut } } else { cut }
    }
}

fn quickest<T>(timed: impl Iterator<Item = (T, f64)>) -> Option<T> {
    timed.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(best, _)| best)
}
