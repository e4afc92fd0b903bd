"""The kinds of statement in a random program. Each proposes source text, which NumPy may still reject."""

import itertools

from samples import DTYPES

from programs.expressions import Expressions, subscript
from programs.lockstep import InvalidProgramError, Statement

ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*"}
IN_PLACE = ARITHMETIC | {"divide": "/", "floor_divide": "//", "remainder": "%", "left_shift": "<<", "right_shift": ">>"}
IN_PLACE |= {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
OPERATORS = IN_PLACE | {"less": "<", "less_equal": "<=", "greater": ">", "equal": "==", "not_equal": "!="}
BINARY = [*OPERATORS, "greater_equal", "maximum", "minimum", "logical_and", "logical_or", "logical_xor"]
UNARY = ["negative", "absolute", "square", "sqrt", "sign", "floor", "ceil", "rint", "trunc", "conjugate"]
UNARY += ["invert", "logical_not", "isnan", "isfinite"]
REDUCTIONS = ["sum"] * 5 + ["prod", "min", "max", "min", "max", "any", "all", "count_nonzero", "argmin", "argmax"]
PAD_MODES = ["constant", "edge", "wrap", "reflect", "symmetric"]

MOST_ELEMENTS, MOST_AXES, MOST_VARIABLES = 500_000, 5, 9


class Writer(Expressions):
    """Appends statements to `program`, running each under NumPy so that the next can build on it."""

    def __init__(self, random, elements):
        super().__init__(random, elements)
        self.program, self._numbers = [], itertools.count()

    def emit(self, source, guard="True"):
        statement = Statement(source, guard)
        self.oracle.run(statement)
        self.oracle.expected.clear()
        self.program.append(statement)

    def bind(self, expression, guard="True", prefix="v", *, may_drop=True):
        name = f"{prefix}{next(self._numbers)}"
        self.emit(f"{name} = {expression}", guard)
        value = self.value(name)
        if value.dtype.name not in DTYPES or value.size > MOST_ELEMENTS or value.ndim > MOST_AXES:
            del self.oracle.names[name]
            raise InvalidProgramError(self.program.pop().source)
        if may_drop and len(self.oracle.variables()) > MOST_VARIABLES:
            self.drop()
        return name

    def _binary_ufunc(self, names):
        return self.random.choice(list(ARITHMETIC if self.chance(0.55) else names))

    def _target(self):
        """A writable variable, a view of it, and that view's shape."""
        name = self.array(writable=True)
        target = f"{name}[...]" if self.chance(0.25) else self.indexed(name)
        return name, target, self.value(target).shape

    def _source(self):
        """A variable or a view of one, and its shape."""
        source = self.indexed(self.array()) if self.chance(0.3) else self.variable()
        return source, self.value(source).shape

    def data(self):
        shape = self.shape()
        self.bind(f"np.array({self.sample(shape[::-1]) + '.T' if self.chance(0.25) else self.sample(shape)})")

    def creation(self):
        random, shape, dtype = self.random, self.shape(), self.dtype()
        count = self.elements or random.randint(0, 40)
        rows = random.randint(1, 12)
        forms = [
            f"np.zeros({shape}, '{dtype}')",
            f"np.ones({shape}, '{dtype}')",
            f"np.full({shape}, {random.randint(0, 9)}, '{dtype}')",
            f"np.{random.choice(['zeros_like', 'ones_like'])}({self.array()})",
            f"np.full_like({self.array()}, 3, dtype='{dtype}')",
            f"np.arange({count})",
            f"np.arange({count}, {-count}, -2).astype('{dtype}')",
            f"np.linspace(-2, 3, {count})",
            f"np.eye({rows}, {count // rows}, {random.randint(-2, 2)}, dtype='{dtype}')",
        ]
        self.bind(random.choice(forms))

    def slicing(self):
        self.bind(self.indexed(self.array()))

    def view(self):
        name = self.array()
        array = self.value(name)
        stretched = tuple(self.random.choice([1, 3]) if length == 1 else length for length in array.shape)
        forms = [
            f"{name}.T",
            f"np.transpose({name}, {self.permutation(array.ndim)})",
            f"{name}.reshape({self.reshaped(array.shape)})",
            f"{name}.reshape({self.reshaped(array.shape)})",
            f"{name}.ravel()",
            f"{name}.squeeze()",
            f"np.expand_dims({name}, {self.axis(array.ndim + 1)})",
            f"np.flip({name}, {self.axes(array.ndim)})",
            f"np.broadcast_to({name}, {(2,) * self.chance(0.5) + stretched})",
        ]
        if array.ndim:
            move = self.random.choice(["swapaxes", "moveaxis"])
            forms.append(f"np.{move}({name}, {self.axis(array.ndim)}, {self.axis(array.ndim)})")
        forms += [f"{name}.real", f"{name}.imag"] * 3 if array.dtype.kind == "c" else [f"{name}.real"]
        self.bind(self.random.choice(forms))

    def copy(self):
        form = self.random.choice(["{}.copy()", "{}.copy('F')", "np.copy({})", "np.array({})", "{}.flatten()"])
        self.bind(form.format(self._source()[0]))

    def cast(self):
        source, dtype = self._source()[0], self.dtype()
        self.bind(f"{source}.astype('{dtype}')", f"casts_exactly({source}, '{dtype}')")

    def unary(self):
        ufunc, source = self.random.choice(UNARY), self._source()[0]
        self.bind(f"np.{ufunc}({source})", f"is_exact('{ufunc}', {source})")

    def binary(self):
        ufunc, (source, shape) = self._binary_ufunc(BINARY), self._source()
        a, b = self.random.sample([source, self.operand(shape)], 2)
        call = f"{self.random.choice(['np', 'np', 'numpy'])}.{ufunc}({a}, {b})"
        # Python's complex takes over from a float64 scalar on its right, so scalars go through the ufunc.
        infix = ufunc in OPERATORS and shape and self.chance(0.8)
        self.bind(f"{a} {OPERATORS[ufunc]} {b}" if infix else call, f"is_exact('{ufunc}', {a}, {b})")

    def outer(self):
        ufunc, a, b = self._binary_ufunc(ARITHMETIC), self.indexed(self.array()), self.array()
        a, b = f"{a}[..., None]", self.fitted(b, (self.random.randint(1, 40),))
        if self.value(a).size * self.value(b).size <= MOST_ELEMENTS:
            self.bind(f"{a} {ARITHMETIC[ufunc]} {b}", f"is_exact('{ufunc}', {a}, {b})")

    def where(self):
        source, shape = self._source()
        a, b = self.operand(shape), self.operand(shape)
        # NumPy wraps a negative Python integer around here, so the guard asks `add`, which refuses it.
        guard = f"is_exact('greater', {source}) and is_exact('add', np.add({a}, {b}))"
        self.bind(f"np.where({source} > {self.random.randint(0, 3)}, {a}, {b})", guard)

    def clip(self):
        source, shape = self._source()
        low = self.partner(shape) if self.chance(0.3) else self.random.choice(["0", "1", "1.5"])
        high = self.random.choice(["5", "4.5", "None"])
        self.bind(f"np.clip({source}, {low}, {high})", f"is_exact('maximum', {source}, {low})")

    def inexact(self):
        source = self._source()[0]
        forms = ["np.exp({})", "np.sin({})", "np.cos({})", "np.tanh({}.real)", "np.log(np.abs({} * 1.0) + 1)"]
        expression = self.random.choice(forms).format(source)
        self.bind(f"settle({expression})", f"is_tame({source})")

    def reduction(self):
        reduction, (source, shape) = self.random.choice(REDUCTIONS), self._source()
        axis = self.axes(len(shape))
        keepdims = ", keepdims=True" * self.chance(0.4)
        method = reduction != "count_nonzero" and self.chance(0.5)
        call = f"{source}.{reduction}(" if method else f"np.{reduction}({source}, "
        self.bind(f"{call}axis={axis}{keepdims})", f"reduces_exactly('{reduction}', {source}, {axis})")

    def pad(self):
        name = self.array()
        widths = [(self.random.randint(0, 3), self.random.randint(0, 3)) for _ in self.value(name).shape]
        mode = self.random.choice(PAD_MODES)
        constant = f", constant_values={self.random.randint(0, 5)}" * (mode == "constant")
        if widths:
            self.bind(f"np.pad({name}, {widths}, '{mode}'{constant})")

    def roll(self):
        name = self.array()
        axis = self.axes(self.value(name).ndim)
        shifts = tuple(self.random.randint(-9, 9) for _ in (axis if isinstance(axis, tuple) else [axis]))
        if shifts:
            self.bind(f"np.roll({name}, {shifts if isinstance(axis, tuple) else shifts[0]}, {axis})")

    def join(self):
        name = self.array()
        shape = self.value(name).shape
        stacking = not shape or self.chance(0.35)
        axis = self.axis(len(shape) + stacking)
        parts = [name]
        for _ in range(self.random.randint(1, 2)):
            lengths = list(shape)
            if not stacking:
                lengths[axis] = self.random.randint(0, shape[axis])
            part = self.fitted(self.array(), tuple(lengths))
            if self.value(part).shape != tuple(lengths):
                part = f"np.broadcast_to({part}, {tuple(lengths)})"
            parts.insert(self.random.randint(0, len(parts)), part)
        self.bind(f"np.{'stack' if stacking else 'concatenate'}([{', '.join(parts)}], axis={axis})")

    def assignment(self):
        name, target, shape = self._target()
        source = self.operand(shape, overlapping=name)
        if self.chance(0.15) and "[" in source:
            source += ".copy()"
        self.emit(f"{target} = {source}", f"assigns_exactly({target}, {source})")

    def in_place(self):
        name, target, shape = self._target()
        ufunc, source = self._binary_ufunc(IN_PLACE), self.operand(shape, overlapping=name)
        target = name if target == f"{name}[...]" else target
        guard = f"is_exact('{ufunc}', {target}, {source})"
        # One element is read, combined and assigned, so it is cast where an array would refuse.
        if not shape:
            guard += f" and casts_exactly(np.{ufunc}({target}, {source}), {name}.dtype)"
        self.emit(f"{target} {IN_PLACE[ufunc]}= {source}", guard)

    def out(self):
        name, target, shape = self._target()
        # NumPy 2.4's `negative` reads the wrong elements for some strided inputs when the output is strided too.
        unary = [name for name in UNARY if name != "negative"]
        ufunc = self.random.choice(unary) if self.chance(0.25) else self._binary_ufunc(BINARY)
        operands = [target if self.chance(0.2) else self.fitted(name, shape)]
        if ufunc not in UNARY:
            operands.insert(self.random.randint(0, 1), self.operand(shape, overlapping=name))
        arguments = ", ".join(operands)
        guard = f"is_exact('{ufunc}', {arguments})"
        # NumPy 2.4 leaves parts of a long, strided output unwritten, and it may stage an overlapping one that way.
        if ufunc in ("isnan", "isfinite"):
            guard += f" and ({target}.flags.c_contiguous or {target}.size < 16)"
        self.emit(f"np.{ufunc}({arguments}, out={target})", guard)

    def stencil(self):
        """A few steps that update the interior of an array from its shifted selves."""
        name = self.array(writable=True)
        margins = [int(length > 2 and self.chance(0.85)) for length in self.value(name).shape]

        def shifted(reach):
            shifts = [self.random.randint(-reach, reach) for _ in margins]
            parts = [f"{1 + shift}:{shift - 1 or ''}" for shift in shifts]
            return subscript(name, [part if margin else ":" for part, margin in zip(parts, margins, strict=True)])

        terms = "".join(f" {self.random.choice('+-')} {shifted(1)}" for _ in range(self.random.randint(1, 3)))
        update = f"{shifted(0)} {self.random.choice(['=', '+=', '-='])} {shifted(1)}{terms}"
        for _ in range(self.random.randint(1, 4)):
            self.emit(update, f"is_exact('add', {name})")

    def accumulation(self):
        """A chain of `+=` into one array."""
        name = self.array(writable=True)
        for _ in range(self.random.randint(2, 5)):
            term = self.partner(self.value(name).shape)
            self.emit(f"{name} += {self.random.randint(1, 3)} * {term}", f"is_exact('multiply', {term})")

    def foreign(self):
        """NumPy's own arrays. Later statements read and write them like any other variable."""
        name = self.bind(self.sample(self.value(self.array()).shape), prefix="foreign")
        if self.chance(0.4):
            self.bind(f"np.asarray({self.indexed(name) if self.chance(0.5) else name})")

    def export(self):
        self.bind(f"numpy.asarray({self._source()[0]})", prefix="export")

    def drop(self):
        names = self.oracle.variables()
        if len(names) > 2:
            self.emit(f"del {self.random.choice(names[:-1])}")

    def evaluation(self):
        names = self.oracle.variables()
        self.emit(f"evaluate({', '.join(self.random.sample(names, self.random.randint(1, min(3, len(names)))))})")

    def inspection(self):
        """Reading a copy leaves the array's own buffer and pending readers as they are."""
        self.emit(f"check({self._source()[0]}{'.copy()' * self.chance(0.5)})")


WEIGHTS = {
    Writer.data: 3,
    Writer.creation: 4,
    Writer.slicing: 6,
    Writer.view: 9,
    Writer.copy: 4,
    Writer.cast: 3,
    Writer.unary: 4,
    Writer.binary: 12,
    Writer.outer: 2,
    Writer.where: 3,
    Writer.clip: 2,
    Writer.inexact: 1,
    Writer.reduction: 9,
    Writer.pad: 2,
    Writer.roll: 2,
    Writer.join: 3,
    Writer.assignment: 10,
    Writer.in_place: 10,
    Writer.out: 5,
    Writer.stencil: 3,
    Writer.accumulation: 2,
    Writer.foreign: 1,
    Writer.export: 1,
    Writer.drop: 7,
    Writer.evaluation: 3,
    Writer.inspection: 3,
}
