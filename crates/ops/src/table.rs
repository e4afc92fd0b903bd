//! The one table of element-wise operations.

use std::f64::consts::{LOG2_E, LOG10_E};
use std::fmt;

use crate::lower::{Pair, Term, complex, real, with_terms};
use crate::typing::Rule;
use crate::{Builder, Function, OpError, OperandType, Primitive, Signature, Value, result_type};

struct Row {
    op: Op,
    name: &'static str,
    arity: usize,
    rule: Rule,
    real: for<'a> fn([Term<'a>; 3]) -> Value,
    complex: Option<for<'a> fn([Pair<'a>; 3]) -> Value>,
}

/// A row is `Variant "name" (operands) rule => real lowering, complex lowering;`. Where the last is left out and the
/// rule admits complex operands, they resolve to [`OpError::NotFused`].
macro_rules! table {
    ($($op:ident $name:literal $operands:tt $rule:ident => $real:expr $(, $complex:expr)?;)*) => {
        /// An element-wise operation. Each means what the NumPy function of the same name means. NumPy has no
        /// `phasor`, which is `exp` of an argument whose real part is taken to be zero.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $(#[doc = concat!("`", $name, "`")] $op,)*
        }

        static TABLE: &[Row] = &[$(Row {
            op: Op::$op,
            name: $name,
            arity: table!(@arity $operands),
            rule: Rule::$rule,
            real: table!(@lowering $operands $real),
            complex: table!(@optional $operands $($complex)?),
        }),*];
    };
    (@arity ($($operand:ident),*)) => { [$(stringify!($operand)),*].len() };
    (@lowering ($($operand:ident),*) $body:expr) => { |[$($operand,)* ..]| $body.into() };
    (@optional $operands:tt) => { None };
    (@optional $operands:tt $body:expr) => { Some(table!(@lowering $operands $body)) };
}

table! {
    Add "add" (a, b) Any => a + b, a + b;
    Subtract "subtract" (a, b) NotBool => a - b, a - b;
    Multiply "multiply" (a, b) Any => a * b, complex::multiply(a, b);
    Divide "divide" (a, b) Quotient => a / b, complex::divide(a, b);
    FloorDivide "floor_divide" (a, b) NumericReal => real::divmod(a, b).0;
    Remainder "remainder" (a, b) NumericReal => real::divmod(a, b).1;
    Fmod "fmod" (a, b) NumericReal => real::fmod(a, b);
    Power "power" (a, b) Numeric => a.call_with(Function::Power, b);
    FloatPower "float_power" (a, b) Double => a.call_with(Function::Power, b);
    Negative "negative" (a) NotBool => -a, a.map(|part| -part);
    Positive "positive" (a) NotBool => a, a;
    Absolute "absolute" (a) Part => a.abs(), complex::absolute(a);
    Fabs "fabs" (a) Float => a.abs();
    Sign "sign" (a) NotBool => real::sign(a), complex::sign(a);
    Square "square" (a) Numeric => a * a, complex::multiply(a, a);
    Reciprocal "reciprocal" (a) Numeric => real::reciprocal(a), complex::reciprocal(a);
    Sqrt "sqrt" (a) Inexact => a.sqrt(), complex::sqrt(a);
    Cbrt "cbrt" (a) Float => a.call(Function::Cbrt);
    Conjugate "conjugate" (a) Numeric => a, Pair::new(a.re, -a.im);
    Real "real" (a) Part => a, a.re;
    Imag "imag" (a) Part => a.constant(0.0), a.im;

    Exp "exp" (a) Inexact => a.call(Function::Exp), complex::exp(a);
    Phasor "phasor" (a) Inexact => a.constant(1.0), Pair::new(a.im.call(Function::Cos), a.im.call(Function::Sin));
    Exp2 "exp2" (a) Inexact => a.call(Function::Exp2);
    Expm1 "expm1" (a) Inexact => a.call(Function::Expm1);
    Log "log" (a) Inexact => a.call(Function::Log), complex::log(a);
    Log2 "log2" (a) Inexact => a.call(Function::Log2), complex::log(a).map(|part| part * LOG2_E);
    Log10 "log10" (a) Inexact => a.call(Function::Log10), complex::log(a).map(|part| part * LOG10_E);
    Log1p "log1p" (a) Inexact => a.call(Function::Log1p);

    Sin "sin" (a) Inexact => a.call(Function::Sin);
    Cos "cos" (a) Inexact => a.call(Function::Cos);
    Tan "tan" (a) Inexact => a.call(Function::Tan);
    Arcsin "arcsin" (a) Inexact => a.call(Function::Arcsin);
    Arccos "arccos" (a) Inexact => a.call(Function::Arccos);
    Arctan "arctan" (a) Inexact => a.call(Function::Arctan);
    Sinh "sinh" (a) Inexact => a.call(Function::Sinh);
    Cosh "cosh" (a) Inexact => a.call(Function::Cosh);
    Tanh "tanh" (a) Inexact => a.call(Function::Tanh);
    Arcsinh "arcsinh" (a) Inexact => a.call(Function::Arcsinh);
    Arccosh "arccosh" (a) Inexact => a.call(Function::Arccosh);
    Arctanh "arctanh" (a) Inexact => a.call(Function::Arctanh);
    Arctan2 "arctan2" (a, b) Float => a.call_with(Function::Arctan2, b);
    Hypot "hypot" (a, b) Float => a.call_with(Function::Hypot, b);
    Deg2rad "deg2rad" (a) Float => real::radians(a);
    Radians "radians" (a) Float => real::radians(a);
    Rad2deg "rad2deg" (a) Float => real::degrees(a);
    Degrees "degrees" (a) Float => real::degrees(a);

    Floor "floor" (a) AnyReal => a.round(Primitive::Floor);
    Ceil "ceil" (a) AnyReal => a.round(Primitive::Ceil);
    Trunc "trunc" (a) AnyReal => a.round(Primitive::Truncate);
    Rint "rint" (a) Inexact => a.round(Primitive::Round), a.map(|part| part.round(Primitive::Round));
    Copysign "copysign" (a, b) Float => a.with_sign_of(b);
    Signbit "signbit" (a) FloatPredicate => real::signbit(a);
    Heaviside "heaviside" (a, b) Float => real::heaviside(a, b);
    Isnan "isnan" (a) Predicate => a.is_nan(), a.is_nan();
    Isinf "isinf" (a) Predicate => a.is_infinite(), a.is_infinite();
    Isfinite "isfinite" (a) Predicate => a.is_finite(), a.re.is_finite() & a.im.is_finite();

    Maximum "maximum" (a, b) Any => a.max(b), Pair::select(a.is_nan() | b.less_equal(a), a, b);
    Minimum "minimum" (a, b) Any => a.min(b), Pair::select(a.is_nan() | a.less_equal(b), a, b);
    Fmax "fmax" (a, b) Any => real::fmax(a, b), Pair::select(b.is_nan() | b.less_equal(a), a, b);
    Fmin "fmin" (a, b) Any => real::fmin(a, b), Pair::select(b.is_nan() | a.less_equal(b), a, b);
    // Ties go to the second operand, so a zero keeps its sign, as it does between NumPy's scalar bounds.
    Clip "clip" (a, low, high) Any => high.min(low.max(a));
    Where "where" (when, a, b) Choice => when.select(a, b), Pair::select(when.re, a, b);

    Equal "equal" (a, b) Comparison => a.equal(b), a.equal(b);
    NotEqual "not_equal" (a, b) Comparison => a.not_equal(b), !a.equal(b);
    Less "less" (a, b) Comparison => a.less(b), a.less(b);
    LessEqual "less_equal" (a, b) Comparison => a.less_equal(b), a.less_equal(b);
    Greater "greater" (a, b) Comparison => b.less(a), b.less(a);
    GreaterEqual "greater_equal" (a, b) Comparison => b.less_equal(a), b.less_equal(a);

    LogicalAnd "logical_and" (a, b) Logical => a & b;
    LogicalOr "logical_or" (a, b) Logical => a | b;
    LogicalXor "logical_xor" (a, b) Logical => a ^ b;
    LogicalNot "logical_not" (a) Logical => !a;
    BitwiseAnd "bitwise_and" (a, b) Bitwise => a & b;
    BitwiseOr "bitwise_or" (a, b) Bitwise => a | b;
    BitwiseXor "bitwise_xor" (a, b) Bitwise => a ^ b;
    Invert "invert" (a) Bitwise => !a;
    LeftShift "left_shift" (a, b) Shift => real::left_shift(a, b);
    RightShift "right_shift" (a, b) Shift => real::right_shift(a, b);
}

impl Op {
    #[inline]
    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    /// Every operation, in the order of their discriminants.
    pub fn all() -> impl Iterator<Item = Op> + Clone {
        TABLE.iter().map(|row| row.op)
    }

    /// NumPy's name for it: the ufunc's `__name__`, never an alias.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The operation with this [`name`](Op::name).
    pub fn from_name(name: &str) -> Option<Op> {
        Op::all().find(|op| op.name() == name)
    }

    /// How many operands it takes.
    #[inline]
    pub fn arity(self) -> usize {
        self.row().arity
    }

    /// Whether it is one of the six comparisons, which NumPy answers even for an integer that is out of range.
    #[inline]
    pub fn is_comparison(self) -> bool {
        matches!(self.row().rule, Rule::Comparison)
    }

    /// The loop that NumPy picks for these operands. The wrong number of operands has no loop.
    #[inline(always)]
    pub fn resolve(self, operands: &[OperandType]) -> Result<Signature, OpError> {
        use OperandType::{Typed, WeakFloat, WeakInt};
        // Arithmetic on one dtype of floats is most of any loop, and the rules take as long as the rest of a small call.
        match (self, operands) {
            (Op::Add | Op::Subtract | Op::Multiply | Op::Divide, &[Typed(dtype), other] | &[other, Typed(dtype)])
                if dtype.is_float() && (other == Typed(dtype) || matches!(other, WeakInt | WeakFloat)) =>
            {
                Ok(Signature { inputs: [dtype; 3], output: dtype })
            }
            _ => self.resolve_by_rule(operands),
        }
    }

    fn resolve_by_rule(self, operands: &[OperandType]) -> Result<Signature, OpError> {
        let row = self.row();
        if operands.len() != row.arity {
            return Err(OpError::NoLoop { op: self, dtype: result_type(operands) });
        }
        let signature = row.rule.resolve(self, operands)?;
        if signature.output.is_complex() && row.complex.is_none() {
            return Err(OpError::NotFused { op: self, dtype: signature.output });
        }
        Ok(signature)
    }

    /// Appends the operation to a body. The operands must have the input dtypes of a signature that it resolved to.
    ///
    /// An integer `Power` does not check its exponent, where NumPy refuses a negative one.
    pub fn lower(self, builder: &mut Builder, operands: &[Value]) -> Value {
        let row = self.row();
        debug_assert_eq!(operands.len(), row.arity);
        let any_complex = operands.iter().any(|operand| matches!(operand, Value::Complex(..)));
        with_terms(builder, |scope| {
            let pairs = std::array::from_fn(|slot| Pair::of(scope, *operands.get(slot).unwrap_or(&operands[0])));
            match row.complex {
                Some(complex) if any_complex => complex(pairs),
                _ => (row.real)(pairs.map(|pair| pair.re)),
            }
        })
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
