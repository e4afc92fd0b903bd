//! What operations give on complex numbers. Expected values are NumPy 2.4's.

use std::f64::consts::PI;

use fusewise_ops::{Complex, DType, Op, Scalar};

use crate::evaluate::{apply, parts};
use crate::samples::{Generator, assert_same, list};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn complexes(values: impl IntoIterator<Item = (f64, f64)>) -> Vec<Scalar> {
    list(values.into_iter().map(|(re, im)| Complex::new(re, im)))
}

/// Each part must be within 4 ULP, and must be exactly right if it is zero or not finite.
#[track_caller]
fn assert_close(found: &[Scalar], expected: &[Scalar], op: Op) {
    let wide = |part: Scalar| part.cast(DType::Float64).get::<f64>().unwrap();
    let epsilon = if found[0].dtype().component() == DType::Float32 { f32::EPSILON.into() } else { f64::EPSILON };
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        let close = |(a, b): (f64, f64)| {
            let exact = a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
            exact || ((a - b) / b).abs() <= 4.0 * epsilon
        };
        assert!(
            parts(a).map(wide).zip(parts(b).map(wide)).all(close),
            "{op} {index}: {:?} is not {:?}",
            a.number(),
            b.number()
        );
    }
}

/// Each case is the operands and then the result.
#[track_caller]
fn check<const N: usize>(op: Op, cases: &[[(f64, f64); N]]) {
    let columns: Vec<_> = (0..N).map(|slot| complexes(cases.iter().map(|case| case[slot]))).collect();
    assert_close(&apply(op, &columns[..N - 1]), &columns[N - 1], op);
}

#[test]
fn division_does_not_overflow_on_the_way() {
    check(
        Op::Divide,
        &[
            [(1.0, 2.0), (3.0, 4.0), (0.44, 0.08)],
            [(1.0, 2.0), (4.0, -3.0), (-0.08, 0.44)],
            [(1e300, 1e300), (1e300, 1e300), (1.0, 0.0)],
            [(1.0, 0.0), (0.0, 0.0), (INF, NAN)],
            [(1.0, 1.0), (INF, 0.0), (0.0, 0.0)],
        ],
    );
    check(
        Op::Reciprocal,
        &[
            [(3.0, 4.0), (0.12, -0.16)],
            [(4.0, -3.0), (0.16, 0.12)],
            [(1e300, 1e300), (5e-301, -5e-301)],
            [(0.0, 0.0), (NAN, NAN)],
        ],
    );
}

#[test]
fn a_product_has_numpys_last_bit() {
    let product = apply(Op::Multiply, &[complexes([(0.1, 0.3)]), complexes([(0.1, -0.3)])]);
    assert_same(&product, &complexes([(0.09999999999999999, -1.6653345369377347e-18)]), Op::Multiply);
}

#[test]
fn exp_has_the_special_values_of_c99() {
    check(
        Op::Exp,
        &[
            [(1.0, 2.0), (-1.1312043837568135, 2.4717266720048188)],
            [(0.0, -0.0), (1.0, -0.0)],
            [(710.0, 1.0), (1.2070325234545281e308, INF)],
            [(INF, 0.0), (INF, 0.0)],
            [(NAN, -0.0), (NAN, -0.0)],
            [(-INF, 3.0), (-0.0, 0.0)],
            [(-INF, INF), (0.0, 0.0)],
            [(INF, NAN), (INF, NAN)],
            [(1.0, INF), (NAN, NAN)],
        ],
    );
}

#[test]
fn log_is_accurate_near_the_unit_circle_and_at_the_extremes() {
    check(
        Op::Log,
        &[
            [(0.6, 0.8), (2.2204460492503132e-17, 0.9272952180016123)],
            [(1.0, 1e-20), (5e-41, 1e-20)],
            [(f64::MAX, f64::MAX), (710.1292864836639, PI / 4.0)],
            [(5e-324, 5e-324), (-744.0934983311014, PI / 4.0)],
            [(-1.0, -0.0), (0.0, -PI)],
            [(-0.0, 0.0), (-INF, PI)],
            [(NAN, INF), (INF, NAN)],
            [(INF, INF), (INF, PI / 4.0)],
            [(NAN, 1.0), (NAN, NAN)],
        ],
    );
}

#[test]
fn sqrt_keeps_the_side_of_its_branch_cut() {
    check(
        Op::Sqrt,
        &[
            [(3.0, 4.0), (2.0, 1.0)],
            [(-4.0, 0.0), (0.0, 2.0)],
            [(-4.0, -0.0), (0.0, -2.0)],
            [(-0.0, -0.0), (0.0, -0.0)],
            [(f64::MAX, f64::MAX), (1.4730945569055655e154, 6.101757441282702e153)],
            [(5e-324, 5e-324), (2.4421097261308304e-162, 1.0115549693666347e-162)],
            [(NAN, -INF), (INF, -INF)],
            [(-INF, 1.0), (0.0, INF)],
            [(INF, NAN), (INF, NAN)],
            [(1.0, NAN), (NAN, NAN)],
        ],
    );
}

#[test]
fn a_sign_is_a_direction() {
    check(
        Op::Sign,
        &[
            [(3.0, -4.0), (0.6, -0.8)],
            [(0.0, -0.0), (0.0, 0.0)],
            [(-INF, 2.0), (-1.0, 0.0)],
            [(NAN, INF), (0.0, 1.0)],
            [(INF, INF), (NAN, NAN)],
            [(NAN, 1.0), (NAN, NAN)],
        ],
    );
}

#[test]
fn a_magnitude_is_infinite_if_either_part_is() {
    let values = complexes([(3.0, -4.0), (0.0, -0.0), (1e300, 0.0), (NAN, -INF), (1.0, NAN)]);
    assert_same(&apply(Op::Absolute, &[values]), &list([5.0, 0.0, 1e300, INF, NAN]), Op::Absolute);
}

#[test]
fn order_is_by_real_part_and_then_by_imaginary_part() {
    let a = [(1.0, 9.0), (1.0, 2.0), (1.0, 2.0), (1.0, NAN), (3.0, 0.0)];
    let b = [(2.0, 0.0), (1.0, 3.0), (1.0, 2.0), (2.0, 0.0), (2.0, 9.0)];
    for (op, expected) in [
        (Op::Less, list([true, true, false, false, false])),
        (Op::GreaterEqual, list([false, false, true, false, true])),
        (Op::NotEqual, list([true, true, false, true, true])),
        (Op::Maximum, complexes([b[0], b[1], a[2], a[3], a[4]])),
        (Op::Fmin, complexes([a[0], a[1], a[2], b[3], b[4]])),
    ] {
        assert_same(&apply(op, &[complexes(a), complexes(b)]), &expected, op);
    }
}

#[test]
fn single_precision_functions_agree_with_double_precision() {
    let mut generator = Generator::new(5);
    let mut draw = |index: usize| {
        let radius = if index.is_multiple_of(2) { 1.0 } else { 50.0 * generator.fraction().powi(4) };
        Scalar::new(Complex::from_polar(radius, 2.0 * PI * generator.fraction())).cast(DType::Complex64)
    };
    let single = [(0..4000).map(&mut draw).collect::<Vec<_>>()];
    let double = [single[0].iter().map(|value| value.cast(DType::Complex128)).collect()];
    for op in [Op::Exp, Op::Log, Op::Log10, Op::Sqrt, Op::Absolute, Op::Sign] {
        assert_close(&apply(op, &single), &apply(op, &double), op);
    }
}
