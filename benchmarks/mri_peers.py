"""The Bloch equations as one would write them in NumPy and in Numba. Each peer works wholly in the given precision.

A peer takes `Sequence.steps()` and `Phantom.columns()`, and gives a function that returns the signal, Mxy and Mz.
"""

import functools

import numpy


def _fields(steps):
    """Each step as Python numbers, which leave an array's precision alone, with its receiver's phasor or None."""
    columns = steps["gradient"].T.tolist() + [steps[name].tolist() for name in ("duration", "precession")]
    fields = zip(*columns, (steps["b1"] * steps["duration"]).tolist(), strict=True)
    receivers = numpy.where(steps["sampled"], numpy.exp(-1j * steps["receiver_phase"]), None).tolist()
    return list(zip(fields, receivers, strict=True))


def _spinor(flip, phase):
    angle = numpy.sqrt(abs(flip) ** 2 + phase**2)
    scale = numpy.sin(-angle / 2) / angle
    return numpy.cos(angle / 2) - 1j * (phase * scale), -1j * flip * scale


def numpy_afresh(steps, spins, dtype):
    """Vectorised over the spins, and evaluates the equations at every step."""
    x, y, z, density, t1, t2, off_resonance = (column.astype(dtype) for column in spins.values())
    fields = _fields(steps)

    def run():
        mxy, mz, signal = 0j * density, density, []
        for (gx, gy, gz, dt, precession, flip), receiver in fields:
            phase = gx * x + gy * y + gz * z + off_resonance * dt + precession
            if flip:
                a, b = _spinor(flip, phase)
                mxy, mz = (
                    2 * a.conj() * b * mz + a.conj() ** 2 * mxy - b**2 * mxy.conj(),
                    (abs(a) ** 2 - abs(b) ** 2) * mz - 2 * (a * b * mxy.conj()).real,
                )
                mxy *= numpy.exp(-dt / t2)
            else:
                mxy *= numpy.exp(-dt / t2 - 1j * phase)
            mz = density + (mz - density) * numpy.exp(-dt / t1)
            if receiver is not None:
                signal.append(mxy.sum() * receiver)
        return numpy.array(signal), mxy, mz

    return run


def numpy_reusing(steps, spins, dtype):
    """Keeps the rotation while the field stays the same, and the decay while the duration does. With no RF it works in
    place, and leaves Mz until it is needed."""
    x, y, z, density, t1, t2, off_resonance = (column.astype(dtype) for column in spins.values())
    fields = _fields(steps)

    def run():
        mxy, mz, signal, last_field, last_dt, waited = 0j * density, density, [], None, None, 0.0
        for field, receiver in fields:
            gx, gy, gz, dt, precession, flip = field
            if field != last_field:
                if dt != last_dt:
                    e1, e2 = numpy.exp(-dt / t1), numpy.exp(-dt / t2)
                phase, last_field, last_dt = gx * x + gy * y + gz * z + off_resonance * dt + precession, field, dt
                if flip:
                    a, b = _spinor(flip, phase)
                    tip, turn, mirror = 2 * a.conj() * b * e2, a.conj() ** 2 * e2, b**2 * e2
                    keep, lift = abs(a) ** 2 - abs(b) ** 2, 2 * a * b
                else:
                    turn = e2 * numpy.cos(phase) - 1j * (e2 * numpy.sin(phase))
            if flip:
                if waited:
                    mz, waited = density + (mz - density) * numpy.exp(-waited / t1), 0.0
                mirrored = mxy.conj()
                mxy, mz = tip * mz + turn * mxy - mirror * mirrored, keep * mz - (lift * mirrored).real
                mz = density + (mz - density) * e1
            else:
                mxy *= turn
                waited += dt
            if receiver is not None:
                signal.append(mxy.sum() * receiver)
        return numpy.array(signal), mxy, density + (mz - density) * numpy.exp(-waited / t1)

    return run


@functools.cache
def _compiled_loop(real, pair):
    import numba

    two, i = real(2), pair(1j)

    @numba.njit(parallel=True, fastmath=True, error_model="numpy")
    def loop(gradient, duration, precession, flips, sampled, x, y, z, density, t1, t2, off_resonance, signals, ends):
        threads = len(signals)
        for thread in numba.prange(threads):
            for spin in range(len(x) * thread // threads, len(x) * (thread + 1) // threads):
                mxy, mz, sample = pair(0), density[spin], 0
                for step in range(len(duration)):
                    dt, flip, g = duration[step], flips[step], gradient[step]
                    phase = (
                        g[0] * x[spin] + g[1] * y[spin] + g[2] * z[spin] + off_resonance[spin] * dt + precession[step]
                    )
                    if flip != 0:
                        angle = numpy.sqrt(flip.real * flip.real + flip.imag * flip.imag + phase * phase)
                        scale = numpy.sin(-angle / two) / angle
                        a, b = numpy.cos(angle / two) - i * (phase * scale), -i * flip * scale
                        a_bar, mirrored = a.conjugate(), mxy.conjugate()
                        mxy = two * a_bar * b * mz + a_bar * a_bar * mxy - b * b * mirrored
                        mz = (a * a_bar - b * b.conjugate()).real * mz - two * (a * b * mirrored).real
                    else:
                        mxy *= numpy.cos(phase) - i * numpy.sin(phase)
                    mxy *= numpy.exp(-dt / t2[spin])
                    mz = density[spin] + (mz - density[spin]) * numpy.exp(-dt / t1[spin])
                    if sampled[step]:
                        signals[thread, sample] += mxy
                        sample += 1
                ends[0, spin], ends[1, spin] = mxy, mz

    return loop


def numba_afresh(steps, spins, dtype):
    """A parallel loop over the spins, each of which goes through every step."""
    import numba

    real, pair = dtype, numpy.result_type(dtype, numpy.complex64).type
    loop = _compiled_loop(real, pair)
    table = [steps[name].astype(real) for name in ("gradient", "duration", "precession")]
    table += [(steps["b1"] * steps["duration"]).astype(pair), steps["sampled"]]
    columns = [column.astype(real) for column in spins.values()]
    receivers = numpy.exp(-1j * steps["receiver_phase"][steps["sampled"]])

    def run():
        signals, ends = (
            numpy.zeros((numba.get_num_threads(), len(receivers)), pair),
            numpy.empty((2, len(columns[0])), pair),
        )
        loop(*table, *columns, signals, ends)
        return signals.sum(axis=0) * receivers, ends[0], ends[1].real

    return run
