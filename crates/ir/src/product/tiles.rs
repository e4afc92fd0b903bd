//! How a product is cut for the registers, the caches and the threads. No choice here changes a bit of its result.

use std::fmt;
use std::ops::Range;

use super::{Geometry, Span};
use crate::{Region, Shape};

/// Which side of a product lies along the lanes of a vector. Elements of the other are broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lanes {
    /// Vectors of weights times one pixel.
    Channels,
    /// Vectors of pixels times one weight.
    Pixels,
}

/// A core's vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// The width of one.
    pub bytes: usize,
    /// How many there are.
    pub count: usize,
}

impl Registers {
    /// The most rows in a register tile. Each takes a general register for its address.
    pub const MOST_ROWS: usize = 6;
    /// The most vectors across a register tile.
    pub const MOST_VECTORS: usize = 4;

    /// The rows of a tile this many vectors wide, which leave room for those vectors and two broadcast elements.
    /// One would do, but a compiler that has no register to spare may keep a sum in memory, at twice the time.
    pub const fn rows(&self, vectors: usize) -> usize {
        let rows = self.count.saturating_sub(vectors + 2) / vectors;
        if rows < Registers::MOST_ROWS { rows } else { Registers::MOST_ROWS }
    }
}

/// The choices for running a product. A length past that of its side takes the side whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiles {
    /// The members of the batch in one task.
    pub batch: usize,
    /// The rows of pixels in one task.
    pub height: usize,
    /// The pixels of a row in one task.
    pub width: usize,
    /// The input channels that a task takes at a time. They are rounded up to whole chains.
    pub input_channels: usize,
    /// The output channels in one task.
    pub output_channels: usize,
    /// What the vectors run along, where [`Geometry::lanes`] leaves a choice.
    pub lanes: Lanes,
    /// The vectors across a register tile, from 1 to [`Registers::MOST_VECTORS`].
    pub vectors: usize,
    /// Whether the operand that is loaded as vectors is first copied side by side, even where it need not be.
    pub packs_vectors: bool,
    /// Whether the operand that is broadcast is first copied side by side.
    pub packs_broadcasts: bool,
}

impl Tiles {
    /// Any legal tiles, for tests. `below` draws a number under the one that it is given.
    pub fn drawn(geometry: &Geometry, mut below: impl FnMut(usize) -> usize) -> Tiles {
        const LONGEST: usize = 300;
        let mut up_to = |length: usize| 1 + below((length + length / 2).min(LONGEST));
        Tiles {
            batch: up_to(geometry.batch.length()),
            height: up_to(geometry.height.length()),
            width: up_to(geometry.width.length()),
            input_channels: up_to(geometry.input_channels()),
            output_channels: up_to(geometry.output_channels.length()),
            lanes: [Lanes::Channels, Lanes::Pixels][below(2)],
            vectors: 1 + below(Registers::MOST_VECTORS),
            packs_vectors: below(2) == 1,
            packs_broadcasts: below(2) == 1,
        }
    }
}

/// One task: a part of the result, and the terms that it sums there. Each range counts along a [`Span`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are those of a geometry")]
pub struct Tile {
    pub part: usize,
    pub batch: Range<usize>,
    pub height: Range<usize>,
    pub width: Range<usize>,
    pub output_channels: Range<usize>,
    pub depth: Range<usize>,
}

/// A product with its tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// What is computed.
    pub geometry: Geometry,
    /// How it is cut. No length is zero.
    pub tiles: Tiles,
}

impl Tiles {
    /// Says what is wrong with tiles that no kernel could run.
    pub fn check(&self) -> Result<(), &'static str> {
        if [self.batch, self.height, self.width, self.input_channels, self.output_channels].contains(&0) {
            Err("a tile is empty")
        } else if !(1..=Registers::MOST_VECTORS).contains(&self.vectors) {
            Err("a register tile is from 1 to 4 vectors wide")
        } else {
            Ok(())
        }
    }

    /// Whether one block of vectors holds all of a task's terms, so that the next task can use the same packed copy.
    pub fn keeps_vectors(&self, geometry: &Geometry) -> bool {
        self.input_channels >= geometry.input_channels() && self.batch.min(geometry.batch.length()) == 1
    }

    /// The terms that a task takes at a time.
    pub fn terms(&self, geometry: &Geometry) -> usize {
        if self.input_channels >= geometry.input_channels() {
            return geometry.depth.length();
        }
        (self.input_channels * geometry.taps).next_multiple_of(geometry.chain).min(geometry.depth.length())
    }
}

impl Tiling {
    /// The batch, the height, the width and the output channels, each with the length of a tile along it.
    fn sides(&self) -> [(&Span, usize); 4] {
        let Tiling { geometry, tiles } = self;
        [
            (&geometry.batch, tiles.batch),
            (&geometry.height, tiles.height),
            (&geometry.width, tiles.width),
            (&geometry.output_channels, tiles.output_channels),
        ]
    }

    /// The number of tasks. They may run in any order, and at the same time.
    pub fn tasks(&self) -> usize {
        self.sides().iter().fold(self.geometry.parts, |tasks, (span, tile)| tasks * span.length().div_ceil(*tile))
    }

    /// What a task covers. Neighbouring tasks load the same vectors if those can be kept, and otherwise the same rows.
    pub fn tile(&self, task: usize) -> Tile {
        let (sides, mut rest) = (self.sides(), task);
        let mut ranges = [0..0, 0..0, 0..0, 0..0];
        let pixels_first = (self.tiles.lanes == Lanes::Channels) == self.tiles.keeps_vectors(&self.geometry);
        for side in if pixels_first { [2, 1, 3, 0] } else { [3, 2, 1, 0] } {
            let (length, tile) = (sides[side].0.length(), sides[side].1);
            ranges[side] = 0..length;
            if tile < length {
                let (pieces, piece) = (length.div_ceil(tile), rest % length.div_ceil(tile));
                (ranges[side], rest) = (piece * tile..length.min((piece + 1) * tile), rest / pieces);
            }
        }
        let (&Geometry { chain, parts, .. }, terms) = (&self.geometry, self.geometry.depth.length());
        let edge = |part: usize| (terms.div_ceil(chain) * part / parts * chain).min(terms);
        let ([batch, height, width, output_channels], depth) =
            (ranges, if parts == 1 { 0..terms } else { edge(rest)..edge(rest + 1) });
        Tile { part: rest, batch, height, width, output_channels, depth }
    }

    /// The few boxes of the result that make up a tile. `shape` is that of the axes which the geometry was made from.
    pub fn regions(&self, tile: &Tile, shape: &[usize]) -> Vec<Region> {
        let mut regions = vec![Region::whole(shape)];
        let ranges = [&tile.batch, &tile.height, &tile.width, &tile.output_channels];
        for ((span, _), range) in self.sides().into_iter().zip(ranges).filter(|(side, r)| r.len() < side.0.length()) {
            let (lengths, coarse): (Shape, _) =
                (span.members().map(|axis| shape[axis]).collect(), std::mem::take(&mut regions));
            Region::cover(&lengths, range.clone(), |part| {
                for mut region in coarse.iter().cloned() {
                    for (own, axis) in span.members().enumerate() {
                        (region.start[axis], region.shape[axis]) = (part.start[own], part.shape[own]);
                    }
                    regions.push(region);
                }
            });
        }
        regions
    }
}

impl fmt::Display for Tiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tiles { height, width, input_channels, output_channels, .. } = self;
        write!(f, "{height} x {width} pixels, {input_channels} channels in and {output_channels} out")
    }
}
