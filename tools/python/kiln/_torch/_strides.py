"""Relates PyTorch's strided tensors to HLO's row-major arrays."""

from collections.abc import Sequence

import torch


def memory_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions from slowest to fastest, or None if the memory is not just the elements."""
    if tensor.is_neg():
        return None
    order = list(range(tensor.dim()))
    if tensor.is_contiguous():
        return order
    order.sort(key=tensor.stride().__getitem__, reverse=True)
    expected = 1
    for dim in reversed(order):
        if tensor.size(dim) != 1 and tensor.stride(dim) != expected:
            return None
        expected *= tensor.size(dim)
    return order


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
