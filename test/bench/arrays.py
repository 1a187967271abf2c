"""Makers of seeded inputs for sweep.py: each returns a function of a NumPy generator."""

import numpy as np


def f32(*shape, dtype=np.float32, scale=1.0):
    return lambda rng: np.asarray(rng.standard_normal(shape) * scale).astype(dtype)


def f64(*shape):
    return f32(*shape, dtype=np.float64)


def c64(*shape, dtype=np.complex64):
    return lambda rng: (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


def unit(*shape, dtype=np.float32):
    return lambda rng: rng.uniform(0.02, 0.98, shape).astype(dtype)


def ints(limit, *shape, dtype=np.int32):
    return lambda rng: rng.integers(0, limit, shape).astype(dtype)


def ascending(make):
    return lambda rng: np.sort(make(rng))


def positive_definite(*shape, dtype=np.float32):
    def make(rng):
        a = rng.standard_normal(shape)
        return (a @ a.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])).astype(dtype)

    return make
