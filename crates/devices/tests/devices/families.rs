//! Seeded kernels of every kind. Those that add floats use small whole numbers, so every order gives the same bits.

use fusewise_ir::product::Product;
use fusewise_ir::{Access, FoldShape, Kernel, Layout, NodeId, Output, Piece, Region, Sink, Source, View};
use fusewise_ops::{Body, Builder, Complex, DType, Function, Instruction, Primitive, Reduction, Scalar, Value};

use crate::bodies::{Draft, random_body};
use crate::case::{Case, Memory};
use crate::random::Random;

/// Fills in a kernel. The number picks the dtype and the variant in turn, so that a short run meets most of them.
pub type Family = fn(&mut Maker, usize);

pub const FAMILIES: [(&str, Family); 8] = [
    ("maps", map),
    ("functions", functions),
    ("stencils", stencil),
    ("gathers", gather),
    ("folds", fold),
    ("scans", scan),
    ("scatters", scatter),
    ("products", product),
];

const REDUCTIONS: [Reduction; 4] = [Reduction::Sum, Reduction::Max, Reduction::Product, Reduction::Min];

pub fn make(family: Family, seed: u64) -> Case {
    let kernel =
        Kernel { domain: [].as_slice().into(), pieces: Vec::new(), outputs: Vec::new(), fold: None, product: None };
    let mut maker =
        Maker { random: Random::new(seed), case: Case { kernel, nodes: Vec::new(), in_place: None, tolerance: 0.0 } };
    family(&mut maker, seed as usize);
    maker.case
}

pub struct Maker {
    random: Random,
    pub case: Case,
}

/// Each of the thirteen in turn, `float32` first.
fn dtype(number: usize) -> DType {
    DType::all().cycle().skip_while(|&dtype| dtype != DType::Float32).nth(number % DType::all().count()).unwrap()
}

/// The body that passes on its inputs.
pub fn copying(dtypes: &[DType]) -> Body {
    let mut builder = Builder::default();
    let values: Vec<_> = dtypes.iter().flat_map(|&dtype| builder.input(dtype).parts()).collect();
    builder.finish(&values)
}

impl Maker {
    pub fn node(&mut self, memory: Memory) -> NodeId {
        self.case.nodes.push(memory);
        NodeId(self.case.nodes.len() as u32 - 1)
    }

    /// Whole numbers from -2 to 2. With `units`, none is zero and no product of them grows.
    pub fn small(&mut self, dtype: DType, length: usize, units: bool) -> NodeId {
        let mut value = |_| {
            let [re, im] =
                [(); 2].map(|()| if units { self.random.pick(&[-1, 1]) } else { self.random.below(5) as i64 - 2 });
            if dtype.is_complex() {
                Scalar::new(Complex::new(re as f64, if units { 0.0 } else { im as f64 }))
            } else {
                Scalar::new(re)
            }
        };
        let memory = Memory::of(dtype, (0..length).map(&mut value));
        self.node(memory)
    }

    /// Anything, with one edge case in `odds`.
    fn wild(&mut self, dtype: DType, length: usize, odds: usize) -> NodeId {
        let (mut memory, part) = (Memory::zeros(dtype, length), dtype.component());
        for bytes in memory.bytes_mut().chunks_mut(part.size()) {
            bytes.copy_from_slice(&self.random.element(part, odds).to_le_bytes()[..part.size()]);
        }
        self.node(memory)
    }

    /// A layout that may be padded, spaced, reversed, transposed or, for a read, broadcast. Gives its memory's length.
    fn layout(&mut self, shape: &[usize], is_read: bool) -> (Layout, usize) {
        let (mut layout, mut order): (_, Vec<_>) = (Layout::dense(shape), (0..shape.len()).collect());
        let mut pitch = self.random.pick(&[1, 1, 1, 2]);
        if self.random.one_in(4) {
            order.reverse();
        }
        for &axis in order.iter().rev() {
            layout.strides[axis] = if is_read && self.random.one_in(6) { 0 } else { pitch as isize };
            pitch *= shape[axis] + self.random.pick(&[0, 0, 0, 3]);
            if self.random.one_in(8) {
                layout.flip(axis);
            }
        }
        layout.offset += self.random.pick(&[0, 5]);
        let length = layout.bounds().1 as usize + 1;
        (layout, length)
    }

    fn read(&mut self, dtype: DType, shape: &[usize], fill: impl FnOnce(&mut Maker, usize) -> NodeId) -> Access {
        let (layout, length) = self.layout(shape, true);
        Access { source: Source::Buffer(fill(self, length)), dtype, layout }
    }

    fn scalar(&mut self, dtype: DType, shape: &[usize]) -> Access {
        Access { source: Source::Scalar(self.small(dtype, 1, false)), dtype, layout: Layout::uniform(shape) }
    }

    pub fn output(&mut self, dtype: DType, length: usize, sink: Sink) -> usize {
        let node = self.small(dtype, length, false);
        self.case.kernel.outputs.push(Output { node, dtype, sink });
        self.case.kernel.outputs.len() - 1
    }

    fn store(&mut self, dtype: DType) -> usize {
        let (layout, length) = self.layout(&self.case.kernel.domain.clone(), false);
        self.output(dtype, length, Sink::Store(layout))
    }

    /// Sets the domain, and gives from one to four boxes that fill it.
    fn domain(&mut self, shapes: &[&[usize]]) -> Vec<Region> {
        self.case.kernel.domain = self.random.pick(shapes).into();
        let mut regions = vec![Region::whole(&self.case.kernel.domain)];
        for _ in 0..self.random.pick(&[0, 0, 1, 3]) {
            let last = regions.pop().unwrap();
            let axis = self.random.below(last.shape.len().max(1));
            match last.shape.get(axis).filter(|&&length| length > 1) {
                Some(length) => {
                    regions.extend(<[Region; 2]>::from(last.split(axis, 1 + self.random.below(length - 1))))
                }
                None => regions.push(last),
            }
        }
        regions
    }

    pub fn piece(&mut self, region: Region, inputs: Vec<Access>, body: Body, outputs: Vec<usize>) {
        self.case.kernel.pieces.push(Piece { region, inputs, body, outputs });
    }

    /// A domain with some axes folded, whose pieces copy to each of these outputs.
    fn folded(&mut self, outputs: impl FnOnce(&mut Maker, FoldShape) -> Vec<(usize, Reduction)>) {
        let regions =
            self.domain(&[&[7], &[9001], &[3, 2500], &[2500, 3], &[70, 90], &[5, 40, 33], &[4, 1, 6, 9], &[1]]);
        let domain = self.case.kernel.domain.clone();
        let first = self.random.below(domain.len());
        let shape = FoldShape::new(&domain, &(first..first + 1 + self.random.below(domain.len() - first)));
        self.case.kernel.fold = Some(shape);
        let outputs = outputs(self, shape);
        let dtypes: Vec<_> = outputs.iter().map(|&(output, _)| self.case.kernel.outputs[output].dtype).collect();
        for region in regions.into_iter().filter(|_| !outputs.is_empty()) {
            let read = |(&dtype, &(_, reduction)): (&DType, &(usize, Reduction))| {
                self.read(dtype, &region.shape, |maker, length| maker.terms(dtype, length, reduction))
            };
            let inputs = dtypes.iter().zip(&outputs).map(read).collect();
            self.piece(region, inputs, copying(&dtypes), outputs.iter().map(|output| output.0).collect());
        }
    }

    /// Elements whose fold has one right answer.
    fn terms(&mut self, dtype: DType, length: usize, reduction: Reduction) -> NodeId {
        match reduction {
            Reduction::Min | Reduction::Max if dtype != DType::Bool => self.wild(dtype, length, 300),
            _ => self.small(dtype, length, reduction == Reduction::Product),
        }
    }
}

const SHAPES: &[&[usize]] =
    &[&[], &[1], &[1500], &[2100], &[37, 70], &[300, 3], &[2, 1100], &[5, 6, 19], &[3, 2, 4, 5]];

fn map(maker: &mut Maker, _: usize) {
    for region in maker.domain(SHAPES) {
        let (body, shape) = (random_body(&mut maker.random).0, &region.shape);
        // Rare arguments go to the device's maths library, whose last bits a random body would magnify.
        let calls = body.instructions.iter().any(|step| step.0.is_float() && matches!(step.1, Instruction::Call(..)));
        let input = |&dtype: &DType| match maker.random.below(5) {
            0 => maker.scalar(dtype, shape),
            1 if dtype == DType::Int64 => {
                let strides: Vec<_> = shape.iter().map(|_| maker.random.pick(&[0, 1, -7, 1 << 33])).collect();
                Access { source: Source::Counter, dtype, layout: Layout::new(-3, shape, &strides) }
            }
            _ => {
                maker.read(dtype, shape, |maker, length| maker.wild(dtype, length, if calls { usize::MAX } else { 8 }))
            }
        };
        let inputs = body.inputs.iter().map(input).collect();
        let outputs = body.outputs.iter().map(|&register| maker.store(body.dtype(register))).collect();
        maker.piece(region, inputs, body, outputs);
    }
}

/// A quarter of the functions, on ordinary arguments bit for bit, or on edge cases to four units in the last place.
fn functions(maker: &mut Maker, number: usize) {
    let (dtype, epsilon) = [(DType::Float32, f32::EPSILON.into()), (DType::Float64, f64::EPSILON)][number % 2];
    let has_edges = number % 16 < 8;
    maker.case.tolerance = if has_edges { 4.0 * epsilon } else { 0.0 };
    maker.case.kernel.domain.push(400);
    let mut draft = Draft::default();
    let [a, b] = [(); 2].map(|()| draft.builder.input(dtype).parts().next().unwrap());
    let values: Vec<_> =
        Function::all().skip(number / 2 % 4).step_by(4).map(|function| draft.call(function, a, b)).collect();
    let inputs = [(); 2].map(|()| {
        let node = maker.wild(dtype, 400, if has_edges { 2 } else { usize::MAX });
        Access { source: Source::Buffer(node), dtype, layout: Layout::dense(&[400]) }
    });
    let outputs = values.iter().map(|_| maker.store(dtype)).collect();
    maker.piece(Region::whole(&[400]), inputs.into(), draft.builder.finish(&values), outputs);
}

/// A window or a cross of weighted taps over a padded frame. A second array is updated in place.
fn stencil(maker: &mut Maker, number: usize) {
    let (stored, dtype) =
        [(DType::Int16, DType::Float32), (DType::Float64, DType::Float64), (DType::UInt8, DType::Int32)][number % 3];
    let shape: &[usize] = [&[21, 70][..], &[3, 19, 37], &[700], &[5, 4]][number % 4];
    let side = if number % 12 == 4 { 11 } else { maker.random.pick(&[3, 5, 9]) };
    let padded: Vec<_> = shape.iter().map(|length| length + side - 1).collect();
    let (frame, length) = maker.layout(&padded, false);
    let (node, is_cross) = (maker.wild(stored, length, 500), shape.len() > 2 || number % 5 == 3);
    let mut builder = Builder::default();
    let dense = Layout::dense(shape);
    let (old, mut sum) = (maker.small(dtype, dense.size(), false), builder.input(dtype).parts().next().unwrap());
    let mut inputs = vec![Access { source: Source::Buffer(old), dtype, layout: dense.clone() }];
    for tap in 0..side.pow(shape.len() as u32) {
        let start = (0..shape.len() as u32).rev().map(|axis| tap / side.pow(axis) % side).collect();
        let window = Region { start, shape: shape.into() };
        if is_cross && window.start.iter().filter(|&&index| index != side / 2).count() > 1 {
            continue;
        }
        inputs.extend([
            Access { source: Source::Buffer(node), dtype: stored, layout: frame.restricted(&window) },
            maker.scalar(dtype, shape),
        ]);
        let (pixel, weight) = (builder.input(stored), builder.input(dtype));
        let factors: Vec<_> = builder.cast(pixel, dtype).parts().chain(weight.parts()).collect();
        let term = builder.apply(Primitive::Multiply, &factors);
        sum = builder.apply(Primitive::Add, &[sum, term]);
    }
    maker.case.kernel.domain = shape.into();
    let output = maker.output(dtype, dense.size(), Sink::Store(dense));
    maker.case.in_place = Some((maker.case.kernel.outputs[output].node, old));
    maker.piece(Region::whole(shape), inputs, builder.finish(&[sum]), vec![output]);
}

fn positions(maker: &mut Maker, shape: &[usize], bound: usize) -> Access {
    maker.read(DType::Int64, shape, |maker, length| {
        let memory = Memory::of(DType::Int64, (0..length).map(|_| Scalar::new(maker.random.below(bound) as i64)));
        maker.node(memory)
    })
}

fn gather(maker: &mut Maker, number: usize) {
    let (regions, dtype) = (maker.domain(SHAPES), dtype(3 * number));
    let (table, output) = (maker.wild(dtype, 97, 8), maker.store(dtype));
    for region in regions {
        let mut builder = Builder::default();
        let [address, position]: [Value; 2] = [(); 2].map(|()| builder.input(DType::Int64));
        let value: Vec<_> = builder.fetch(dtype, address, position).parts().collect();
        let table = Access {
            source: Source::Table(table, 97 * dtype.size()),
            dtype: DType::Int64,
            layout: Layout::uniform(&region.shape),
        };
        let inputs = vec![table, positions(maker, &region.shape, 97)];
        maker.piece(region, inputs, builder.finish(&value), vec![output]);
    }
}

fn fold(maker: &mut Maker, number: usize) {
    maker.folded(|maker, FoldShape { outer, inner, folded }| {
        let mut outputs = Vec::new();
        for more in 0..=maker.random.below(3) {
            let (dtype, reduction) = (dtype(number + 5 * more), REDUCTIONS[(number + 3 * more) % 4]);
            if maker.random.one_in(4) && !reduction.is_serial(dtype) {
                let stored = maker.terms(dtype, 3 + outer * folded * inner, reduction);
                maker.output(dtype, outer * inner, Sink::FoldStored(reduction, stored, 3));
            } else {
                outputs.push((maker.output(dtype, outer * inner, Sink::Fold(reduction)), reduction));
            }
        }
        outputs.extend(maker.random.one_in(3).then(|| (maker.store(DType::Int16), Reduction::Sum)));
        outputs
    });
}

fn scan(maker: &mut Maker, number: usize) {
    let (dtype, reduction) = (dtype(number), REDUCTIONS[number % 4]);
    maker.folded(|maker, shape| {
        let running = maker.output(dtype, maker.case.kernel.size(), Sink::Scan(reduction));
        let total = maker
            .random
            .one_in(4)
            .then(|| maker.output(DType::Int64, shape.outer * shape.inner, Sink::Fold(Reduction::Sum)));
        [(running, reduction)].into_iter().chain(total.map(|total| (total, Reduction::Sum))).collect()
    });
}

/// Most positions come many times.
fn scatter(maker: &mut Maker, number: usize) {
    let (regions, dtype, bound) = (maker.domain(SHAPES), dtype(number), maker.random.pick(&[1, 7, 900]));
    let reduction = number.checked_sub(1).and_then(|number| REDUCTIONS.get(number % 5).copied());
    let outputs =
        vec![maker.output(dtype, bound, Sink::Scatter(reduction, 1)), maker.output(DType::Int64, 0, Sink::Positions)];
    let target = maker.terms(dtype, bound, reduction.unwrap_or(Reduction::Sum));
    maker.case.kernel.outputs[0].node = target;
    for region in regions {
        let values = maker.read(dtype, &region.shape, |maker, length| {
            maker.terms(dtype, length, reduction.unwrap_or(Reduction::Max))
        });
        let inputs = vec![values, positions(maker, &region.shape, bound)];
        maker.piece(region, inputs, copying(&[dtype, DType::Int64]), outputs.clone());
    }
}

/// The shape of the result and then of the sum, the result's rank, and the strides of both operands.
type Contraction = (&'static [usize], usize, [&'static [isize]; 2]);

const PRODUCTS: [Contraction; 10] = [
    // A layer with its channels last, and one with them first.
    (&[2, 5, 7, 9, 3, 3, 4], 4, [&[252, 36, 4, 0, 36, 4, 1], &[0, 0, 0, 1, 108, 36, 9]]),
    (&[10, 6, 6, 3, 2, 2], 3, [&[12, 0, 0, 4, 2, 1], &[0, 14, 2, 98, 14, 1]]),
    // A filter of one channel.
    (&[12, 40, 3, 5], 2, [&[44, 1, 44, 1], &[0, 0, 5, 1]]),
    // Matrices: plain, both transposed, and a batch of them.
    (&[70, 37, 19], 2, [&[19, 0, 1], &[0, 1, 37]]),
    (&[9, 133, 35], 2, [&[1, 0, 9], &[0, 35, 1]]),
    (&[3, 17, 8, 5], 3, [&[85, 5, 0, 1], &[40, 0, 1, 8]]),
    // A matrix and a vector, each way round, two vectors, and a sum of no terms.
    (&[50, 60], 1, [&[60, 1], &[0, 1]]),
    (&[50, 60], 1, [&[0, 1], &[1, 50]]),
    (&[5000], 0, [&[1], &[2]]),
    (&[9, 9, 0], 2, [&[1, 0, 9], &[0, 1, 9]]),
];

fn product(maker: &mut Maker, number: usize) {
    let (dtype, (shape, rank, strides)) = (dtype(number), PRODUCTS[number % PRODUCTS.len()]);
    let operands = strides.map(|strides| {
        let layout = Layout::new(2, shape, strides);
        let length = if layout.size() == 0 { 2 } else { layout.bounds().1 as usize + 1 };
        View { node: maker.small(dtype, length, false), layout }
    });
    let (regions, dense) = (maker.domain(&[&shape[..rank]]), Layout::dense(&shape[..rank]));
    let (node, conjugate) = (maker.small(dtype, dense.size(), false), dtype.is_complex() && maker.random.one_in(2));
    maker.case.kernel.product = Some(Box::new(Product { node, dtype, operands, rank, conjugate, tiling: None }));
    if number % 3 == 2 {
        return;
    }
    let outputs = vec![maker.store(dtype), maker.store(DType::Int32)];
    for region in regions {
        let sums = Access { source: Source::Buffer(node), dtype, layout: dense.restricted(&region) };
        let inputs =
            vec![sums, maker.read(DType::Int32, &region.shape, |maker, length| maker.wild(DType::Int32, length, 8))];
        maker.piece(region, inputs, copying(&[dtype, DType::Int32]), outputs.clone());
    }
}
