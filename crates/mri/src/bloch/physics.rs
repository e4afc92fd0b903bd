//! The Bloch equations for one spin and one step. Every schedule is made of these, and of nothing else.

use std::f64::consts::TAU;
use std::ops::Mul;

use fusewise::DType;
use fusewise::scan::Traced;

/// A complex number, as its parts.
#[derive(Clone, Copy)]
pub struct Phasor<'t> {
    pub re: Traced<'t>,
    pub im: Traced<'t>,
}

impl<'t> Mul for Phasor<'t> {
    type Output = Phasor<'t>;

    fn mul(self, other: Phasor<'t>) -> Phasor<'t> {
        Phasor {
            re: self.re.mul_add(other.re, -(self.im * other.im)),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

/// What the scanner does during a step, integrated over it.
#[derive(Clone, Copy)]
pub struct Field<'t> {
    /// In rad/m.
    pub gradient: [Traced<'t>; 3],
    /// In seconds.
    pub duration: Traced<'t>,
    /// The turn about z that every spin makes, in radians.
    pub precession: Traced<'t>,
    /// The turn about the transverse axes, in radians.
    pub flip: Phasor<'t>,
}

/// Where a spin is, in metres, and how fast it turns with no gradient, in rad/s.
#[derive(Clone, Copy)]
pub struct Site<'t> {
    pub position: [Traced<'t>; 3],
    pub off_resonance: Traced<'t>,
}

impl<'t> Site<'t> {
    /// The angle that it turns about z during a step.
    pub fn phase(self, field: Field<'t>) -> Traced<'t> {
        let at_the_centre = self.off_resonance.mul_add(field.duration, field.precession);
        (0..3).fold(at_the_centre, |phase, axis| self.position[axis].mul_add(field.gradient[axis], phase))
    }
}

/// The reciprocals of T1 and T2.
#[derive(Clone, Copy)]
pub struct Rates<'t> {
    pub longitudinal: Traced<'t>,
    pub transverse: Traced<'t>,
}

/// `exp(-t / T) - 1` for T1 and for T2. Over a short step, the exponentials themselves would round to nearly one.
#[derive(Clone, Copy)]
pub struct Relaxation<'t> {
    pub longitudinal: Traced<'t>,
    pub transverse: Traced<'t>,
}

impl<'t> Relaxation<'t> {
    pub fn over(duration: Traced<'t>, rates: Rates<'t>, dtype: DType) -> Relaxation<'t> {
        let [longitudinal, transverse] =
            [rates.longitudinal, rates.transverse].map(|rate| (-duration * rate).astype(dtype).expm1());
        Relaxation { longitudinal, transverse }
    }
}

/// What free precession multiplies the transverse magnetisation by. It has the dtype of `decay`, which is `exp(-t / T2)`.
/// Whole turns are taken out of a more precise phase before it is rounded.
pub fn rotor<'t>(phase: Traced<'t>, decay: Traced<'t>) -> Phasor<'t> {
    let phase = match phase.dtype() == decay.dtype() {
        true => phase,
        false => (phase * TAU.recip()).rint().mul_add(-TAU, phase).astype(decay.dtype()),
    };
    Phasor { re: decay * phase.cos(), im: -(decay * phase.sin()) }
}

/// A rotation, as its Cayley-Klein parameters.
#[derive(Clone, Copy)]
pub struct Spinor<'t> {
    a: Phasor<'t>,
    b: Phasor<'t>,
}

impl<'t> Spinor<'t> {
    /// The rotation of a step that would turn a spin by `flip` about the transverse axes, and by `phase` about z.
    pub fn new(flip: Phasor<'t>, phase: Traced<'t>) -> Spinor<'t> {
        Spinor::with(flip, phase, |square| {
            let angle = square.sqrt();
            let half = angle * 0.5;
            (half.cos(), angle.equal(0.0).select(0.5, half.sin() / angle))
        })
    }

    /// The same from this many terms of power series, with no root and no division. See [`terms_for`].
    pub fn by_series(flip: Phasor<'t>, phase: Traced<'t>, terms: usize) -> Spinor<'t> {
        // The series of cos(x / 2) has the even powers of exp(i x / 2), and that of sin(x / 2) / x the odd ones.
        let coefficient = |power: usize| {
            let size: f64 = (1..=power).map(|factor| 0.5 / factor as f64).product();
            if power % 4 < 2 { size } else { -size }
        };
        Spinor::with(flip, phase, |square| {
            let series = |first: usize| {
                let highest =
                    square.mul_add(coefficient(first + 2 * (terms - 1)), coefficient(first + 2 * (terms - 2)));
                (0..terms - 2).rev().fold(highest, |sum, term| sum.mul_add(square, coefficient(first + 2 * term)))
            };
            (series(0), series(1))
        })
    }

    /// `halve` takes the square of the angle to the cosine of half of it, and to the sine of that over the whole.
    fn with(
        Phasor { re: x, im: y }: Phasor<'t>,
        z: Traced<'t>,
        halve: impl FnOnce(Traced<'t>) -> (Traced<'t>, Traced<'t>),
    ) -> Spinor<'t> {
        let (cosine, scale) = halve(z.mul_add(z, x.mul_add(x, y * y)));
        Spinor { a: Phasor { re: cosine, im: z * scale }, b: Phasor { re: -y * scale, im: x * scale } }
    }

    /// What it adds to a vector.
    fn displacement(self, vector: [Traced<'t>; 3]) -> [Traced<'t>; 3] {
        let Spinor { a, b } = self;
        let (axis, opposite, cosine) = ([-b.im, b.re, -a.im], [b.im, -b.re, a.im], a.re);
        let others = |k: usize| ((k + 1) % 3, (k + 2) % 3);
        let cross = [0, 1, 2].map(others).map(|(i, j)| axis[i].mul_add(vector[j], opposite[j] * vector[i]));
        let twice = cross.map(|part| part + part);
        [0, 1, 2].map(|k| {
            let (i, j) = others(k);
            axis[i].mul_add(twice[j], opposite[j].mul_add(twice[i], cosine * twice[k]))
        })
    }
}

/// The largest angle of a step for which [`Spinor::by_series`] loses no more than a bit or two.
pub const LARGEST_SERIES_ANGLE: f64 = 4.0;

/// How many terms leave an error below the rounding of a dtype, up to this angle.
pub fn terms_for(angle: f64, dtype: DType) -> usize {
    let rounding = if dtype == DType::Float32 { f64::from(f32::EPSILON) } else { f64::EPSILON } / 4.0;
    let first_left_out = |terms: usize| (1..=2 * terms).map(|factor| 0.5 * angle / factor as f64).product::<f64>();
    (2..).find(|&terms| first_left_out(terms) <= rounding).expect("the series converges")
}

/// A spin's magnetisation, in the units of its density.
#[derive(Clone, Copy)]
pub struct Magnetisation<'t> {
    pub transverse: Phasor<'t>,
    pub longitudinal: Traced<'t>,
}

impl<'t> Magnetisation<'t> {
    pub fn from_parts([re, im, longitudinal]: [Traced<'t>; 3]) -> Magnetisation<'t> {
        Magnetisation { transverse: Phasor { re, im }, longitudinal }
    }

    pub fn parts(self) -> [Traced<'t>; 3] {
        [self.transverse.re, self.transverse.im, self.longitudinal]
    }

    pub fn astype(self, dtype: DType) -> Magnetisation<'t> {
        Magnetisation::from_parts(self.parts().map(|part| part.astype(dtype)))
    }

    /// Turns it, and then relaxes it towards its density. The two small changes are added to each other before they are
    /// added to it, so a step rounds once, and as often up as down.
    pub fn step(self, spinor: Spinor<'t>, relaxation: Relaxation<'t>, density: Traced<'t>) -> Magnetisation<'t> {
        let (old, turn) = (self.parts(), spinor.displacement(self.parts()));
        let excess = [old[0] + turn[0], old[1] + turn[1], (old[2] - density) + turn[2]];
        let loss = [relaxation.transverse, relaxation.transverse, relaxation.longitudinal];
        Magnetisation::from_parts([0, 1, 2].map(|k| old[k] + loss[k].mul_add(excess[k], turn[k])))
    }
}
