//! The loops that search and count rows, on every instruction set.

use fusewise_ops::{DType, Isa, Op, Reduction, Scalar, Survey};

use crate::evaluate::{Block, apply};
use crate::samples::{Generator, assert_same};

const LENGTHS: [usize; 10] = [1, 7, 15, 16, 40, 70, 256, 260, 700, 2100];

fn assert_answers(survey: Survey, values: &[Scalar], expected: &[Scalar]) {
    let (dtype, rows) = (values[0].dtype(), expected.len());
    for isa in Isa::available() {
        let mut out = Block::zeros(survey.output(dtype), rows);
        // SAFETY: the counts follow from the blocks' lengths.
        unsafe {
            survey.row_loop(dtype, isa).unwrap()(out.target(), Block::of(values).source(), rows, values.len() / rows)
        };
        assert_same(&out.values(), expected, (survey, values.len(), isa));
    }
}

fn folded(reduction: Reduction, row: &[Scalar]) -> Scalar {
    let mut out = Block::zeros(row[0].dtype(), 1);
    // SAFETY: the length is the block's.
    unsafe {
        (reduction.fold(row[0].dtype(), Isa::Baseline).rows)(out.target(), Block::of(row).source(), 1, row.len())
    };
    out.values()[0]
}

#[test]
fn a_survey_answers_as_the_folds_do() {
    for (dtype, length) in DType::all().flat_map(|dtype| LENGTHS.map(|length| (dtype, length))) {
        let mut generator = Generator::new(length as u64);
        let mut values: Vec<_> = (0..3 * length).map(|_| generator.ordinary(dtype)).collect();
        values[2 * length..].iter_mut().step_by(3).for_each(|value| *value = Scalar::zero(dtype));
        let check = |survey, answer: &dyn Fn(&[Scalar]) -> Scalar| {
            assert_answers(survey, &values, &values.chunks(length).map(answer).collect::<Vec<_>>());
        };
        for extreme in [Reduction::Min, Reduction::Max] {
            check(Survey::Position(extreme), &|row| {
                let best = folded(extreme, row).number();
                Scalar::new(row.iter().position(|value| value.number() == best).unwrap() as i64)
            });
            if dtype == DType::Bool {
                check(Survey::Truth(extreme), &|row| folded(extreme, row));
            }
        }
        if !dtype.is_complex() {
            let is_true = |value: &&Scalar| value.cast(DType::Bool) == Scalar::new(true);
            check(Survey::Count, &|row| Scalar::new(row.iter().filter(is_true).count() as i64));
        }
        if dtype.is_float() {
            check(Survey::SumOfSquares, &|row| folded(Reduction::Sum, &apply(Op::Square, &[row.to_vec()])));
        }
    }
}

#[test]
fn a_count_of_bytes_outgrows_its_tallies() {
    assert_answers(Survey::Count, &vec![Scalar::new(200u8); 70_001], &[Scalar::new(70_001i64)]);
}
