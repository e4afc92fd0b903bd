"""Statements that gather, scatter and scan."""

import math

import numpy

from programs.expressions import subscript
from programs.statements import ARITHMETIC, MOST_ELEMENTS, Writer


class PickingWriter(Writer):
    # Whether the program is for a device, whose running and scattered sums need not keep NumPy's order.
    reorders_sums = False

    def _in_any_order(self, *parts):
        return f"sums_exactly({', '.join(parts)})" if self.reorders_sums else "True"

    def _index_shape(self, most):
        """A shape with at most about `most` elements, and often an earlier array's, so that kernels can merge."""
        shape = self.shape()
        if shape and math.prod(shape) <= most and len(shape) < 4 and self.chance(0.7):
            return shape
        count = self.random.randint(0 if self.chance(0.1) else 1, max(1, min(most, self.elements or 12)))
        return self.random.choice([(count,), (count,), (count // 2 + 1, 2), (1, count)])

    def _indices(self, length, shape, *, signed=True):
        """Integers that broadcast to `shape`, all valid along an axis of this length."""
        random, low = self.random, -length if signed and self.chance(0.3) else 0
        narrow = [name for name in ("int8", "uint8", "int16", "int32", "uint32") if numpy.iinfo(name).max >= length]
        dtype = random.choice([name for name in narrow if not low or name[0] == "i"]) if self.chance(0.3) else "int64"
        sample = f"places({random.randrange(1000)}, {shape}, {low}, {max(length, 1)}, '{dtype}')"
        if self.chance(0.3) and length:
            derived = self.partner(shape)
            if self.value(derived).ndim and self.value(derived).dtype.kind in "biu":
                return f"({derived}.astype('int64') % {length})"
        if self.chance(0.1) and len(shape) == 1 and shape[0] <= length:
            return f"np.arange({length})[{self.slice_of(length, shape[0], random.choice([1, -1, 2]))}]"
        if self.chance(0.15):
            return sample + ".tolist()" * (0 < math.prod(shape) < 50 and len(shape) == 1)
        if self.chance(0.4):
            # As a variable, it can be changed while the work that it indexes is pending.
            name = self.bind(f"np.array({sample})", prefix="index", may_drop=False)
            return name if self.chance(0.7) else f"np.flip({name})"
        return f"np.array({sample}, order='{random.choice('CCCF')}')"

    def _mask(self, source, shape):
        threshold = self.random.randint(-2, 6)
        sample = f"whole({self.random.randrange(1000)}, {shape}) > {threshold}"
        # An ndarray takes any empty index but an ndarray for integers.
        if 0 in shape:
            return f"({sample})"
        if self.value(source).shape == shape and self.chance(0.6):
            return f"({source}.real > {threshold})"
        if self.chance(0.3):
            return self.bind(f"np.array({sample})", prefix="mask", may_drop=False)
        return f"({sample})" if self.chance(0.2) else f"np.array({sample})"

    def _key(self, source):
        """The entries of an index into `source`, of which at least one is an array."""
        random, shape = self.random, self.value(source).shape
        first = random.randrange(len(shape) or 1) if self.chance(0.5) else 0
        parts = [str(self.axis(length)) if length and self.chance(0.15) else self.any_slice(length) for length in shape]
        if self.chance(0.35):
            last = len(shape) if self.chance(0.5) else random.randint(first + 1, max(first + 1, len(shape)))
            parts[first:last] = [self._mask(source, shape[first:last])]
        else:
            picked = [first] + [axis for axis in range(len(shape)) if axis != first and self.chance(0.4)]
            rest = math.prod(length for axis, length in enumerate(shape) if axis not in picked)
            common = self._index_shape(MOST_ELEMENTS // max(rest, 1) // 2)
            for axis in picked:
                own = tuple(length if axis == first or self.chance(0.8) else 1 for length in common)
                parts[axis] = self._indices(shape[axis], own)
        while parts[-1] == ":":
            parts.pop()
        if self.chance(0.1):
            parts.insert(random.randint(0, len(parts)), "None")
        if parts[0] == ":" and len(parts) == len(shape) and self.chance(0.3):
            parts[0] = "..."
        return parts

    def _line(self):
        """An array, an axis of it or None, the length along that, and the number of elements beside each."""
        source = self.indexed(self.array()) if self.chance(0.3) else self.array()
        array = self.value(source)
        axis = self.axis(array.ndim) if array.ndim and self.chance(0.6) else None
        length = array.size if axis is None else array.shape[axis]
        return source, axis, length, max(1, math.prod(filter(None, array.shape)) // max(1, length))

    def gather(self):
        source = self.indexed(self.array()) if self.chance(0.3) else self.array()
        self.bind(subscript(source, self._key(source)))

    def take(self):
        source, axis, length, beside = self._line()
        mode = self.random.choice(["raise", "raise", "wrap", "clip"])
        indices = self._indices(length * (1 if mode == "raise" else 3), self._index_shape(MOST_ELEMENTS // beside))
        self.bind(f"np.take({source}, {indices}, {axis}, mode='{mode}')")

    def take_along_axis(self):
        source = self.array()
        shape = list(self.value(source).shape) or [0]
        axis = self.axis(len(shape))
        length, shape[axis] = shape[axis], self.random.choice([1, 3, shape[axis]])
        self.bind(f"np.take_along_axis({source}, np.asarray({self._indices(length, tuple(shape))}), {axis})")

    def _scatter_parts(self):
        name, target, _ = self._target()
        key = f"numpy.s_[{', '.join(self._key(target))}]"
        try:
            shape = self.value(f"{target}[{key}]").shape
        except IndexError:
            shape = ()
        return name, target, key, shape

    def scatter(self):
        name, target, key, shape = self._scatter_parts()
        source = self.operand(shape, overlapping=name)
        if self.chance(0.25):
            source = f"({target}[{key}] + {source})"
        guard = f"scatters_exactly({target}, {key}, {source}) and is_exact('add', {source})"
        self.emit(f"{target}{key.removeprefix('numpy.s_')} = {source}", guard)

    def scatter_in_place(self):
        _, target, key, _ = self._scatter_parts()
        guard = f"scatters_exactly({target}, {key}, False) and is_exact('multiply', {target})"
        operator = self.random.choice(list(ARITHMETIC.values()))
        self.emit(f"{target}{key.removeprefix('numpy.s_')} {operator}= {self.random.randint(1, 3)}", guard)

    def at(self):
        name, target, key, shape = self._scatter_parts()
        ufunc = self.random.choice(["add", "add", "add", "subtract", "multiply", "minimum", "maximum"])
        source = self.operand(shape, overlapping=name)
        if self.chance(0.5):
            source = f"np.array(noise({self.random.randrange(1000)}, {shape}, '{self.value(name).dtype}'))"
        # NumPy 2.4 misreads values that broadcast along some axes only.
        source = f"np.broadcast_to({source}, {shape})" if numpy.ndim(self.value(source)) else source
        kinds = f"numpy.result_type({target}, numpy.asarray({source})).kind"
        guard = f"{kinds} == {target}.dtype.kind and is_exact('{ufunc}', {target}, {source})"
        guard += f" and ({kinds} != 'c' or '{ufunc}' != 'multiply') and scatters_exactly({target}, {key}, False)"
        if ufunc in ("add", "subtract"):
            guard += f" and {self._in_any_order(target, f'numpy.broadcast_to({source}, {shape})')}"
        self.emit(f"np.{ufunc}.at({target}, {key}, {source})", guard)

    def put(self):
        _, target, shape = self._target()
        values = self.partner(shape if self.chance(0.5) else (3,))
        if self.chance(0.5):
            mode = self.random.choice(["raise", "wrap", "clip"])
            chosen = self._indices(math.prod(shape) * (1 if mode == "raise" else 2), self._index_shape(MOST_ELEMENTS))
            call = f"np.put({target}, {chosen}, {values}, '{mode}')"
        else:
            chosen = self._mask(target, shape)
            call = f"np.putmask({target}, {chosen}, {values})"
        self.emit(call, f"casts_exactly({values}, {target}.dtype) and not is_entangled({target}, {chosen}, {values})")

    def bincount(self):
        bins = self.random.choice([1, 7, self.elements or 20])
        shape = (math.prod(self.shape()),)
        weights = self.random.choice(["None", f"np.broadcast_to({self.partner(shape)}.real, {shape})"])
        guard = "True" if weights == "None" else self._in_any_order(f"{weights}.astype(float)")
        for _ in range(self.random.randint(1, 2)):
            indices = f"np.broadcast_to({self._indices(bins, shape, signed=False)}, {shape})"
            self.bind(f"np.bincount({indices}, {weights}, {self.random.choice([0, bins])})", guard)

    def scan(self):
        source, axis, _, _ = self._line()
        ufunc = self.random.choice(["add", "add", "add", "multiply", "minimum", "maximum", "logical_or"])
        call = f"np.{ufunc}.accumulate({source}, {axis})"
        if axis is None:
            ufunc, call = "add", f"np.{self.random.choice(['cumsum', 'nancumsum'])}({source})"
        guard = f"{source}.dtype.kind != 'c' or '{ufunc}' != 'multiply' and is_exact('add', {source})"
        self.bind(call, f"({guard}) and ('{ufunc}' != 'add' or {self._in_any_order(source)})")

    def thinning(self):
        source, axis, length, beside = self._line()
        counts = self._indices(3, (length,), signed=False)
        forms = [f"np.compress({self._mask(source, (length,))}, {source}, {axis})", f"np.flatnonzero({source})"]
        forms += [f"np.argwhere({source}.real > 2)", f"np.nonzero({source})[{self.random.choice([0, -1])}]"]
        forms += [f"np.repeat({source}, {counts}, {axis})"] * (2 * length * beside <= MOST_ELEMENTS)
        self.bind(self.random.choice(forms))

    def unvetted(self):
        """Indexes by any integers at hand, which earlier statements may have moved into or out of range."""
        names = [name for name in self.oracle.variables() if self.value(name).dtype.kind == "i"]
        indices = self.random.choice([name for name in names if name.startswith("index")] or names)
        target = self.array(writable=True)
        if self.value(target).ndim and self.value(indices).size * self.value(f"{target}[:1]").size <= MOST_ELEMENTS:
            action = self.random.choice([f"check({target}[{indices}])", f"{target}.__setitem__({indices}, 1)"])
            self.emit(f"check(out_of_range(lambda: {action}))", f"not is_entangled({target}, {indices})")

    def composition(self):
        source, shape = self._source()
        axis, other = self.axes(len(shape)), self.operand(shape)
        forms = [
            f"np.{self.random.choice(['nanmin', 'nanmax', 'ptp'])}({source}, {axis})",
            f"np.gradient({source}, 0.3, axis=-1, edge_order={self.random.randint(1, 2)})",
            f"np.diff({source}, axis=0, prepend=1)",
            f"np.append({source}, {other})",
            f"np.nan_to_num({source})",
            f"np.isclose({source}, {other}, atol=2.5)",
        ]
        if len(shape) > 1:
            forms.append(
                f"np.{self.random.choice(['tril', 'triu', 'diagonal'])}({source}, {self.random.randint(-2, 2)})"
            )
        self.bind(self.random.choice(forms), f"numpy.result_type({source}, {other}).kind != 'c'")


PICKING_WEIGHTS = {
    PickingWriter.gather: 20,
    PickingWriter.take: 8,
    PickingWriter.take_along_axis: 3,
    PickingWriter.scatter: 20,
    PickingWriter.scatter_in_place: 5,
    PickingWriter.at: 10,
    PickingWriter.put: 4,
    PickingWriter.bincount: 4,
    PickingWriter.scan: 12,
    PickingWriter.thinning: 4,
    PickingWriter.unvetted: 5,
    PickingWriter.composition: 4,
}
