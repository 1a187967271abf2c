"""Follows jax_debug_nans and jax_debug_infs."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from kiln._jax import internals


class InvalidValue(FloatingPointError):
    """A compiled program has returned what the user asked JAX to stop at."""


def check_results(name: str, results: Iterable[NDArray[Any]]) -> None:
    stops_at_nan, stops_at_infinity = internals.debugs_nans(), internals.debugs_infinities()
    for result in results:
        if not jax.numpy.issubdtype(result.dtype, jax.numpy.inexact):
            continue
        if stops_at_nan and np.isnan(result).any():
            raise InvalidValue(f"invalid value (nan) encountered in {name}")
        if stops_at_infinity and np.isinf(result).any():
            raise InvalidValue(f"invalid value (inf) encountered in {name}")


def is_on() -> bool:
    return internals.debugs_nans() or internals.debugs_infinities()
