//! Random products, with random strides and tiles, on the register-tiled kernels.

use std::ops::{Add, Mul};

use fastrand::Rng;
use fusewise_ir::Layout;
use fusewise_ir::product::{Axis, Geometry, LEFT, OUT, RIGHT, Tiles, Tiling};
use fusewise_matrix::Tiled;
use fusewise_ops::{DType, Element, Isa};
use num_complex::Complex;

use crate::multiply;

struct Chance(Rng);

impl Chance {
    fn below(&mut self, count: usize) -> usize {
        self.0.usize(..count)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// The result's axes and then the summed ones. Operands may be permuted, reversed, gapped or overlapping windows.
    fn axes(&mut self) -> Vec<Axis> {
        let mut some = |steps: [isize; 3], counts: &[usize], lengths: &[usize]| -> Vec<Axis> {
            (0..self.pick(counts)).map(|_| Axis { length: self.pick(lengths), steps }).collect()
        };
        let sides = [1, 2, 3, 5, 7, 8, 16, 19, 33, 70];
        let mut axes = [
            some([1, 1, 1], &[0, 0, 1], &[2, 3]),
            some([1, 0, 1], &[1, 1, 2, 3], &sides),
            some([0, 1, 1], &[0, 1, 1, 2], &sides),
        ]
        .concat();
        let summed = some([1, 1, 0], &[1, 1, 2, 3], &[1, 3, 3, 5, 12, 64, 301, 4500]);
        self.0.shuffle(&mut axes);
        axes.extend(summed);
        for operand in [LEFT, RIGHT, OUT] {
            let mut order: Vec<_> = (0..axes.len()).filter(|&axis| axes[axis].steps[operand] != 0).collect();
            if operand != OUT && self.below(2) == 0 {
                self.0.shuffle(&mut order);
            }
            let mut step = 1;
            for &axis in order.iter().rev() {
                let (factor, overlaps) = if operand == OUT {
                    (1, false)
                } else {
                    (self.pick(&[1, 1, 1, 1, 1, 1, 2, -1]), self.below(8) == 0)
                };
                axes[axis].steps[operand] = step * factor;
                step *= factor.abs() * if overlaps { 1 } else { axes[axis].length as isize };
            }
        }
        axes
    }

    fn tiling(&mut self, dtype: DType) -> (Vec<Axis>, Tiling) {
        loop {
            let axes = self.axes();
            let is_quick = axes.iter().map(|axis| axis.length as f64).product::<f64>() < 3e5;
            if let Some(geometry) = is_quick.then(|| Geometry::new(dtype, &axes)).flatten() {
                return (axes, Tiling { tiles: self.tiles(&geometry), geometry });
            }
        }
    }

    fn tiles(&mut self, geometry: &Geometry) -> Tiles {
        Tiles::drawn(geometry, |count| self.below(count))
    }
}

/// An operand's positions over all the axes, in memory that holds it and nothing before or after it.
fn layout(axes: &[Axis], operand: usize) -> (Layout, usize) {
    let (shape, strides) = axes.iter().map(|axis| (axis.length, axis.steps[operand])).unzip();
    let layout = Layout { offset: 0, shape, strides };
    let (least, greatest) = layout.bounds();
    (Layout { offset: -least, ..layout }, (greatest - least + 1) as usize)
}

struct Operands<T> {
    layouts: [Layout; 3],
    elements: [Vec<T>; 2],
    size: usize,
}

impl<T: Element> Operands<T> {
    fn new(axes: &[Axis], mut element: impl FnMut() -> T) -> Operands<T> {
        let [left, right, out] = [LEFT, RIGHT, OUT].map(|operand| layout(axes, operand));
        let elements = [left.1, right.1].map(|size| (0..size).map(|_| element()).collect());
        Operands { layouts: [left.0, right.0, out.0], elements, size: out.1 }
    }

    fn times(&self, product: &Tiled<'_>, junk: T) -> Vec<T> {
        let starts = [LEFT, RIGHT].map(|side| self.elements[side].as_ptr().wrapping_offset(self.layouts[side].offset));
        // SAFETY: the operands were made for the product's axes.
        unsafe { multiply(product, starts, self.size, junk) }
    }
}

fn check<T: Element + PartialEq + Add<Output = T> + Mul<Output = T>>(value: fn(i16, i16) -> T) {
    for seed in 0..150 {
        let mut chance = Chance(Rng::with_seed(seed));
        let (axes, tiling) = chance.tiling(T::DTYPE);
        let operands = Operands::new(&axes, || value(chance.below(7) as i16 - 3, chance.below(5) as i16 - 2));
        let ([left, right, out], [a, b]) = (&operands.layouts, &operands.elements);
        let mut expected = vec![value(0, 0); operands.size];
        for ((left, right), out) in left.positions().zip(right.positions()).zip(out.positions()) {
            expected[out as usize] = expected[out as usize] + a[left as usize] * b[right as usize];
        }
        let products = Isa::available().into_iter().map(|isa| Tiled::new(&tiling, isa));
        for (number, product) in products.chain([Tiled::emulated(&tiling)]).enumerate() {
            assert!(operands.times(&product, value(9, 9)) == expected, "kernels {number} on {axes:?}, {tiling:?}");
        }
    }
}

#[test]
fn real_products_are_exact_on_whole_numbers() {
    check(|a, _| f32::from(a));
    check(|a, _| f64::from(a));
}

#[test]
fn complex_products_are_exact_on_whole_numbers() {
    check(|a, b| Complex::new(f32::from(a), f32::from(b)));
    check(|a, b| Complex::new(f64::from(a), f64::from(b)));
}

fn check_tiles_change_nothing<T: Element + PartialEq>(value: fn(f32, f32) -> T) {
    for seed in 0..200 {
        let mut chance = Chance(Rng::with_seed(seed));
        let (axes, tiling) = chance.tiling(T::DTYPE);
        let other = Tiling { tiles: chance.tiles(&tiling.geometry), geometry: tiling.geometry.clone() };
        let mut fraction = || chance.below(1 << 24) as f32 / 7e6 - 1.0;
        let operands = Operands::new(&axes, || value(fraction(), fraction()));
        let [first, second] =
            [&tiling, &other].map(|tiling| operands.times(&Tiled::new(tiling, Isa::best()), value(f32::NAN, 0.0)));
        assert!(first == second, "{axes:?}, {tiling:?} and {:?}", other.tiles);
    }
}

#[test]
fn tiles_change_no_bit() {
    check_tiles_change_nothing(|a, _| a);
    check_tiles_change_nothing(Complex::new);
}

#[test]
fn the_regions_of_all_tiles_cover_the_result_once() {
    for seed in 0..300 {
        let (axes, tiling) = Chance(Rng::with_seed(seed)).tiling(DType::Float32);
        let shape: Vec<_> = axes.iter().filter(|axis| axis.steps[OUT] != 0).map(|axis| axis.length).collect();
        let (geometry, mut visits) = (&tiling.geometry, vec![0; tiling.geometry.size()]);
        for tile in (0..tiling.tasks()).map(|task| tiling.tile(task)) {
            let regions = tiling.regions(&tile, &shape);
            let covered: Vec<_> = regions
                .iter()
                .flat_map(|r| Layout::dense(&shape).restricted(r).positions().collect::<Vec<_>>())
                .collect();
            let corner = geometry.batch.offsets(tile.batch.start)[OUT]
                + geometry.height.offsets(tile.height.end - 1)[OUT]
                + geometry.width.offsets(tile.width.start)[OUT]
                + geometry.output_channels.offsets(tile.output_channels.end - 1)[OUT];
            assert!(covered.contains(&corner), "{axes:?}, {tile:?}");
            covered.into_iter().for_each(|position| visits[position as usize] += 1);
        }
        assert!(visits.iter().all(|&count| count == geometry.parts), "{axes:?}, {tiling:?}");
    }
}
