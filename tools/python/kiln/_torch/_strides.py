"""Relates PyTorch's strided tensors to HLO's row-major arrays."""

from collections.abc import Sequence

import torch

from ._sizes import Shape, Size, bound, greatest


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions from slowest to fastest, or None if the memory is not just the elements."""
    if tensor.is_neg():
        return None
    return dense_order(tensor.shape, tensor.stride())


def dense_order(shape: Shape, strides: Shape) -> list[int] | None:
    """An order in which these are known to be the strides of a row-major array."""
    order = list(range(len(shape)))
    if is_dense(shape, strides, order):
        return order
    order.sort(key=lambda dim: bound(strides[dim]), reverse=True)
    return order if is_dense(shape, strides, order) else None


def is_dense(shape: Shape, strides: Shape, order: Sequence[int]) -> bool:
    """PyTorch may count a size of 0 as 1 in a stride, which is of no account."""
    if 0 in shape:
        return True
    exact: Size = 1
    raised: Size = 1
    for dim in reversed(order):
        if shape[dim] != 1 and strides[dim] not in (exact, raised):
            return False
        exact, raised = exact * shape[dim], raised * greatest(shape[dim], 1)
    return True


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
