"""Factorisations of one matrix of 1,000 rows in each type, for the sweep, with NumPy's as twins."""

import functools

import jax.numpy as jnp
import numpy as np

ROWS = 1000
TYPES = {"f32": np.float32, "f64": np.float64, "c64": np.complex64, "c128": np.complex128}


def general(dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, ROWS, ROWS)) / ROWS**0.5
    a = real + 1j * imaginary if np.dtype(dtype).kind == "c" else real
    return (a + 3 * np.eye(ROWS)).astype(dtype)


def positive_definite(dtype):
    a = general(dtype)
    return a @ a.conj().T


def program(name, make, dtype):
    return getattr(jnp.linalg, name), (make(dtype),), getattr(np.linalg, name)


INPUTS = {
    "cholesky": positive_definite,
    "inv": general,
    "qr": general,
    "eigvalsh": positive_definite,
}
PROGRAMS = {
    f"factorisation.{name}_{suffix}": functools.partial(program, name, make, dtype)
    for name, make in INPUTS.items()
    for suffix, dtype in TYPES.items()
}
