//! Seeded values of every dtype, and exact comparison.

use fusewise_ops::{Complex, DType, Element, Scalar};

use crate::evaluate::{from_bytes, parts};

pub fn list<T: Element>(values: impl IntoIterator<Item = T>) -> Vec<Scalar> {
    values.into_iter().map(Scalar::new).collect()
}

/// Seeded values.
pub struct Generator(fastrand::Rng);

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator(fastrand::Rng::with_seed(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.u64(..)
    }

    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        self.0.f64()
    }

    /// Any bits for an integer. Floats are near 1 in size, so that sums round and products stay finite.
    pub fn ordinary(&mut self, dtype: DType) -> Scalar {
        match dtype {
            DType::Bool => Scalar::new(!self.bits().is_multiple_of(4)),
            _ if dtype.is_integer() => from_bytes(dtype, &self.bits().to_le_bytes()),
            _ => Scalar::new(Complex::new(0.9 + self.fraction() / 5.0, self.fraction() / 5.0 - 0.1)).cast(dtype),
        }
    }

    /// Edge cases and ordinary values, in equal shares.
    pub fn mixed(&mut self, dtype: DType, count: usize) -> Vec<Scalar> {
        let edges = edge_cases(dtype);
        let pick =
            |_| edges.get(self.bits() as usize % (2 * edges.len())).copied().unwrap_or_else(|| self.ordinary(dtype));
        (0..count).map(pick).collect()
    }
}

/// The limits of every integer and their neighbours, and the special floats, cast to a dtype.
pub fn edge_cases(dtype: DType) -> Vec<Scalar> {
    let limits = [0, 7, 8, 15, 16, 31, 32, 63].map(|bits| 1i64 << bits);
    let mut values = list(limits.into_iter().flat_map(|limit| [limit, limit.wrapping_sub(1), limit.wrapping_neg()]));
    if dtype.component().is_float() {
        let floats = [0.0, 0.5, 2.5, 3e9, 1e19, 2e19, 1e-40, 5e-324, f64::MAX, f64::INFINITY, f64::NAN];
        values
            .extend(list(floats.into_iter().flat_map(|value| [Complex::new(value, 0.0), Complex::new(-value, value)])));
    }
    values.into_iter().map(|value| value.cast(dtype)).collect()
}

/// Compares dtypes and bits, except that any NaN equals any other.
#[track_caller]
pub fn assert_same(found: &[Scalar], expected: &[Scalar], context: impl std::fmt::Debug) {
    let is_nan = |part: Scalar| part.cast(DType::Float64).get::<f64>().is_some_and(f64::is_nan);
    assert_eq!(found.len(), expected.len(), "{context:?}");
    for (index, (a, b)) in found.iter().zip(expected).enumerate() {
        let same = a.dtype() == b.dtype() && parts(a).zip(parts(b)).all(|(a, b)| a == b || (is_nan(a) && is_nan(b)));
        assert!(same, "{context:?} at {index}: {} {:?} is not {} {:?}", a.dtype(), a.number(), b.dtype(), b.number());
    }
}
