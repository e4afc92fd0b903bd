//! Seeded arguments for the transcendental functions, and a way to run their loops. Values travel as `f64`, which
//! holds every `float32` exactly.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use fusewise_ops::{DType, Function, Isa};

pub const FLOATS: [DType; 2] = [DType::Float32, DType::Float64];

/// Every function with each float dtype.
pub fn cases() -> impl Iterator<Item = (Function, DType)> {
    Function::all().flat_map(|function| FLOATS.map(|dtype| (function, dtype)))
}

pub fn to_bits(dtype: DType, value: f64) -> u64 {
    if dtype == DType::Float32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub fn from_bits(dtype: DType, bits: u64) -> f64 {
    if dtype == DType::Float32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

pub fn rounded(dtype: DType, value: f64) -> f64 {
    from_bits(dtype, to_bits(dtype, value))
}

/// Whether two values have the same bits, or are both NaN.
pub fn identical(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// The binary exponents of the smallest subnormal and of the largest number.
pub fn exponents(dtype: DType) -> (i32, i32) {
    if dtype == DType::Float32 { (-149, 127) } else { (-1074, 1023) }
}

/// A function's block loop on these pairs. With `in_place`, it writes over that argument.
pub fn run(function: Function, dtype: DType, isa: Isa, pairs: &[[f64; 2]], in_place: Option<usize>) -> Vec<f64> {
    fn typed<T: Copy + Into<f64>>(
        block_loop: fusewise_ops::BlockLoop,
        narrow: fn(f64) -> T,
        pairs: &[[f64; 2]],
        out: usize,
    ) -> Vec<f64> {
        let mut columns = [0, 1, 0].map(|slot| pairs.iter().map(|pair| narrow(pair[slot])).collect::<Vec<T>>());
        let addresses = columns.each_mut().map(|column| column.as_mut_ptr().cast::<u8>());
        // SAFETY: callers choose an available instruction set, and each column holds one `T` for each pair.
        unsafe { block_loop(addresses[out], [addresses[0], addresses[1], std::ptr::null()], pairs.len()) };
        columns[out].iter().map(|&value| value.into()).collect()
    }
    let (block_loop, out) = (function.block_loop(dtype, isa), in_place.unwrap_or(2));
    if dtype == DType::Float32 {
        typed(block_loop, |x| x as f32, pairs, out)
    } else {
        typed(block_loop, |x| x, pairs, out)
    }
}

/// Zeros, infinities, NaN, the ends of each range, and whole numbers of each parity, with both signs.
pub fn special_values(dtype: DType) -> Vec<f64> {
    let (smallest, normal, largest, whole) = match dtype {
        DType::Float32 => (1e-45, f32::MIN_POSITIVE.into(), f32::MAX.into(), 2f64.powi(23)),
        _ => (5e-324, f64::MIN_POSITIVE, f64::MAX, 2f64.powi(52)),
    };
    let ends = [0.0, smallest, normal, largest, f64::INFINITY, f64::NAN];
    let wholes = [whole / 4.0 - 1.0, whole / 2.0 - 0.5, whole - 1.0, whole + 1.0, 2.0 * whole];
    let values = ends.into_iter().chain(wholes).chain([0.5, 1.0, 1.5, 2.0, 3.0, 1e4, 1e22]);
    values.flat_map(|value| [value, -value]).map(|value| rounded(dtype, value)).collect()
}

struct Random(fastrand::Rng);

impl Random {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// Of either sign, with a binary exponent spread evenly over a range.
    fn scaled(&mut self, low: f64, high: f64) -> f64 {
        self.between(low, high).exp2().copysign(self.between(-1.0, 1.0))
    }

    /// Any float at all, an everyday one, or one near a point where a formula cancels or changes branch.
    fn argument(&mut self, dtype: DType) -> f64 {
        let (lowest, highest) = exponents(dtype);
        let (underflow, overflow) = (f64::from(lowest) * LN_2, f64::from(highest + 1) * LN_2);
        let nearby = 1.0 + self.scaled(-54.0, -3.0);
        let value = match self.0.u64(..) % 10 {
            0 | 1 => from_bits(dtype, self.0.u64(..)),
            2 => self.between(-1.0, 1.0),
            3 => self.between(-20.0, 20.0),
            4 => self.between(1.5 * underflow, 1.5 * overflow),
            5 => self.scaled(-70.0, 70.0),
            6 => self.scaled(0.0, 46.0).round() * FRAC_PI_2,
            7 => self.between(-16.0, 16.0).round() * FRAC_PI_2 / 2.0 * nearby,
            8 => self.between(-4.0, 4.0).round() / 2.0 * nearby,
            _ => {
                let points = [underflow, overflow, -overflow, LN_2 / 2.0, LN_2 / 4.0, SQRT_2, SQRT_2 / 2.0];
                points[self.0.u64(..) as usize % points.len()] * nearby
            }
        };
        rounded(dtype, value)
    }
}

/// Every pair of special values, and then `count` seeded pairs.
pub fn pairs(function: Function, dtype: DType, count: usize) -> Vec<[f64; 2]> {
    let mut random = Random(fastrand::Rng::with_seed(function as u64));
    let (lowest, highest) = exponents(dtype);
    let seeded = (0..count).map(|_| {
        let a = random.argument(dtype);
        // Independent arguments seldom give a power that is finite, or a ratio that is near one.
        let to_finite_power = random.between(f64::from(lowest - 2), f64::from(highest + 2)) / a.abs().log2();
        let b = match (function, random.0.u8(..3)) {
            (_, 0) => random.argument(dtype),
            (Function::Power, 1) => to_finite_power,
            (Function::Power, _) => to_finite_power.round(),
            (_, 1) => a * random.scaled(-2.0, 2.0),
            _ => a / random.scaled(0.0, 55.0).round(),
        };
        [a, rounded(dtype, b)]
    });
    let specials = special_values(dtype);
    specials.iter().flat_map(|&a| specials.iter().map(move |&b| [a, b])).chain(seeded).collect()
}
