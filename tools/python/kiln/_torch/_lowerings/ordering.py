"""Sorting. NaN is the largest, the two zeros are equal, and equal elements keep their order."""

import functools
import math

import torch

from .._hlo import Operand, Value, replaced, where
from .._sizes import Size, bound
from .._strides import inverse
from .indexing import along, checked, gather
from .table import Call, lowers, require_elements, widened, with_axis


def _keys(x: Value) -> Value:
    """Numbers whose total order is PyTorch's order of `x`."""
    x = widened(x)
    return where(x.is_nan(), math.nan, where(x.equals(0), 0, x)) if x.dtype.is_floating_point else x


def sorting_positions(x: Value, dim: int, descending: bool) -> Value:
    keys, positions = _keys(x), x.iota(dim, torch.int32)
    order = {"type": "TOTALORDER"} if keys.dtype.is_floating_point else {}
    comparator = x.computation.function(
        [keys.dtype, keys.dtype, torch.int32, torch.int32],
        lambda a, b, *_: a.emit("compare", b, direction="GT" if descending else "LT", **order),
    )
    pair = keys.emit("sort", positions, dimensions=[dim], is_stable=True, to_apply=comparator)
    return pair.element(1)


def _with_elements(call: Call, x: Value, dim: int, positions: Value) -> tuple[Value, Value]:
    return gather(x, along(dim, positions), 0).reshape(call.shape), positions.reshape(call.shape)


@lowers("sort")
def sort(call: Call, x: Value, dim: int, descending: bool) -> tuple[Value, Value]:
    x, dim = with_axis(x, dim)
    return _with_elements(call, x, dim, sorting_positions(x, dim, descending))


@lowers("sort.stable")
def stable_sort(
    call: Call, x: Value, _stable: bool, dim: int, descending: bool
) -> tuple[Value, Value]:
    return sort(call, x, dim, descending)


@lowers("topk")
def top_k(
    call: Call, x: Value, k: Size, dim: int, largest: bool, _sorted: bool
) -> tuple[Value, Value]:
    x, dim = with_axis(x, dim)
    order = [*replaced(range(x.rank), dim), dim]
    most = min(bound(k), bound(x.shape[dim]))
    positions = _keys(x).transpose(order).emit("topk", k=most, largest=largest).element(1)
    return _with_elements(call, x, dim, positions.transpose(inverse(order)).slice(dim, 0, k))


@lowers("kthvalue")
def kth_value(call: Call, x: Value, k: Size, dim: int, _keep: bool) -> tuple[Value, Value]:
    x, dim = with_axis(x, dim)
    return _with_elements(call, x, dim, sorting_positions(x, dim, False).slice(dim, k - 1, 1))


def _median(skip_nan: bool, call: Call, x: Value, dim: int, _keep: bool) -> tuple[Value, Value]:
    """The lower of the middle elements."""
    x, dim = with_axis(x, dim)
    length = x.shape[dim]
    require_elements(call, [length])
    numbers = (~x.is_nan()).to(torch.int32).reduce("add", [dim]).reshape(replaced(x.shape, dim, 1))
    rank = (numbers - 1) / 2
    if not skip_nan:
        rank = where(numbers < length, numbers, rank)
    positions = gather(sorting_positions(x, dim, False), along(dim, rank), 0)
    return _with_elements(call, x, dim, positions)


def _median_of_all(skip_nan: bool, call: Call, x: Value) -> Value:
    if 0 in x.shape:
        return call.module.full(math.nan, torch.float32)
    return _median(skip_nan, call, x.flatten(), 0, False)[0]


lowers("median")(functools.partial(_median_of_all, False))
lowers("median.dim")(functools.partial(_median, False))
lowers("nanmedian")(functools.partial(_median_of_all, True))
lowers("nanmedian.dim")(functools.partial(_median, True))


@lowers("searchsorted.Tensor", "searchsorted.Scalar")
def search(
    call: Call,
    rows: Value,
    sought: Operand,
    _narrow: bool,
    right: bool,
    side: str | None = None,
    order: Value | None = None,
) -> Value:
    """Counts the elements of a sorted row that come before each one sought, a bit at a time."""
    rows, sought = call.promote(rows, sought)
    last, length = rows.rank - 1, rows.shape[-1]
    if order is not None:
        rows = gather(rows, along(last, checked(call, order, length)), 0)
    count = call.module.full(0, torch.int64, sought.shape)
    for bit in reversed(range(bound(length).bit_length())):
        trial = count + (1 << bit)
        element = gather(rows, along(last, trial - 1) if last else {0: trial - 1}, 0)
        after = element > sought if right or side == "right" else element >= sought
        count = where(after | (trial > length), count, trial)
    return count


@lowers("bucketize.Tensor", "bucketize.Scalar")
def bucketize(call: Call, x: Operand, boundaries: Value, narrow: bool, right: bool) -> Value:
    return search(call, boundaries, x, narrow, right)
