"""Ops that combine the elements along some dimensions, or all those up to each position."""

import functools
import math

import torch

from .._hlo import Dims, Operand, Value, Window, elementwise, reduce_window, replaced, where
from .._sizes import Size, bound, product
from .table import Call, axis, lowers, require_elements, widened, with_axis


def _axes(x: Value, dims: Dims | int | None) -> list[int]:
    """No dimensions means all."""
    dims = [dims] if isinstance(dims, int) else dims
    return [axis(x, dim) for dim in dims] if dims and x.rank else list(range(x.rank))


def _count(x: Value, dims: Dims) -> Size:
    return product([x.shape[dim] for dim in dims])


def _reduce(opcode: str, call: Call, x: Value, dims: Dims | int | None = None, *_: object) -> Value:
    if opcode != "add":
        require_elements(call, [x.shape[dim] for dim in _axes(x, dims)])
    return widened(x.to(call.dtype)).reduce(opcode, _axes(x, dims)).reshape(call.shape)


lowers("sum.dim_IntList", "prims::sum")(functools.partial(_reduce, "add"))
lowers("amax", "max")(functools.partial(_reduce, "maximum"))
lowers("amin", "min")(functools.partial(_reduce, "minimum"))


def _accumulated(call: Call, x: Value) -> Value:
    """In the type that eager keeps a running sum or product in."""
    x = x.to(call.dtype)
    return x.to(torch.float64) if x.dtype == torch.float32 else widened(x)


@lowers("prod.dim_int", "prims::prod")
def multiply(call: Call, x: Value, dims: Dims | int | None, *_: object) -> Value:
    """Eager groups the factors by the processor's vectors, and any other grouping may overflow
    where that does not. So this has more range, and a zero cancels finite factors of any size.
    """
    x, dims = _accumulated(call, x), _axes(x, dims)
    if x.dtype.is_floating_point:
        has_zero = x.equals(0).reduce("or", dims).unreduce(x.shape, dims)
        x = where(has_zero & (elementwise("abs", x) < math.inf), elementwise("sign", x), x)
    return x.reduce("multiply", dims).reshape(call.shape)


lowers("prod")(lambda call, x, _dtype: multiply(call, x, None))


@lowers("any", "any.dim", "any.dims")
def any_(call: Call, x: Value, dims: Dims | int | None = None, *_: object) -> Value:
    return x.to(torch.bool).reduce("or", [] if dims == [] else _axes(x, dims)).reshape(call.shape)


@lowers("mean.dim")
def mean(call: Call, x: Value, dims: Dims | None, *_: object) -> Value:
    return _reduce("add", call, x, dims) / _count(x, _axes(x, dims))


@lowers("mean")
def mean_of_all(call: Call, x: Value, _dtype: object) -> Value:
    return mean(call, x, None)


@lowers("var_mean.correction")
def variance_and_mean(
    call: Call, x: Value, dims: Dims | None, correction: float | None, *_: object
) -> tuple[Value, Value]:
    x, dims = widened(x), _axes(x, dims)
    count = _count(x, dims)
    average = x.reduce("add", dims) / count
    deviation = x - average.unreduce(x.shape, dims)
    correction = 1 if correction is None else correction
    if isinstance(count, int) and isinstance(correction, int | float):
        freedom: Operand = max(count - correction, 0)
    else:
        freedom = elementwise("maximum", x.scalar(count) - correction, 0)
    variance = (deviation * deviation).reduce("add", dims) / freedom
    return variance.reshape(call.shape), average.reshape(call.shape)


@lowers("var.correction", "prims::var")
def variance(
    call: Call, x: Value, dims: Dims | None, correction: float | None, *_: object
) -> Value:
    return variance_and_mean(call, x, dims, correction)[0]


@lowers("_cdist_forward")
def distances(call: Call, a: Value, b: Value, p: float, _mode: int | None) -> Value:
    rows, columns = (
        widened(x).reshape(replaced(x.shape, x.rank - 2, *sizes))
        for x, sizes in ((a, (a.shape[-2], 1)), (b, (1, b.shape[-2])))
    )
    gaps, last = elementwise("abs", rows - columns), [len(call.shape)]
    if p == 0:
        return gaps.differs(0).to(gaps.dtype).reduce("add", last)
    if p == math.inf:
        return elementwise("maximum", gaps.reduce("maximum", last), 0)
    return elementwise("power", elementwise("power", gaps, p).reduce("add", last), 1 / p)


def _extreme(
    opcode: str, call: Call, x: Value, dim: int | None, _keep: bool
) -> tuple[Value, Value]:
    """The extreme along a dimension, and the first position that has it or NaN."""
    x, dim = (x.flatten(), 0) if dim is None else with_axis(x, dim)
    x = widened(x)
    require_elements(call, [x.shape[dim]])
    best = x.reduce(opcode, [dim])
    found = x.equals(best.unreduce(x.shape, [dim])) | x.is_nan()
    positions = x.iota(dim, torch.int32 if bound(x.shape[dim]) < 2**31 else torch.int64)
    first = where(found, positions, x.shape[dim]).reduce("minimum", [dim])
    return best.reshape(call.shape), first.reshape(call.shape)


lowers("max.dim")(functools.partial(_extreme, "maximum"))
lowers("min.dim")(functools.partial(_extreme, "minimum"))
lowers("argmax")(lambda *arguments: _extreme("maximum", *arguments)[1])
lowers("argmin")(lambda *arguments: _extreme("minimum", *arguments)[1])


def scan(x: Value, opcode: str, dim: int) -> Value:
    if 0 in x.shape:
        return x
    longest = bound(x.shape[dim])
    windows = replaced([Window()] * x.rank, dim, Window(longest, low=longest - 1))
    return reduce_window(x, opcode, windows, x.shape)


def _cumulative(opcode: str, call: Call, x: Value, dim: int, _dtype: object) -> Value:
    x, dim = with_axis(x, dim)
    return scan(_accumulated(call, x), opcode, dim).reshape(call.shape)


def _running_extreme(opcode: str, call: Call, x: Value, dim: int) -> tuple[Value, Value]:
    """The extreme so far, and the last position that has it or NaN."""
    x, dim = with_axis(widened(x), dim)
    best = scan(x, opcode, dim)
    last = scan(where(x.equals(best) | x.is_nan(), x.iota(dim), 0), "maximum", dim)
    return best.reshape(call.shape), last.reshape(call.shape)


lowers("cumsum")(functools.partial(_cumulative, "add"))
lowers("cumprod")(functools.partial(_cumulative, "multiply"))
lowers("cummax")(functools.partial(_running_extreme, "maximum"))
lowers("cummin")(functools.partial(_running_extreme, "minimum"))
