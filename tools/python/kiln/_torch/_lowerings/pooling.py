"""Pooling over the last dimensions, and its gradients."""

import functools
from collections.abc import Sequence

import torch

from .._hlo import Dims, Value, Window, elementwise, reduce_window, replaced, where
from .._sizes import Shape, bound, product
from .indexing import scatter
from .table import Call, lowers, per_dimension, widened


def _windows(
    x: Value, rank: int, sizes: Dims, strides: Dims, padding: Dims, dilations: Dims = (1,)
) -> list[Window]:
    """A window for each dimension of `x`, of which the last `rank` are pooled."""
    settings = (per_dimension(each, rank) for each in (sizes, strides or sizes, padding, dilations))
    return [Window()] * (x.rank - rank) + list(map(Window, *settings))


def _max_pool(
    rank: int,
    call: Call,
    x: Value,
    sizes: Dims,
    strides: Dims,
    padding: Dims,
    dilations: Dims,
    _ceil: bool,
) -> tuple[Value, Value]:
    x = widened(x)
    windows = _windows(x, rank, sizes, strides, padding, dilations)
    plane = x.shape[-rank:]
    count = product(plane)
    dtype = torch.int32 if bound(count) < 2**31 else torch.int64
    positions = call.module.iota([count], 0, dtype).reshape(plane).expand(x.shape)

    def better(a: Value, a_position: Value, b: Value, b_position: Value) -> Value:
        """The first maximum, or the last NaN."""
        larger = (b > a) | (b.equals(a) & (b_position < a_position))
        take_b = larger | (b.is_nan() & (~a.is_nan() | (b_position > a_position)))
        return where(take_b, b, a).emit("tuple", where(take_b, b_position, a_position))

    starts = x.scalar(x.identity_of("maximum")), positions.scalar(count)
    window = list(map(Window.fitted, windows, x.shape, call.shape))
    reducer = call.module.function([x.dtype, dtype] * 2, better)
    chosen = x.emit("reduce-window", positions, *starts, window=window, to_apply=reducer).element(1)
    # The maxima come from a plain reduction, which is all that is left when no one reads positions.
    return reduce_window(x, "maximum", windows, call.shape), chosen.cropped(call.shape)


def _add_at(rank: int, gradient: Value, x: Value, positions: Value) -> Value:
    """Sends each gradient to its position in the plane of the last `rank` dimensions."""
    batch = x.rank - rank
    planes = gradient.scalar(0).expand([*x.shape[:batch], product(x.shape[batch:])])
    indices = {dim: positions.iota(dim) for dim in range(batch)} | {batch: positions}
    return scatter(planes, indices, 0, gradient, "add").reshape(x.shape)


def _max_pool_backward(rank: int, call: Call, gradient: Value, x: Value, *rest: Value) -> Value:
    return _add_at(rank, gradient, x, rest[-1])


def _divisors(
    x: Value, windows: Sequence[Window], pooled: Shape, count_padding: bool, override: int | None
) -> Value:
    """What the sum of each window over `x` is divided by."""
    divisors = x.scalar(override or 1)
    for dim, window in enumerate(windows):
        if override or window.size == 1:
            continue
        margin = window.low if count_padding else 0
        start = x.computation.iota([pooled[dim]], 0) * window.stride - window.low
        end = elementwise("minimum", start + window.size, x.shape[dim] + margin)
        counts = end - elementwise("maximum", start, -margin)
        divisors *= counts.to(x.dtype).reshape([pooled[dim], *[1] * (x.rank - 1 - dim)])
    return divisors


def _average_pool(
    rank: int,
    call: Call,
    x: Value,
    sizes: Dims,
    strides: Dims,
    padding: Dims,
    _ceil: bool,
    count_padding: bool,
    override: int | None,
) -> Value:
    x, windows = widened(x), _windows(x, rank, sizes, strides, padding)
    sums = reduce_window(x, "add", windows, call.shape)
    return sums / _divisors(x, windows, call.shape, count_padding, override)


def _average_pool_backward(
    rank: int,
    call: Call,
    gradient: Value,
    x: Value,
    sizes: Dims,
    strides: Dims,
    padding: Dims,
    _ceil: bool,
    count_padding: bool,
    override: int | None,
) -> Value:
    x, windows = widened(x), _windows(x, rank, sizes, strides, padding)
    shares = widened(gradient) / _divisors(x, windows, gradient.shape, count_padding, override)
    return reduce_window(shares, "add", [window.transposed() for window in windows], x.shape)


def _adaptive_average(call: Call, x: Value, backward: bool) -> Value:
    """Averages bins that may overlap, a dimension at a time; or sends gradients back to them."""
    x = widened(x)
    for dim, (before, after) in enumerate(zip(x.shape, call.shape, strict=True)):
        length, bins = (after, before) if backward else (before, after)
        if length == bins:
            continue
        if not backward and bins != 0 and length % bins == 0:
            split = x.reshape(replaced(x.shape, dim, bins, length // bins))
            x = split.reduce("add", [dim + 1]) / (length // bins)
            continue
        pairs = x.unreduce(replaced(x.shape, dim, before, after), [dim + 1])
        position, number = pairs.iota(dim + backward), pairs.iota(dim + 1 - backward)
        start, end = number * length / bins, ((number + 1) * length + (bins - 1)) / bins
        shares = pairs / (end - start).to(x.dtype)
        x = where((start <= position) & (position < end), shares, 0).reduce("add", [dim])
    return x


for _rank in (2, 3):
    lowers(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    lowers(f"max_pool{_rank}d_with_indices_backward", f"adaptive_max_pool{_rank}d_backward")(
        functools.partial(_max_pool_backward, _rank)
    )
    lowers(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
    lowers(f"avg_pool{_rank}d_backward")(functools.partial(_average_pool_backward, _rank))
    lowers(f"_adaptive_avg_pool{_rank}d")(lambda call, x, _: _adaptive_average(call, x, False))
    lowers(f"_adaptive_avg_pool{_rank}d_backward")(
        lambda call, gradient, _: _adaptive_average(call, gradient, True)
    )
