"""Views and copies. A value has no strides, so both only rearrange elements."""

import itertools
from collections.abc import Sequence

import torch

from .._hlo import Dims, Scalar, Value, concatenate, replaced, where
from .._strides import memory_order
from .indexing import gather, scatter
from .table import Call, Traced, axis, lowers


@lowers("alias", "clone", "detach", "lift_fresh_copy", "_to_copy", "prims::convert_element_type")
@lowers("view", "_unsafe_view", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims")
def reshape(call: Call, x: Value, *_: object) -> Value:
    return x.reshape(call.shape)


@lowers("view.dtype")
def reinterpret(call: Call, x: Value, dtype: torch.dtype) -> Value:
    bits = x.to(torch.uint8) if x.dtype == torch.bool else x
    dtype = torch.uint8 if dtype == torch.bool else dtype
    shape = list(x.shape)
    if dtype.itemsize < x.dtype.itemsize:
        shape.append(x.dtype.itemsize // dtype.itemsize)
    elif dtype.itemsize > x.dtype.itemsize:
        shape = list(call.shape)
        bits = bits.reshape([*shape, dtype.itemsize // x.dtype.itemsize])
    return bits.emit("bitcast-convert", results=[(dtype, shape)]).reshape(call.shape)


@lowers("expand")
def expand(call: Call, x: Value, *_: object) -> Value:
    return x.expand(call.shape)


@lowers("prims::broadcast_in_dim")
def broadcast(call: Call, x: Value, shape: Dims, dims: Dims) -> Value:
    return x.broadcast(shape, dims)


@lowers("copy", "fill.Tensor")
def copy(call: Call, _target: Value, source: Value, *_: object) -> Value:
    return source.expand(call.shape)


@lowers("permute")
def permute(call: Call, x: Value, order: Dims) -> Value:
    return x.transpose([axis(x, dim) for dim in order])


@lowers("flip", "prims::rev")
def flip(call: Call, x: Value, dims: Dims) -> Value:
    return x.reverse([axis(x, dim) for dim in dims]) if x.rank else x


@lowers("repeat")
def repeat(call: Call, x: Value, counts: Dims) -> Value:
    sizes = [1] * (len(counts) - x.rank) + list(x.shape)
    tiles = list(itertools.chain(*zip(counts, sizes, strict=True)))
    return x.reshape(sizes).broadcast(tiles, range(1, len(tiles), 2)).reshape(call.shape)


@lowers("slice.Tensor")
def slice_(call: Call, x: Value, dim: int, start: int | None, end: int | None, step: int) -> Value:
    kept = range(x.shape[dim])[start:end:step]
    return x.slice(axis(x, dim), kept.start, len(kept), step)


@lowers("select.int")
def select(call: Call, x: Value, dim: int, index: int) -> Value:
    return x.slice(axis(x, dim), index % x.shape[dim], 1).reshape(call.shape)


@lowers("split_with_sizes")
def split(call: Call, x: Value, sizes: Dims, dim: int) -> list[Value]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.slice(axis(x, dim), start, size) for start, size in zip(starts, sizes, strict=False)]


@lowers("slice_scatter")
def slice_scatter(
    call: Call, x: Value, part: Value, dim: int, start: int | None, end: int | None, step: int
) -> Value:
    dim = axis(x, dim)
    kept = range(x.shape[dim])[start:end:step]
    if not kept:
        return x
    part = part.to(x.dtype).expand(replaced(x.shape, dim, len(kept)))
    if step == 1:
        starts = replaced([0] * x.rank, dim, kept.start)
        corner = [call.module.full(each, torch.int64) for each in starts]
        guarded = x.guarded(part, lambda: x.slice(dim, kept.start, len(kept)))
        return x.write("dynamic-update-slice", guarded, *corner)
    padding = {dim: (kept.start, x.shape[dim] - 1 - kept[-1], step - 1)}
    covered = call.module.full(True, torch.bool, part.shape).pad(False, padding)
    return where(covered, part.pad(0, padding), x)


@lowers("select_scatter")
def select_scatter(call: Call, x: Value, part: Value, dim: int, index: int) -> Value:
    index %= x.shape[dim]
    part = part.reshape(replaced(x.shape, axis(x, dim), 1))
    return slice_scatter(call, x, part, dim, index, index + 1, 1)


@lowers("cat")
def cat(call: Call, parts: Sequence[Value], dim: int) -> Value:
    # An empty vector may join tensors of any rank.
    parts = [part.to(call.dtype) for part in parts if part.rank == len(call.shape)]
    return concatenate(parts, axis(parts[0], dim))


@lowers("constant_pad_nd")
def pad(call: Call, x: Value, amounts: Dims, fill: Scalar) -> Value:
    pairs = zip(amounts[::2], amounts[1::2], strict=True)
    return x.pad(fill, {x.rank - 1 - i: (low, high, 0) for i, (low, high) in enumerate(pairs)})


@lowers("diagonal")
def diagonal(call: Call, x: Value, offset: int, row_dim: int, column_dim: int) -> Value:
    dims = [axis(x, row_dim), axis(x, column_dim)]
    rows, columns = (x.shape[dim] for dim in dims)
    matrices = x.transpose([dim for dim in range(x.rank) if dim not in dims] + dims)
    flat = matrices.reshape([*call.shape[:-1], rows * columns])
    first = offset if offset >= 0 else -offset * columns
    return flat.slice(flat.rank - 1, first, call.shape[-1], columns + 1)


@lowers("diagonal_scatter")
def diagonal_scatter(
    call: Call, x: Value, part: Value, offset: int, row_dim: int, column_dim: int
) -> Value:
    steps = call.module.iota(part.shape[-1:], 0)
    indices = {
        axis(x, row_dim): steps + max(-offset, 0),
        axis(x, column_dim): steps + max(offset, 0),
    }
    return scatter(x, dict(sorted(indices.items())), x.rank - 2, part, None)


@lowers("unfold")
def unfold(call: Call, x: Value, dim: int, size: int, step: int) -> Value:
    if x.rank == 0:
        return x.expand(call.shape)
    dim = axis(x, dim)
    shape = [call.shape[dim], size]
    positions = call.module.iota(shape, 0) * step + call.module.iota(shape, 1)
    windows = gather(x, {dim: positions}, dim)
    return windows.transpose([*replaced(range(windows.rank), dim + 1), dim + 1])


def _storage_and_positions(
    call: Call, shape: Dims, strides: Dims, offset: int | None
) -> tuple[Value, Value]:
    """The memory behind the first argument as a vector, and where a view's elements lie in it."""
    x: Traced = call.arguments[0]
    owner, order = x.owner, memory_order(x.owner.fake)
    first = int(
        (x.fake.storage_offset() if offset is None else offset) - owner.fake.storage_offset()
    )
    last = first + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if order is None or (all(shape) and not 0 <= first <= last < owner.fake.numel()):
        raise NotImplementedError("where it may reach memory that is not part of its input")
    storage = owner.value.transpose(order).flatten()
    return storage, _positions(call, shape, strides, first)


def _positions(call: Call, shape: Dims, strides: Dims, first: int) -> Value:
    steps = (call.module.iota(shape, dim) * stride for dim, stride in enumerate(strides))
    return sum(steps, call.module.full(first, torch.int64, shape))


@lowers("as_strided")
def as_strided(call: Call, _x: Value, shape: Dims, strides: Dims, offset: int | None) -> Value:
    storage, positions = _storage_and_positions(call, shape, strides, offset)
    return gather(storage, {0: positions}, 0)


@lowers("as_strided_scatter")
def as_strided_scatter(
    call: Call, x: Value, part: Value, shape: Dims, strides: Dims, offset: int | None
) -> Value:
    storage, positions = _storage_and_positions(call, shape, strides, offset)
    _, own_positions = _storage_and_positions(call, x.shape, call.arguments[0].fake.stride(), None)
    return gather(scatter(storage, {0: positions}, 0, part, None), {0: own_positions}, 0)
