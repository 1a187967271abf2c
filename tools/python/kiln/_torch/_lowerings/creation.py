"""Ops that make a tensor from numbers alone."""

import torch

from .._hlo import Operand, Scalar, Value, where
from .._sizes import Size, fixed, greatest
from .table import Call, lowers


@lowers("empty.memory_format", "empty_like", "empty_permuted", "empty_strided", "new_empty_strided")
@lowers("_efficientzerotensor")
def zeros(call: Call, *_: object) -> Value:
    return call.module.full(0, call.dtype, call.shape)


@lowers("full", "full_like", "fill.Scalar")
def full(call: Call, _like: object, number: Scalar, *_: object) -> Value:
    return call.module.full(number, call.dtype, call.shape)


@lowers("scalar_tensor")
def scalar_tensor(call: Call, number: Scalar, *_: object) -> Value:
    return call.module.full(number, call.dtype)


@lowers("arange.start_step")
def arange(call: Call, start: Scalar, _end: Scalar, step: Scalar, *_: object) -> Value:
    dtype = torch.float64 if call.dtype.is_floating_point else torch.int64
    return call.module.iota(call.shape, 0, dtype) * step + start


@lowers("linspace", "linspace.Tensor_Tensor", "linspace.Tensor_Scalar", "linspace.Scalar_Tensor")
def linspace(call: Call, start: Operand, end: Operand, count: Size, *_: object) -> Value:
    """Unlike PyTorch's decomposition, and like eager, it rounds the ends before it steps."""
    start, end = (call.cast(x, call.dtype).to(torch.float64) for x in (start, end))
    step, i = (end - start) / greatest(count - 1, 1), call.module.iota([count], 0, torch.float64)
    return where(i < greatest(count // 2, 1), start + step * i, end - step * (count - 1 - i))


@lowers("prims::iota")
def iota(call: Call, _length: int, start: int, step: int, *_: object) -> Value:
    return call.module.iota(call.shape, 0, call.dtype) * step + start


@lowers("tril_indices")
def lower_triangle(call: Call, *numbers: Size) -> Value:
    rows, columns, offset = map(fixed, numbers[:3])
    return call.module.constant(torch.tril_indices(rows, columns, offset, device="cpu"))


@lowers("triu_indices")
def upper_triangle(call: Call, *numbers: Size) -> Value:
    rows, columns, offset = map(fixed, numbers[:3])
    return call.module.constant(torch.triu_indices(rows, columns, offset, device="cpu"))
