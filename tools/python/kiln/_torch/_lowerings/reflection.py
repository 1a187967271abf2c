"""Reflection padding and its gradient, as reversed slices along one axis at a time."""

from collections.abc import Iterator

from .._hlo import Value, concatenate
from .._sizes import Shape, Size, greatest
from .table import Call, lowers, widened


def _margins(x: Value, amounts: Shape) -> Iterator[tuple[int, Size, Size]]:
    """Each padded dimension, with the amounts before and after it. A negative amount crops."""
    return zip(reversed(range(x.rank)), amounts[::2], amounts[1::2], strict=False)


@lowers(*(f"reflection_pad{rank}d" for rank in (1, 2, 3)))
def reflection_pad(call: Call, x: Value, amounts: Shape) -> Value:
    for dim, low, high in _margins(x, amounts):
        before, after = greatest(low, 0), greatest(high, 0)
        head = x.slice(dim, 1, before).reverse([dim])
        tail = x.slice(dim, x.shape[dim] - 1 - after, after).reverse([dim])
        x = concatenate([head, x, tail], dim).slice(dim, before - low, call.shape[dim])
    return x


@lowers(*(f"reflection_pad{rank}d_backward" for rank in (1, 2, 3)))
def reflection_pad_backward(call: Call, gradient: Value, x: Value, amounts: Shape) -> Value:
    gradient = widened(gradient)
    for dim, low, high in _margins(x, amounts):
        before, after, length = greatest(low, 0), greatest(high, 0), x.shape[dim]
        whole = gradient.pad(0, {dim: (before - low, after - high, 0)})
        head = whole.slice(dim, 0, before).reverse([dim])
        tail = whole.slice(dim, before + length, after).reverse([dim])
        gradient = whole.slice(dim, before, length)
        gradient += head.pad(0, {dim: (1, length - 1 - before, 0)})
        gradient += tail.pad(0, {dim: (length - 1 - after, 1, 0)})
    return gradient
