"""Views and copies. A value has no strides, so both only rearrange elements."""

import itertools
from collections.abc import Sequence

import torch

from .._hlo import Dims, Scalar, Value, concatenate, replaced, where
from .._sizes import Shape, Size, Symbolic, bound, fixed, from_either_end, greatest, least, product
from .._strides import dense_order
from .indexing import gather, scatter
from .table import Call, Traced, axis, lowers


@lowers("alias", "clone", "detach", "lift_fresh_copy", "_to_copy", "prims::convert_element_type")
@lowers("view", "_unsafe_view", "unsqueeze")
def reshape(call: Call, x: Value, *_: object) -> Value:
    return x.reshape(call.shape)


@lowers("squeeze", "squeeze.dim", "squeeze.dims")
def squeeze(call: Call, x: Value, dims: Dims | int | None = None) -> Value:
    """PyTorch traced a symbolic size as if it were never 1."""
    dims = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    for size in (x.shape[dim] for dim in dims if x.rank):
        if isinstance(size, Symbolic):
            call.module.require(greatest(size - 2, -size))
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
def broadcast(call: Call, x: Value, shape: Shape, dims: Dims) -> Value:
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
def repeat(call: Call, x: Value, counts: Shape) -> Value:
    sizes = [*[1] * (len(counts) - x.rank), *x.shape]
    tiles = list(itertools.chain(*zip(counts, sizes, strict=True)))
    return x.reshape(sizes).broadcast(tiles, range(1, len(tiles), 2)).reshape(call.shape)


def _require_equal(call: Call, a: Size, b: Size) -> None:
    call.module.require(a - b, b - a)


def _kept(length: Size, start: Size | None, end: Size | None, step: int) -> tuple[Size, Size]:
    """Where a slice starts unless it is empty, and how many elements it has."""
    first = 0 if start is None else greatest(from_either_end(start, length), 0)
    limit = length if end is None else least(from_either_end(end, length), length)
    return first, (greatest(limit - first, 0) + (fixed(step) - 1)) // step


@lowers("slice.Tensor")
def slice_(
    call: Call, x: Value, dim: int, start: Size | None, end: Size | None, step: int
) -> Value:
    first, count = _kept(x.shape[dim], start, end, step)
    _require_equal(call, count, call.shape[dim])
    return x.slice(axis(x, dim), first, call.shape[dim], step)


def _position(call: Call, index: Size, length: Size) -> Size:
    position = from_either_end(index, length)
    call.module.require(position, length - 1 - position)
    return position


@lowers("select.int")
def select(call: Call, x: Value, dim: int, index: Size) -> Value:
    return x.slice(axis(x, dim), _position(call, index, x.shape[dim]), 1).reshape(call.shape)


@lowers("split_with_sizes")
def split(call: Call, x: Value, sizes: Shape, dim: int) -> list[Value]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.slice(axis(x, dim), start, size) for start, size in zip(starts, sizes, strict=False)]


def _written(call: Call, x: Value, part: Value, dim: int, first: Size) -> Value:
    corner = [call.module.full(each, torch.int64) for each in replaced([0] * x.rank, dim, first)]
    guarded = x.guarded(part.to(x.dtype), lambda: x.slice(dim, first, part.shape[dim]))
    return x.write("dynamic-update-slice", guarded, *corner)


@lowers("slice_scatter")
def slice_scatter(
    call: Call, x: Value, part: Value, dim: int, start: Size | None, end: Size | None, step: int
) -> Value:
    dim = axis(x, dim)
    first, count = _kept(x.shape[dim], start, end, step)
    if count == 0:
        return x
    if part.rank == x.rank and part.shape[dim] != 1:  # Its spelling is simpler.
        _require_equal(call, count, part.shape[dim])
        count = part.shape[dim]
    part = part.to(x.dtype).expand(replaced(x.shape, dim, count))
    if step == 1:
        return _written(call, x, part, dim, first)
    last = first + greatest((count - 1) * step, -1)
    padding = {dim: (first, x.shape[dim] - 1 - last, step - 1)}
    covered = call.module.full(True, torch.bool, part.shape).pad(False, padding)
    return where(covered.conform(x.shape), part.pad(0, padding).conform(x.shape), x)


@lowers("select_scatter")
def select_scatter(call: Call, x: Value, part: Value, dim: int, index: Size) -> Value:
    position = _position(call, index, x.shape[dim])
    return _written(
        call, x, part.reshape(replaced(x.shape, axis(x, dim), 1)), axis(x, dim), position
    )


@lowers("cat")
def cat(call: Call, parts: Sequence[Value], dim: int) -> Value:
    # An empty vector may join tensors of any rank.
    parts = [part.to(call.dtype) for part in parts if part.rank == len(call.shape)]
    return concatenate(parts, axis(parts[0], dim))


@lowers("constant_pad_nd")
def pad(call: Call, x: Value, amounts: Shape, fill: Scalar) -> Value:
    pairs = zip(amounts[::2], amounts[1::2], strict=True)
    return x.pad(fill, {x.rank - 1 - i: (low, high, 0) for i, (low, high) in enumerate(pairs)})


@lowers("diagonal")
def diagonal(call: Call, x: Value, offset: int, row_dim: int, column_dim: int) -> Value:
    dims = [axis(x, row_dim), axis(x, column_dim)]
    rows, columns = (x.shape[dim] for dim in dims)
    matrices = x.transpose([dim for dim in range(x.rank) if dim not in dims] + dims)
    length = least(rows + least(offset, 0), columns - greatest(offset, 0))
    _require_equal(call, greatest(length, 0), call.shape[-1])
    if isinstance(columns, Symbolic):
        steps = call.module.iota(call.shape[-1:], 0)
        indices = {
            x.rank - 2: steps + greatest(-offset, 0),
            x.rank - 1: steps + greatest(offset, 0),
        }
        return gather(matrices, indices, x.rank - 2)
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
    call.module.require(x.shape[dim] - size)
    positions = call.module.iota(shape, 0) * step + call.module.iota(shape, 1)
    windows = gather(x, {dim: positions}, dim)
    return windows.transpose([*replaced(range(windows.rank), dim + 1), dim + 1])


def _storage_and_positions(
    call: Call, shape: Shape, strides: Shape, offset: Size | None
) -> tuple[Value, Value]:
    """The memory behind the first argument as a vector, and where a view's elements lie in it."""
    x: Traced = call.arguments[0]
    owner, size = x.owner, call.symbols.size
    order = dense_order(owner.value.shape, list(map(size, owner.fake.stride())))
    start = size(x.fake.storage_offset()) if offset is None else offset
    first = start - size(owner.fake.storage_offset())
    last = first + sum((count - 1) * stride for count, stride in zip(shape, strides, strict=True))
    margins = [] if 0 in shape else [first, last - first, product(owner.value.shape) - 1 - last]
    if order is None or owner.fake.is_neg() or any(bound(margin) < 0 for margin in margins):
        raise NotImplementedError("where it may reach memory that is not part of its input")
    call.module.require(*margins)
    storage = owner.value.transpose(order).flatten()
    return storage, _positions(call, shape, strides, first)


def _positions(call: Call, shape: Shape, strides: Shape, first: Size) -> Value:
    steps = (call.module.iota(shape, dim) * stride for dim, stride in enumerate(strides))
    return sum(steps, call.module.full(first, torch.int64, shape))


@lowers("as_strided")
def as_strided(call: Call, _x: Value, shape: Shape, strides: Shape, offset: Size | None) -> Value:
    storage, positions = _storage_and_positions(call, shape, strides, offset)
    return gather(storage, {0: positions}, 0)


@lowers("as_strided_scatter")
def as_strided_scatter(
    call: Call, x: Value, part: Value, shape: Shape, strides: Shape, offset: Size | None
) -> Value:
    storage, positions = _storage_and_positions(call, shape, strides, offset)
    own_strides = list(map(call.symbols.size, call.arguments[0].fake.stride()))
    _, own_positions = _storage_and_positions(call, x.shape, own_strides, None)
    return gather(scatter(storage, {0: positions}, 0, part, None), {0: own_positions}, 0)
