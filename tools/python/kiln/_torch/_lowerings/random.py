"""Random numbers, from Philox streams of the module's seed."""

import math

import torch

from .._hlo import Operand, Scalar, Value, concatenate, elementwise
from .._sizes import Size, bound, product
from .ordering import sorting_positions
from .table import Call, arithmetic_type, lowers

_STREAM_BITS = 44  # No array needs more counters than this, so streams never meet.


def _bits(call: Call, dtype: torch.dtype) -> Value:
    seed, stream = call.module.new_random_stream()
    counter = call.module.full(stream << _STREAM_BITS, torch.uint64, [1])
    state = concatenate([seed.bitcast(torch.uint64).reshape([1]), counter], 0)
    # The numbers must not depend on the bounds, so symbolic sizes take the first of a sequence.
    count = product(call.shape)
    results = [
        (torch.uint64, state.shape),
        (dtype, call.shape if count == bound(count) else [bound(count)]),
    ]
    bits = state.emit("rng-bit-generator", results=results, algorithm="rng_philox").element(1)
    return bits if bits.shape == call.shape else bits.slice(0, 0, count).reshape(call.shape)


def _unit_interval(call: Call, dtype: torch.dtype) -> Value:
    """Uniform in [0, 1), with no more bits than the type holds, so that none rounds up to 1."""
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    bits = _bits(call, torch.uint64 if dtype == torch.float64 else torch.uint32)
    kept = elementwise("shift-right-logical", bits, 8 * bits.dtype.itemsize - digits)
    return kept.to(arithmetic_type(dtype)) * 2.0**-digits


def _require(call: Call, holds: Value | bool, condition: str) -> None:
    """Checks the parameters of a distribution: numbers at once, and tensors in the call."""
    message = f"{call.op} expects {condition}"
    if isinstance(holds, Value):
        call.module.check(holds, message)
    elif not holds:
        raise RuntimeError(message)


@lowers("rand", "rand_like")
def rand(call: Call, *_: object) -> Value:
    return _unit_interval(call, call.dtype)


@lowers("uniform", "prims::uniform")
def uniform(call: Call, _like: object, low: float, high: float, *_: object) -> Value:
    limits = torch.finfo(call.dtype)
    _require(call, limits.min <= low <= high <= limits.max, "finite bounds with from <= to")
    return rand(call) * (high - low) + low


@lowers("bernoulli.p", "bernoulli.Tensor")
def bernoulli(call: Call, _like: Value, p: Value | float, *_: object) -> Value:
    _require(call, p >= 0, "p >= 0")
    _require(call, p <= 1, "p <= 1")
    return _unit_interval(call, torch.float32) < call.cast(p, torch.float32)


lowers("bernoulli")(lambda call, p, *_: bernoulli(call, p, p))


@lowers("randn", "randn_like")
def randn(call: Call, *_: object) -> Value:
    """The Box-Muller transform."""
    u, v = (_unit_interval(call, arithmetic_type(call.dtype)) for _ in range(2))
    radius = elementwise("sqrt", elementwise("log", 1 - u) * -2)
    return radius * elementwise("cosine", v * math.tau)


@lowers("prims::normal")
def normal(call: Call, _shape: object, mean: Scalar, deviation: Scalar, *_: object) -> Value:
    return randn(call) * deviation + mean


@lowers("normal.Tensor_Tensor", "normal.float_Tensor")
def normal_of_tensors(call: Call, mean: Operand, deviation: Value, *_: object) -> Value:
    _require(call, deviation >= 0, "std >= 0")
    return randn(call) * call.cast(deviation) + call.cast(mean)


def _integers(call: Call, low: Size, high: Size) -> Value:
    _require(call, bound(high - low) > 0, "from < to")
    call.module.require(high - low - 1)
    return (_bits(call, torch.uint64) % (high - low)).to(torch.int64) + low


lowers("randint")(lambda call, high, *_: _integers(call, 0, high))
lowers("randint.low")(lambda call, low, high, *_: _integers(call, low, high))
lowers("randint_like")(lambda call, _like, high, *_: _integers(call, 0, high))
lowers("randint_like.low_dtype")(lambda call, _like, low, high, *_: _integers(call, low, high))


@lowers("randperm")
def permutation(call: Call, *_: object) -> Value:
    return sorting_positions(_bits(call, torch.uint64), 0, descending=False)
