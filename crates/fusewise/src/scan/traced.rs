//! The values of a step, their operators, and what a step gives back.

use std::ops;

use fusewise_ir::Shape;

use super::{Term, Trace};
use crate::{Array, DType, Op, Reduction};

/// One element of a value in a step. A plain `f64` beside it is a [literal](Term::Literal).
#[derive(Clone, Copy)]
pub struct Traced<'t> {
    pub(super) trace: &'t Trace,
    pub(super) number: usize,
}

/// What a step gives.
pub struct Step<'t> {
    /// Each part of the next state, in the dtype and the shape that it had.
    pub state: Vec<Traced<'t>>,
    /// What is kept of this step.
    pub outputs: Vec<Output<'t>>,
}

/// A value that is kept at each step, whole or reduced over its elements.
#[derive(Clone, Copy)]
pub struct Output<'t> {
    pub(super) value: Traced<'t>,
    pub(super) reduction: Option<Reduction>,
}

impl<'t> Traced<'t> {
    /// Its place in its trace, by which a front end can hold it.
    pub fn number(self) -> usize {
        self.number
    }

    /// The type of its elements.
    pub fn dtype(self) -> DType {
        self.trace.note(self.number).dtype
    }

    /// The shape that it would have as an array.
    pub fn shape(self) -> Shape {
        self.trace.note(self.number).shape
    }

    /// The same value in another dtype.
    pub fn astype(self, dtype: DType) -> Traced<'t> {
        self.trace.convert(self.into(), dtype)
    }

    /// `self * factor + addend` on real floats, with one rounding.
    pub fn mul_add<'a>(self, factor: impl Into<Term<'t, 'a>>, addend: impl Into<Term<'t, 'a>>) -> Traced<'t> {
        self.trace.multiply_add([self.into(), factor.into(), addend.into()])
    }

    /// NumPy's `where(self, a, b)`.
    pub fn select<'a>(self, a: impl Into<Term<'t, 'a>>, b: impl Into<Term<'t, 'a>>) -> Traced<'t> {
        self.trace.apply(Op::Where, &[self.into(), a.into(), b.into()])
    }

    /// Keeps every element at each step.
    pub fn stacked(self) -> Output<'t> {
        Output { value: self, reduction: None }
    }

    /// Keeps the sum of the elements at each step. Bools and integers are summed in 64 bits.
    pub fn summed(self) -> Output<'t> {
        Output { value: self, reduction: Some(Reduction::Sum) }
    }

    /// Keeps the least of the elements, which are real, at each step.
    pub fn least(self) -> Output<'t> {
        Output { value: self, reduction: Some(Reduction::Min) }
    }

    /// Keeps the greatest of the elements, which are real, at each step.
    pub fn greatest(self) -> Output<'t> {
        Output { value: self, reduction: Some(Reduction::Max) }
    }
}

impl<'t> From<Traced<'t>> for Term<'t, '_> {
    fn from(traced: Traced<'t>) -> Self {
        Term::Traced(traced)
    }
}

impl From<f64> for Term<'_, '_> {
    fn from(number: f64) -> Self {
        Term::Literal(number)
    }
}

impl<'a> From<&'a Array> for Term<'_, 'a> {
    fn from(array: &'a Array) -> Self {
        Term::Captured(array.into())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident),*; $($unary_trait:ident $unary:ident => $unary_op:ident),*) => {
        $(
            impl<'t, 'a, Right: Into<Term<'t, 'a>>> ops::$trait<Right> for Traced<'t> {
                type Output = Traced<'t>;

                fn $method(self, right: Right) -> Traced<'t> {
                    self.trace.apply(Op::$op, &[self.into(), right.into()])
                }
            }

            impl<'t> ops::$trait<Traced<'t>> for f64 {
                type Output = Traced<'t>;

                fn $method(self, right: Traced<'t>) -> Traced<'t> {
                    right.trace.apply(Op::$op, &[self.into(), right.into()])
                }
            }
        )*
        $(
            impl<'t> ops::$unary_trait for Traced<'t> {
                type Output = Traced<'t>;

                fn $unary(self) -> Traced<'t> {
                    self.trace.apply(Op::$unary_op, &[self.into()])
                }
            }
        )*
    };
}

operators! {
    Add add => Add, Sub sub => Subtract, Mul mul => Multiply, Div div => Divide, Rem rem => Remainder,
    BitAnd bitand => BitwiseAnd, BitOr bitor => BitwiseOr, BitXor bitxor => BitwiseXor;
    Neg neg => Negative, Not not => Invert
}

macro_rules! methods {
    (unary: $($unary:ident => $unary_op:ident),*; binary: $($binary:ident => $binary_op:ident),*;) => {
        impl<'t> Traced<'t> {
            $(
                #[doc = concat!("NumPy's `", stringify!($unary), "`.")]
                pub fn $unary(self) -> Traced<'t> {
                    self.trace.apply(Op::$unary_op, &[self.into()])
                }
            )*
            $(
                #[doc = concat!("NumPy's `", stringify!($binary), "(self, other)`.")]
                pub fn $binary<'a>(self, other: impl Into<Term<'t, 'a>>) -> Traced<'t> {
                    self.trace.apply(Op::$binary_op, &[self.into(), other.into()])
                }
            )*
        }
    };
}

methods! {
    unary:
        abs => Absolute, conj => Conjugate, real => Real, imag => Imag, sqrt => Sqrt, floor => Floor, rint => Rint,
        exp => Exp, expm1 => Expm1, log => Log, sin => Sin, cos => Cos, tanh => Tanh;
    binary:
        equal => Equal, not_equal => NotEqual, less => Less, less_equal => LessEqual, greater => Greater,
        greater_equal => GreaterEqual, minimum => Minimum, maximum => Maximum;
}
