//! A recurrence with every kind of column, and the same loop in plain Rust.

use fusewise_devices::{Device, Errand};
use fusewise_ir::{Column, Flow, Recurrence, Rule, Stretch};
use fusewise_ops::DType::{Float32, Float64, Int32};
use fusewise_ops::Primitive::{Add, Multiply, MultiplyAdd};
use fusewise_ops::{Builder, Instruction, Reduction};

use crate::random::Random;

/// Rule 0 is `a = a * sign + common`, with the sum of `a` and the greatest `n`. Rule 1 is `n += varying`, with each
/// `a * scalar` and the sum of `a` in double precision.
pub fn make(elements: usize, stretches: &[usize]) -> Recurrence {
    let course: Vec<_> = stretches.iter().enumerate().map(|(at, &steps)| Stretch { rule: at % 2, steps }).collect();
    let [first, second] = [0, 1].map(|rule| stretches.iter().skip(rule).step_by(2).sum());
    let [sum, greatest] = [Reduction::Sum, Reduction::Max].map(Flow::Reduced);
    let columns = [
        (Float32, Flow::State, 1),
        (Int32, Flow::State, 1),
        (Float32, Flow::Fixed, 1),
        (Float32, Flow::Scalar, 1),
        (Float32, Flow::Common, first),
        (Int32, Flow::Varying, second),
        (Float32, sum, first),
        (Int32, greatest, first),
        (Float32, Flow::Stacked, second),
        (Float64, sum, second),
    ];
    let inputs = |builder: &mut Builder, numbers: [usize; 4]| {
        numbers.map(|number| builder.input(columns[number].0).parts().next().unwrap())
    };
    let (mut zero, mut one) = (Builder::default(), Builder::default());
    let [a, n, sign, common] = inputs(&mut zero, [0, 1, 2, 4]);
    let a = zero.apply(MultiplyAdd, &[a, sign, common]);
    let zero = Rule { body: zero.finish(&[a, a, n]), ports: vec![0, 1, 2, 4, 0, 6, 7], steps: first };
    let [a, n, scalar, varying] = inputs(&mut one, [0, 1, 3, 5]);
    let outputs =
        [one.apply(Add, &[n, varying]), one.apply(Multiply, &[a, scalar]), one.push(Float64, Instruction::Convert(a))];
    let one = Rule { body: one.finish(&outputs), ports: vec![0, 1, 3, 5, 1, 8, 9], steps: second };
    let columns = columns.map(|(dtype, flow, rows)| Column { dtype, flow, rows }).into();
    let recurrence = Recurrence { elements, columns, rules: vec![zero, one], course };
    assert_eq!(recurrence.verify(), Ok(()));
    recurrence
}

/// Runs all the elements but the first few, which must be left alone. Gives the number of waves.
pub fn check(device: &Device, recurrence: &Recurrence, limit: usize) -> usize {
    const SKIPPED: usize = 3;
    let (elements, [first, second]) = (recurrence.elements, [0, 1].map(|rule| recurrence.rules[rule].steps));
    // Small whole numbers make every sum exact. The greatest `n` is negative, as no stand-in for an element may be.
    let mut random = Random::new(elements as u64);
    let mut small = |count: usize| (0..count).map(|_| random.below(9) as i32 - 9).collect::<Vec<_>>();
    let floats = |values: Vec<i32>| values.into_iter().map(|value| value as f32).collect::<Vec<_>>();
    let (mut a, mut n, mut common, mut varying) =
        (floats(small(elements)), small(elements), floats(small(first)), small(second * elements));
    let (mut signs, mut scalar) = (floats(small(elements).iter().map(|value| value % 2 * 2 + 1).collect()), [0.5f32]);

    let mut expected = (a.clone(), n.clone(), Vec::new(), Vec::new(), vec![0.0; second * elements], Vec::new());
    for rule in recurrence.course.iter().flat_map(|stretch| vec![stretch.rule; stretch.steps]) {
        let (a, n, sums, greatest, stacked, wide_sums) = &mut expected;
        if rule == 0 {
            (SKIPPED..elements).for_each(|at| a[at] = a[at] * signs[at] + common[sums.len()]);
            sums.push(a[SKIPPED..].iter().sum::<f32>());
            greatest.extend(n[SKIPPED..].iter().copied().max());
        } else {
            for at in SKIPPED..elements {
                n[at] += varying[wide_sums.len() * elements + at];
                stacked[wide_sums.len() * elements + at] = a[at] * scalar[0];
            }
            wide_sums.push(f64::from(a[SKIPPED..].iter().sum::<f32>()));
        }
    }

    let (mut sums, mut greatest) = (vec![f32::NAN; first], vec![i32::MAX; first]);
    let (mut stacked, mut wide_sums) = (vec![0f32; second * elements], vec![f64::NAN; second]);
    macro_rules! addresses {
        ($($column:ident)*) => { [$($column.as_mut_ptr().cast::<u8>()),*] };
    }
    let columns = addresses!(a n signs scalar common varying sums greatest stacked wide_sums);
    let (mut waves, mut count) = (device.waves(recurrence, SKIPPED..elements, limit).unwrap(), 0);
    while !waves.is_done() {
        let mut note = |errand| count += usize::from(matches!(errand, Errand::Wave(event) if event.wait().is_ok()));
        // SAFETY: each vector is the whole of its column.
        unsafe { waves.advance(recurrence, &columns, &mut note) }.unwrap();
    }
    assert_eq!((a, n, sums, greatest, stacked, wide_sums), expected);
    count
}
