//! Promotion, the choice of loops, and the conversion of single values. Expected values are NumPy 2.4's.

use fusewise_ops::DType::*;
use fusewise_ops::OperandType::{Typed, WeakComplex, WeakFloat, WeakInt};
use fusewise_ops::{Casting, Complex, DType, Number, Op, OpError, OperandType, Scalar, result_type};

use crate::evaluate::evaluate;
use crate::samples::{Generator, assert_same, edge_cases};

/// NumPy's character for each dtype.
const CODES: &str = "?bhilBHILfdFD";

#[test]
fn promotion_is_numpys_table() {
    let code = |dtype: DType| CODES.as_bytes()[dtype as usize] as char;
    let rows: Vec<String> = DType::all().map(|a| DType::all().map(|b| code(a.promote(b))).collect()).collect();
    assert_eq!(
        rows,
        [
            "?bhilBHILfdFD",
            "bbhilhildfdFD",
            "hhhilhildfdFD",
            "iiiiliildddDD",
            "lllllllldddDD",
            "BhhilBHILfdFD",
            "HiiilHHILfdFD",
            "IllllIIILddDD",
            "LddddLLLLddDD",
            "fffddffddfdFD",
            "dddddddddddDD",
            "FFFDDFFDDFDFD",
            "DDDDDDDDDDDDD"
        ]
    );
}

#[test]
fn weak_operands_raise_the_category_and_never_widen() {
    let cases: [(&[OperandType], DType); 9] = [
        (&[Typed(Int8), WeakInt], Int8),
        (&[WeakInt, Typed(Bool)], Int64),
        (&[Typed(Int8), WeakFloat], Float64),
        (&[WeakFloat, Typed(Float32)], Float32),
        (&[Typed(Float32), WeakComplex], Complex64),
        (&[Typed(Int8), WeakComplex], Complex128),
        (&[WeakComplex, WeakFloat, Typed(Float32)], Complex64),
        (&[WeakInt, WeakFloat], Float64),
        (&[Typed(Int16), Typed(UInt16), Typed(Float32)], Float32),
    ];
    for (operands, expected) in cases {
        assert_eq!(result_type(operands), expected, "{operands:?}");
    }
}

#[test]
fn each_casting_rule_allows_more_than_the_last() {
    use Casting::*;
    let cases = [
        (Int8, Int8, No),
        (Int64, Float64, Safe),
        (Bool, UInt8, Safe),
        (UInt8, Int8, SameKind),
        (Int32, Float32, SameKind),
        (Int8, UInt64, Unsafe),
        (Float32, Int64, Unsafe),
        (Complex64, Float64, Unsafe),
    ];
    for (from, to, strictest) in cases {
        for rule in [No, Equiv, Safe, SameKind, Unsafe] {
            assert_eq!(from.can_cast(to, rule), rule >= strictest, "{from} to {to} under {rule}");
        }
    }
}

#[test]
fn operations_pick_numpys_loops() {
    let cases: [(Op, &[OperandType], &[DType], DType); 14] = [
        (Op::Add, &[Typed(Bool), Typed(Bool)], &[Bool, Bool], Bool),
        (Op::Divide, &[Typed(Int8), WeakInt], &[Float64, Float64], Float64),
        (Op::Divide, &[Typed(Int16), Typed(Float32)], &[Float32, Float32], Float32),
        (Op::Power, &[Typed(Int64), WeakFloat], &[Float64, Float64], Float64),
        (Op::FloatPower, &[Typed(Float32), WeakInt], &[Float64, Float64], Float64),
        (Op::Square, &[Typed(Bool)], &[Int8], Int8),
        (Op::Sqrt, &[Typed(Int16)], &[Float32], Float32),
        (Op::Hypot, &[Typed(Int16), Typed(UInt16)], &[Float32, Float32], Float32),
        (Op::Floor, &[Typed(Int32)], &[Int32], Int32),
        (Op::Absolute, &[Typed(Complex64)], &[Complex64], Float32),
        (Op::Signbit, &[Typed(Int8)], &[Float32], Bool),
        (Op::Less, &[Typed(Int8), Typed(UInt64)], &[Int64, UInt64], Bool),
        (Op::LogicalAnd, &[Typed(Complex64), WeakFloat], &[Bool, Bool], Bool),
        (Op::Where, &[Typed(Float64), Typed(Int8), WeakInt], &[Bool, Int8, Int8], Int8),
    ];
    for (op, operands, inputs, output) in cases {
        let signature = op.resolve(operands).unwrap();
        assert_eq!((&signature.inputs[..op.arity()], signature.output), (inputs, output), "{op} of {operands:?}");
    }
}

#[test]
fn a_missing_loop_says_whether_numpy_has_it() {
    let refusal = |op: Op, dtypes: &[DType]| {
        op.resolve(&dtypes.iter().map(|&dtype| Typed(dtype)).collect::<Vec<_>>()).unwrap_err()
    };
    assert_eq!(refusal(Op::BitwiseAnd, &[Int64, UInt64]), OpError::NoLoop { op: Op::BitwiseAnd, dtype: Float64 });
    assert_eq!(refusal(Op::Floor, &[Complex64]), OpError::NoLoop { op: Op::Floor, dtype: Complex64 });
    assert_eq!(refusal(Op::Arctan2, &[Int8, UInt8]), OpError::Float16 { op: Op::Arctan2 });
    assert_eq!(refusal(Op::Tan, &[Complex128]), OpError::NotFused { op: Op::Tan, dtype: Complex128 });
    assert!(matches!(refusal(Op::Where, &[]), OpError::NoLoop { .. }));
    assert!(refusal(Op::Subtract, &[Bool, Bool]).to_string().ends_with("use `^` or logical_xor instead"));
}

#[test]
fn names_find_their_operations() {
    assert!(Op::all().all(|op| Op::from_name(op.name()) == Some(op)));
    assert_eq!(Op::from_name("matmul"), None);
    assert_eq!(Op::all().filter(|op| op.is_comparison()).count(), 6);
}

#[test]
fn a_number_must_fit_its_dtype() {
    let convert = |number, dtype| Scalar::from_number(number, dtype).map_err(|error| error.to_string());
    assert_eq!(convert(Number::Int(-128), Int8), Ok(Scalar::new(i8::MIN)));
    assert_eq!(convert(Number::Int(u64::MAX.into()), UInt64), Ok(Scalar::new(u64::MAX)));
    assert_eq!(convert(Number::Int(1 << 100), Float64), Ok(Scalar::new((1u128 << 100) as f64)));
    assert_eq!(convert(Number::Float(-0.5), UInt8), Ok(Scalar::new(0u8)));
    assert_eq!(convert(Number::Complex(Complex::I), Bool), Ok(Scalar::new(true)));
    assert_eq!(convert(Number::Int(128), Int8), Err("Python integer 128 out of bounds for int8".into()));
    assert_eq!(convert(Number::Int(-1), UInt64), Err("Python integer -1 out of bounds for uint64".into()));
    assert_eq!(convert(Number::Float(f64::INFINITY), Int64), Err("float inf out of bounds for int64".into()));
    assert_eq!(Scalar::from_number(Number::Float(f64::NAN), Int32), Err(OpError::NanToInteger));
    assert_eq!(Scalar::from_number(Number::Complex(Complex::I), Float64), Err(OpError::ComplexToReal));
}

#[test]
fn a_python_integer_is_rounded_twice_and_an_int64_once() {
    let value = (1i64 << 60) + (1 << 36) + 1;
    assert_eq!(Scalar::from_number(Number::Int(value.into()), Float32), Ok(Scalar::new((1i64 << 60) as f32)));
    assert_eq!(Scalar::new(value).cast(Float32), Scalar::new(((1i64 << 60) + (1 << 37)) as f32));
}

#[test]
fn floats_that_do_not_fit_cast_as_on_x86() {
    let cases = [
        (300.5, Scalar::new(44u8)),
        (-1.0, Scalar::new(u16::MAX)),
        (3e9, Scalar::new(0i16)),
        (3e9, Scalar::new(i32::MIN)),
        (3e9, Scalar::new(3_000_000_000u32)),
        (f64::NAN, Scalar::new(i64::MIN)),
        (f64::NAN, Scalar::new(1u64 << 63)),
        (1e19, Scalar::new(10_000_000_000_000_000_000u64)),
        (f64::INFINITY, Scalar::new(0u64)),
    ];
    for (value, expected) in cases {
        assert_eq!(Scalar::new(value).cast(expected.dtype()), expected, "{value}");
    }
}

#[test]
fn a_lowered_cast_equals_a_scalar_cast() {
    for from in DType::all() {
        let values = [[edge_cases(from), Generator::new(4).mixed(from, 50)].concat()];
        for to in DType::all() {
            let expected: Vec<_> = values[0].iter().map(|value| value.cast(to)).collect();
            assert_same(&evaluate(&values, |builder, inputs| builder.cast(inputs[0], to)), &expected, from);
        }
    }
}
