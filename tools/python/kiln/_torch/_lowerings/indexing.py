"""Ops that read or write at positions that tensors give."""

from collections.abc import Mapping, Sequence

import torch

from .._checks import bad_index
from .._hlo import Operand, Scalar, Value, common_shape, concatenate, elementwise, replaced, where
from .._sizes import Size, Symbolic, bound, least, product
from .reductions import scan
from .table import Call, arithmetic_type, lowers, with_axis

# Maps dimensions to positions along them. The positions broadcast together to one "block" shape.
Indices = Mapping[int, Value]


def _layout(x: Value, indices: Indices, at: int) -> tuple[Value, list[Size], list[int]]:
    """The index vectors; the shape of what they pick; and its dimensions that come from `x`."""
    block = common_shape(*indices.values())
    columns = [i.to(torch.int64).expand(block).reshape([*block, 1]) for i in indices.values()]
    whole = [size for dim, size in enumerate(x.shape) if dim not in indices]
    window_dims = [dim if dim < at else dim + len(block) for dim in range(len(whole))]
    return concatenate(columns, len(block)), whole[:at] + block + whole[at:], window_dims


def gather(x: Value, indices: Indices, at: int) -> Value:
    """The result has the other dimensions of `x`, with the block inserted at `at`."""
    vectors, shape, window_dims = _layout(x, indices, at)
    if 0 in x.shape:
        return x.scalar(0).expand(shape)
    return x.emit(
        "gather",
        vectors,
        offset_dims=window_dims,
        collapsed_slice_dims=list(indices),
        start_index_map=list(indices),
        index_vector_dim=vectors.rank - 1,
        slice_sizes=[1 if dim in indices else bound(size) for dim, size in enumerate(x.shape)],
    )


def scatter(x: Value, indices: Indices, at: int, updates: Value, opcode: str | None) -> Value:
    """Combines updates with what `gather` would read, or with no opcode replaces it."""
    vectors, shape, window_dims = _layout(x, indices, at)
    if 0 in x.shape:
        return x
    if opcode is None:
        combine = x.computation.function([x.dtype] * 2, lambda old, new: new)
    else:
        x = x.to(arithmetic_type(x.dtype))
        combine = x.computation.reducer(opcode, x.dtype)
    return x.write(
        "scatter",
        x.guarded(vectors, lambda: -1),
        updates.to(x.dtype).expand(shape),
        update_window_dims=window_dims,
        inserted_window_dims=list(indices),
        scatter_dims_to_operand_dims=list(indices),
        index_vector_dim=vectors.rank - 1,
        to_apply=combine,
    )


def checked(call: Call, index: Value, size: Size, lowest: Size = 0) -> Value:
    """The index, in a call that fails if any of it is outside [lowest, size)."""
    if 0 in index.shape:
        return index
    # Without their signs, the distances of those below the lowest are the greatest.
    distances = (index.to(torch.int64) - lowest).bitcast(torch.uint64)
    farthest = distances.reduce("maximum", range(index.rank))
    limit, culprit = size - lowest, farthest.bitcast(torch.int64) + lowest
    if isinstance(size, Symbolic):
        message, numbers = bad_index(None, call.op), [culprit, culprit.scalar(size)]
    else:
        message, numbers = bad_index(size, call.op), [culprit]
    is_empty = 1 - least(product(index.shape), 1)  # Then the farthest is 0, and must pass.
    call.module.check(farthest < limit + is_empty, message, *numbers)
    return index


def _from_either_end(call: Call, index: Value, size: Size) -> Value:
    index = checked(call, index.to(torch.int64), size, -size)
    return where(index < 0, index + size, index)


def _advanced(call: Call, x: Value, indices: Sequence[Value | None]) -> tuple[Indices, int]:
    """NumPy's rules: negative positions count from the end, and a split block goes first."""
    found = {
        dim: _from_either_end(call, index, x.shape[dim])
        for dim, index in enumerate(indices)
        if index is not None
    }
    return found, min(found) if max(found) - min(found) < len(found) else 0


def _is_mask(index: Value | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def along(dim: int, index: Value) -> Indices:
    """Each element of the index stands for its own position, moved along one dimension."""
    return {d: index if d == dim else index.iota(d) for d in range(index.rank)}


def _checked_along(call: Call, x: Value, dim: int, index: Value) -> Indices:
    if index.rank != x.rank:
        index = index.reshape([product(index.shape)] * x.rank)
    return along(dim, checked(call, index, x.shape[dim]))


@lowers("index.Tensor", "_unsafe_index.Tensor")
def index(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    return gather(x, *_advanced(call, x, indices))


@lowers("index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    x, dim = with_axis(x, dim)
    return gather(x, {dim: checked(call, index, x.shape[dim])}, dim).reshape(call.shape)


@lowers("embedding")
def embedding(call: Call, table: Value, index: Value, *_: object) -> Value:
    return index_select(call, table, 0, index)


@lowers("gather")
def gather_along(call: Call, x: Value, dim: int, index: Value, _sparse: bool) -> Value:
    x, dim = with_axis(x, dim)
    return gather(x, _checked_along(call, x, dim, index), 0).reshape(call.shape)


def _count_before(mask: Value) -> Value:
    """For each true element, how many precede it in row-major order."""
    return (scan(mask.flatten().to(torch.int64), "add", 0) - 1).reshape(mask.shape)


@lowers("nonzero_static")
def nonzero(call: Call, x: Value, count: Size, fill: Size) -> Value:
    mask = x.to(torch.bool)
    found = call.module.full(fill, call.dtype, call.shape)
    if x.rank == 0:
        return found
    positions = concatenate([x.iota(dim).reshape([*x.shape, 1]) for dim in range(x.rank)], x.rank)
    # A scatter drops the rows that are out of bounds.
    return scatter(found, {0: where(mask, _count_before(mask), count)}, 0, positions, None)


@lowers("index_put", "_unsafe_index_put")
def index_put(
    call: Call, x: Value, indices: Sequence[Value | None], updates: Value, accumulate: bool
) -> Value:
    if not any(map(_is_mask, indices)):
        return scatter(x, *_advanced(call, x, indices), updates, "add" if accumulate else None)
    (dim, mask), *others = [(dim, i) for dim, i in enumerate(indices) if i is not None]
    if others:
        raise NotImplementedError("with a mask beside another index")
    mask = mask.to(torch.bool)
    rank = x.rank - mask.rank + 1
    updates = updates.reshape(([1] * rank + list(updates.shape))[-rank:])
    if updates.shape[dim] == 1:
        updates = updates.reshape(replaced(updates.shape, dim, *[1] * mask.rank))
    else:
        count = mask.to(torch.int64).reduce("add", range(mask.rank))
        message = f"shape mismatch: the mask does not pick {updates.shape[dim]} places"
        call.module.check(count.equals(updates.shape[dim]), message)
        updates = gather(updates, {dim: _count_before(mask)}, dim)
    x, updates = call.cast(x), call.cast(updates)
    mask = mask.broadcast(x.shape, range(dim, dim + mask.rank))
    return where(mask, x + updates if accumulate else updates, x)


@lowers("put")
def put(call: Call, x: Value, index: Value, source: Value, accumulate: bool) -> Value:
    return index_put(call, x.flatten(), [index.flatten()], source.flatten(), accumulate).reshape(
        x.shape
    )


@lowers("masked_scatter")
def masked_scatter(call: Call, x: Value, mask: Value, source: Value) -> Value:
    mask, count = mask.expand(call.shape), product(source.shape)
    positions = _count_before(mask)
    call.module.check(positions < count, "masked_scatter has too short a source")
    return where(mask, gather(source.flatten(), {0: positions}, 0), x)


@lowers("masked_scatter_backward")
def masked_scatter_backward(call: Call, gradient: Value, mask: Value, _shape: object) -> Value:
    mask, count = mask.expand(gradient.shape), product(call.shape)
    positions = where(mask, _count_before(mask), count)
    return scatter(gradient.scalar(0).expand([count]), {0: positions}, 0, gradient, None).reshape(
        call.shape
    )


@lowers(*(f"replication_pad{rank}d_backward" for rank in (1, 2, 3)))
def replication_pad_backward(
    call: Call, gradient: Value, x: Value, amounts: Sequence[int]
) -> Value:
    for dim, low in zip(reversed(range(x.rank)), amounts[::2], strict=False):
        positions = call.module.iota([gradient.shape[dim]], 0) - low
        sources = elementwise("clamp", 0, positions, x.shape[dim] - 1)
        zeros = gradient.scalar(0).expand(replaced(gradient.shape, dim, x.shape[dim]))
        gradient = scatter(zeros, {dim: sources}, dim, gradient, "add")
    return gradient


_COMBINERS = {
    None: None,
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "multiply",
    "prod": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}


def _scatter_reduce(
    call: Call, x: Value, indices: Indices, at: int, updates: Value, how: str, include_self: bool
) -> Value:
    x, opcode = call.cast(x), _COMBINERS[how]
    assert opcode
    if not include_self:
        x = scatter(x, indices, at, x.scalar(x.identity_of(opcode)), None)
    combined = scatter(x, indices, at, updates, opcode)
    if how != "mean":
        return combined
    counts = scatter(x.scalar(include_self).expand(x.shape), indices, at, x.scalar(1), "add")
    counts = elementwise("maximum", counts, 1)
    if x.dtype.is_floating_point:
        return combined / counts
    return combined / counts - (combined % counts < 0).to(x.dtype)


@lowers("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
@lowers("scatter_reduce.two")
def scatter_along(
    call: Call,
    x: Value,
    dim: int,
    index: Value,
    source: Operand,
    how: str | None = None,
    include_self: bool = True,
) -> Value:
    if 0 in index.shape:
        return x
    x, dim = with_axis(x, dim)
    indices, updates = _checked_along(call, x, dim, index), call.cast(source, x.dtype)
    for d in range(updates.rank):
        updates = updates.slice(d, 0, indices[dim].shape[d])
    if how is None:
        return scatter(x, indices, 0, updates, None).reshape(call.shape)
    return _scatter_reduce(call, x, indices, 0, updates, how, include_self).reshape(call.shape)


@lowers("scatter_add")
def scatter_add(call: Call, x: Value, dim: int, index: Value, source: Value) -> Value:
    return scatter_along(call, x, dim, index, source, "add")


def _checked_slices(call: Call, x: Value, dim: int, index: Value) -> tuple[Value, Indices, int]:
    """What `scatter` takes to write whole slices along a dimension."""
    x, dim = with_axis(x, dim)
    return x, {dim: checked(call, index.flatten(), x.shape[dim])}, dim


@lowers("index_reduce")
def index_reduce(
    call: Call, x: Value, dim: int, index: Value, source: Value, how: str, include_self: bool
) -> Value:
    slices = _checked_slices(call, x, dim, index)
    return _scatter_reduce(call, *slices, source, how, include_self).reshape(call.shape)


# PyTorch decomposes the ops below into `index_put`, which takes indices that most of them refuse.
@lowers("index_copy")
def index_copy(call: Call, x: Value, dim: int, index: Value, source: Value) -> Value:
    return scatter(*_checked_slices(call, x, dim, index), source, None).reshape(call.shape)


@lowers("index_add")
def index_add(call: Call, x: Value, dim: int, index: Value, source: Value, alpha: Scalar) -> Value:
    updates = call.cast(source) * (bool(alpha) if x.dtype == torch.bool else alpha)
    return scatter(*_checked_slices(call, x, dim, index), updates, "add").reshape(call.shape)


@lowers("index_fill.int_Scalar", "index_fill.int_Tensor")
def index_fill(call: Call, x: Value, dim: int, index: Value, fill: Operand) -> Value:
    x, dim = with_axis(x, dim)
    indices = {dim: _from_either_end(call, index.flatten(), x.shape[dim])}
    return scatter(x, indices, dim, call.cast(fill, x.dtype), None).reshape(call.shape)


@lowers("max_unpool2d", "max_unpool3d")
def max_unpool(call: Call, x: Value, index: Value, sizes: Sequence[int], *_: object) -> Value:
    """Each index is a position in its own channel."""
    channels = x.shape[: -len(sizes)]
    zeros = x.scalar(0).expand([*channels, product(sizes)])
    rows = [*channels, product(x.shape[len(channels) :])]
    indices = _checked_along(call, zeros, len(channels), index.reshape(rows))
    return scatter(zeros, indices, 0, x.reshape(rows), None).reshape(call.shape)
