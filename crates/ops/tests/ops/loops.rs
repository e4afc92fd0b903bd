//! The block loops: every form, on every `Isa`, gives what the plainest one gives for one element at a time.

use fusewise_ops::{BlockLoop, DType, Isa, Primitive, Scalar, convert_loop, primitive_loop};

use crate::evaluate::Block;
use crate::samples::{Generator, assert_same, list};

/// Two of the longest chunks, and some elements over.
const LENGTH: usize = 139;

const PRIMITIVES: [Primitive; 25] = {
    use Primitive::*;
    [
        Add,
        Subtract,
        Multiply,
        Divide,
        Negate,
        Absolute,
        Minimum,
        Maximum,
        Sqrt,
        MultiplyAdd,
        Floor,
        Ceil,
        Truncate,
        Round,
        And,
        Or,
        Xor,
        Not,
        ShiftLeft,
        ShiftRight,
        Equal,
        NotEqual,
        Less,
        LessEqual,
        Select,
    ]
};

/// Writes over argument `in_place` if there is one, and checks that nothing is written past the end.
fn run(block_loop: BlockLoop, operands: &[Vec<Scalar>], output: DType, in_place: Option<usize>) -> Vec<Scalar> {
    let length = operands.iter().map(Vec::len).max().unwrap();
    let guard = Scalar::new(77).cast(output);
    let mut initial = in_place.map_or(vec![guard; length], |slot| operands[slot].clone());
    initial.push(Scalar::new(77).cast(initial[0].dtype()));
    let mut out = Block::of(&initial);
    let target = out.target();
    let blocks: Vec<Block> = operands.iter().map(|values| Block::of(values)).collect();
    let args = [0, 1, 2].map(|slot| match blocks.get(slot) {
        _ if in_place == Some(slot) => target.cast_const(),
        block => block.map_or(std::ptr::null(), Block::source),
    });
    // SAFETY: each block holds `length` elements of the loop's dtype, or one if it is uniform.
    unsafe { block_loop(target, args, length) };
    let mut results = out.values();
    assert_eq!(results.pop(), initial.pop());
    results
}

#[test]
fn every_form_of_a_primitive_agrees_with_single_elements() {
    let mut generator = Generator::new(1);
    for (primitive, dtype) in PRIMITIVES.into_iter().flat_map(|p| DType::all().map(move |dtype| (p, dtype))) {
        if !primitive.takes(dtype) {
            continue;
        }
        let plain = primitive_loop(primitive, dtype, 0, Isa::Baseline).unwrap();
        let output = if primitive.is_comparison() { DType::Bool } else { dtype };
        for uniform in 0..1u8 << primitive.arity() {
            let operand = |slot: usize| {
                let dtype = if primitive == Primitive::Select && slot == 0 { DType::Bool } else { dtype };
                generator.mixed(dtype, if uniform >> slot & 1 == 1 { 1 } else { LENGTH })
            };
            let operands: Vec<_> = (0..primitive.arity()).map(operand).collect();
            let single = |index: usize| {
                let elements: Vec<_> = operands.iter().map(|values| vec![values[index % values.len()]]).collect();
                run(plain, &elements, output, None)[0]
            };
            let expected: Vec<_> = (0..LENGTH).map(single).collect();
            let overwritable = |&slot: &usize| operands[slot].len() == LENGTH && operands[slot][0].dtype() == output;
            for isa in Isa::available() {
                let Some(block_loop) = primitive_loop(primitive, dtype, uniform, isa) else { continue };
                for in_place in (0..operands.len()).filter(overwritable).map(Some).chain([None]) {
                    let found = run(block_loop, &operands, output, in_place);
                    assert_same(&found, &expected, (primitive, uniform, isa, in_place));
                }
            }
        }
    }
}

#[test]
fn integer_quotients_are_exact() {
    let mut generator = Generator::new(2);
    let dividends: Vec<i32> = (0..4096).map(|_| generator.bits() as i32).collect();
    let divisors: Vec<i32> = (0..4096).map(|index| ((generator.bits() as i32) >> (index % 32)) | 2).collect();
    let expected = list(dividends.iter().zip(&divisors).map(|(a, b)| a / b));
    let divide = primitive_loop(Primitive::Divide, DType::Int32, 0, Isa::best()).unwrap();
    assert_same(&run(divide, &[list(dividends), list(divisors)], DType::Int32, None), &expected, "int32");
}

#[test]
fn conversions_agree_with_scalar_casts() {
    let reals = DType::all().filter(|dtype| !dtype.is_complex());
    for from in reals.clone() {
        let values = [Generator::new(3).mixed(from, LENGTH)];
        for to in reals.clone() {
            let expected: Vec<_> = values[0].iter().map(|value| value.cast(to)).collect();
            for isa in Isa::available() {
                assert_same(&run(convert_loop(from, to, isa), &values, to, None), &expected, (from, isa));
            }
        }
    }
}
