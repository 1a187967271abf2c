"""The `quantized_decomposed` ops, with which PT2 export quantisation marks a graph."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.ao.quantization.fx import _decomposed  # noqa: F401  It defines the ops.

from .table import decomposes

ops = torch.ops.quantized_decomposed

# PyTorch writes these in Python, and they look at no tensor's elements there.
_TRACEABLE = """
    choose_qparams_per_token choose_qparams_per_token_asymmetric dequantize_per_channel
    dequantize_per_channel_group dequantize_per_tensor dequantize_per_token quantize_per_channel
    quantize_per_tensor quantize_per_token
"""


def _own_kernel(op: Any, *args: Any, **kwargs: Any) -> Any:
    return op._op_dk(torch.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)


for _name in _TRACEABLE.split():
    _op = getattr(ops, _name).default
    decomposes(_op)(functools.partial(_own_kernel, _op))


@decomposes(ops.convert_element_type.no_fuse)
def convert(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype, copy=True)


@decomposes(ops.quantize_per_tensor.tensor)
@decomposes(ops.quantize_per_tensor.tensor2)
def quantise(x: Tensor, scale: Tensor, zero: Tensor, low: Any, high: Any, dtype: Any) -> Tensor:
    low, high = (n.reshape(()) if isinstance(n, Tensor) else n for n in (low, high))
    inverse = (1 / scale.double()).float().reshape(())
    return ((x.float() * inverse).round() + zero.reshape(())).clamp(low, high).to(dtype)


@decomposes(ops.dequantize_per_tensor.tensor)
@decomposes(ops.dequantize_per_tensor.tensor2)
def dequantise(
    codes: Tensor, scale: Tensor, zero: Tensor, *_: Any, out_dtype: Any = None
) -> Tensor:
    dtype = out_dtype or torch.float32
    wide = torch.promote_types(dtype, torch.float32)
    steps = codes.to(dtype) - zero.reshape(())
    return (steps.to(wide) * scale.to(wide).reshape(())).to(dtype)


@decomposes(ops.quantize_per_channel_group.default)
def quantise_groups(
    x: Tensor, scales: Tensor, zeros: Tensor, low: int, high: int, dtype: Any, group: int
) -> Tensor:
    groups = x.reshape(-1, min(group, x.shape[-1]))
    steps = groups * (1 / scales.reshape(-1, 1)) + zeros.reshape(-1, 1)
    return steps.round().clamp(low, high).to(dtype).reshape(x.shape)


def _range_with_zero(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.amin().clamp(max=0), x.amax().clamp(min=0)


@decomposes(ops.choose_qparams.tensor)
def choose(x: Tensor, low: int, high: int, eps: float, _dtype: Any) -> tuple[Tensor, Tensor]:
    least, most = _range_with_zero(x)
    scale = ((most - least) / (high - low)).reshape(1).float().clamp(min=eps)
    return scale.double(), (low - (least / scale).round()).clamp(low, high).long()


@decomposes(ops.choose_qparams_symmetric.tensor)
def choose_symmetric(
    x: Tensor, low: int, high: int, eps: float, dtype: Any
) -> tuple[Tensor, Tensor]:
    scale = (x.abs().amax() / ((high - low) / 2)).reshape(1).float().clamp(min=eps)
    zero = 128 if dtype == torch.uint8 else 0
    return scale.double(), torch.full_like(scale, zero, dtype=torch.int64)
