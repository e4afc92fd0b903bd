//! The folds: their values, their accuracy, and the orders that they promise.

use fusewise_ops::{Complex, DType, Fold, Isa, Op, Reduction, Scalar};

use crate::evaluate::{Block, apply};
use crate::samples::{Generator, assert_same, list};

const REDUCTIONS: [(Reduction, Op); 4] = [
    (Reduction::Sum, Op::Add),
    (Reduction::Product, Op::Multiply),
    (Reduction::Min, Op::Minimum),
    (Reduction::Max, Op::Maximum),
];

fn every_fold() -> impl Iterator<Item = (Reduction, Op, DType)> {
    REDUCTIONS.into_iter().flat_map(|(reduction, op)| DType::all().map(move |dtype| (reduction, op, dtype)))
}

fn rows(fold: Fold, values: &[Scalar], length: usize) -> Vec<Scalar> {
    let count = values.len() / length;
    let mut out = Block::zeros(values[0].dtype(), count);
    // SAFETY: the counts follow from the blocks' lengths.
    unsafe { (fold.rows)(out.target(), Block::of(values).source(), count, length) };
    out.values()
}

fn columns(fold: Fold, values: &[Scalar], rows: usize, width: usize) -> Vec<Scalar> {
    let blocks = values.len() / (rows * width);
    let mut out = Block::zeros(values[0].dtype(), blocks * width);
    // SAFETY: the counts follow from the blocks' lengths.
    unsafe { (fold.columns)(out.target(), Block::of(values).source(), blocks, rows, width, width) };
    out.values()
}

/// Combines segments in the tree that splits at the largest power of two below their number.
fn tree(fold: Fold, segments: &[Vec<Scalar>]) -> Vec<Scalar> {
    if let [only] = segments {
        return only.clone();
    }
    let (earlier, later) = segments.split_at(segments.len().next_power_of_two() / 2);
    let mut result = Block::of(&tree(fold, earlier));
    // SAFETY: all segments have the same length.
    unsafe { (fold.combine)(result.target(), Block::of(&tree(fold, later)).source(), segments[0].len()) };
    result.values()
}

fn ordinary(dtype: DType, count: usize) -> Vec<Scalar> {
    let mut generator = Generator::new(count as u64);
    (0..count).map(|_| generator.ordinary(dtype)).collect()
}

fn wide(value: Scalar) -> Complex<f64> {
    value.cast(DType::Complex128).get().unwrap()
}

fn tree_folds() -> impl Iterator<Item = (Reduction, Op, DType)> {
    every_fold().filter(|&(reduction, _, dtype)| !reduction.is_serial(dtype))
}

#[test]
fn a_product_of_floats_is_taken_in_order() {
    let (fold, swings) = (Reduction::Product.fold(DType::Float32, Isa::best()), [2f32.powi(100), 2f32.powi(-100)]);
    let values: Vec<_> = (0..1200).map(|position| Scalar::new(swings[position / 3 % 2])).collect();
    assert_eq!(columns(fold, &values, 400, 3), [Scalar::new(1f32); 3]);
    let values: Vec<_> = values.into_iter().step_by(3).collect();
    assert_eq!(rows(fold, &values, 200), [Scalar::new(1f32); 2]);
}

#[test]
fn rows_hold_every_element_once_on_every_isa() {
    for (reduction, op, dtype) in every_fold() {
        for length in (1..=18).chain([40, 63, 64, 65, 77, 200, 512, 513, 1100]) {
            let count = if length <= 4 { 70 } else { 2 };
            let values = ordinary(dtype, count * length);
            let found = rows(reduction.fold(dtype, Isa::Baseline), &values, length);
            for isa in Isa::available() {
                assert_same(&rows(reduction.fold(dtype, isa), &values, length), &found, (reduction, length, isa));
            }

            // Halving the transposed rows with the element-wise operation leaves one result for each.
            let mut expected: Vec<_> = (0..count * length).map(|i| values[i % count * length + i / count]).collect();
            while expected.len() > count {
                let half = expected.len() / count / 2 * count;
                let pair = [expected.split_off(expected.len() - half), expected.split_off(expected.len() - half)];
                expected.extend(apply(op, &pair));
            }
            if dtype.component().is_float() && matches!(op, Op::Add | Op::Multiply) {
                let close = |(&a, &b)| (wide(a) - wide(b)).norm() < 2e-5 * wide(b).norm();
                assert!(found.iter().zip(&expected).all(close), "{reduction:?} of {length} {dtype}");
            } else {
                assert_same(&found, &expected, (reduction, length));
            }
        }
    }
}

#[test]
fn a_long_row_may_be_folded_in_segments() {
    for (reduction, _, dtype) in tree_folds() {
        let fold = reduction.fold(dtype, Isa::best());
        for (length, segment) in [(513, 512), (2048, 512), (3500, 512), (5200, 1024)] {
            let values = ordinary(dtype, length);
            let segments: Vec<_> = values.chunks(segment).map(|part| rows(fold, part, part.len())).collect();
            assert_same(&rows(fold, &values, length), &tree(fold, &segments), (reduction, length));
        }
    }
}

#[test]
fn columns_are_a_binary_tree_whatever_the_width() {
    let shapes = (1..=18).flat_map(|size| [(size, 19), (11, size)]).chain([(57, 3), (64, 2), (9, 64), (3, 150)]);
    for (reduction, _, dtype) in tree_folds() {
        for (height, width) in shapes.clone() {
            let values = ordinary(dtype, 2 * height * width);
            let by_combining = |block: &[Scalar]| {
                let lines: Vec<_> = block.chunks(width).map(<[Scalar]>::to_vec).collect();
                tree(reduction.fold(dtype, Isa::Baseline), &lines)
            };
            let expected: Vec<_> = values.chunks(height * width).flat_map(by_combining).collect();
            for isa in Isa::available() {
                let found = columns(reduction.fold(dtype, isa), &values, height, width);
                assert_same(&found, &expected, (reduction, height, width, isa));
            }
        }
    }
}

#[test]
fn a_long_single_precision_sum_stays_accurate() {
    let values = vec![Scalar::new(0.1f32); 200_000];
    let sum = Reduction::Sum.fold(DType::Float32, Isa::best());
    for (found, terms) in [(rows(sum, &values, 200_000)[0], 2e5), (columns(sum, &values, 100_000, 2)[1], 1e5)] {
        assert!((wide(found).re / (terms * f64::from(0.1f32)) - 1.0).abs() < 2e-7, "{:?}", found.number());
    }
}

#[test]
fn negative_zeros_sum_to_positive_zero() {
    for dtype in [DType::Float32, DType::Complex128] {
        let sum = Reduction::Sum.fold(dtype, Isa::best());
        for length in [1, 3, 20, 600] {
            let values = vec![Scalar::new(Complex::new(-0.0, -0.0)).cast(dtype); length];
            assert_eq!([rows(sum, &values, length)[0], columns(sum, &values, length, 1)[0]], [Scalar::zero(dtype); 2]);
        }
    }
}

#[test]
fn a_nan_anywhere_wins_an_extreme() {
    for dtype in [DType::Float32, DType::Float64, DType::Complex64] {
        for length in [2, 7, 21, 141] {
            let mut values = ordinary(dtype, length * length);
            values.iter_mut().step_by(length + 1).for_each(|value| *value = Scalar::new(f64::NAN).cast(dtype));
            for fold in [Reduction::Min, Reduction::Max].map(|reduction| reduction.fold(dtype, Isa::best())) {
                let results = [rows(fold, &values, length), columns(fold, &values, length, length)].concat();
                assert!(results.into_iter().all(|result| wide(result).is_nan()), "{length} {dtype}");
            }
        }
    }
}

#[test]
fn one_byte_anywhere_decides_any_and_all() {
    for (reduction, usual, odd, expected) in
        [(Reduction::Max, 0, 0x80, 1), (Reduction::Min, 2, 0, 0), (Reduction::Min, 2, 4, 1)]
    {
        let fold = reduction.fold(DType::Bool, Isa::best());
        for length in [1, 3, 21, 150] {
            let bytes = list::<u8>((0..length * length).map(|i| if i % (length + 1) == 0 { odd } else { usual }));
            let expected = list(vec![expected as u8; length]);
            assert_same(&rows(fold, &bytes, length), &expected, (reduction, length));
            assert_same(&columns(fold, &bytes, length, length), &expected, (reduction, length));
        }
    }
}

#[test]
fn only_sums_and_products_have_an_identity() {
    let identities = REDUCTIONS.map(|(reduction, _)| reduction.identity(DType::Float32));
    assert_eq!(identities, [Some(Scalar::new(0f32)), Some(Scalar::new(1f32)), None, None]);
}
