"""What a lowering is.

A lowering takes a `Call`, then every argument of the op's schema in order, with a `Value` for each
tensor. It returns a value, or a sequence of them, of the result's shape; the caller converts the
type. It refuses a case by raising NotImplementedError with words that follow the op's name.

Any size or integer may be symbolic, and any other number a `Number`. `_sizes.py` has the rules.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from .._hlo import Module, Number, Operand, Value
from .._sizes import Shape, Size, Symbolic
from .._symbols import Symbols

LOWERINGS: dict[str, Callable[..., Any]] = {}

_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])


def lowers(*names: str) -> Callable[[_Lowering], _Lowering]:
    """Registers a lowering for ops named like `mm`, `add.Tensor` or `prims::iota`."""

    def register(lowering: _Lowering) -> _Lowering:
        for name in names:
            namespace, _, op = name.rpartition("::")
            overload = op if "." in op else f"{op}.default"
            LOWERINGS[f"{namespace or 'aten'}.{overload}"] = lowering
        return lowering

    return register


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor of the graph."""

    fake: torch.Tensor  # Its type, shape and strides.
    value: Value  # Its elements.
    base: Traced | None = None  # What it is a view of.

    @property
    def owner(self) -> Traced:
        return self.base or self


@dataclass(frozen=True)
class Call:
    op: str
    symbols: Symbols
    arguments: Sequence[Any]  # With a `Traced` for each tensor.
    results: Sequence[torch.Tensor]  # Fake.

    @property
    def module(self) -> Module:
        return self.symbols.module

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.symbols.shape(self.results[0])

    @property
    def dtype(self) -> torch.dtype:
        return self.results[0].dtype

    def cast(self, x: Operand, dtype: torch.dtype | None = None) -> Value:
        """The operand in this type, or else in the one that the result is computed in."""
        dtype = dtype or arithmetic_type(self.dtype)
        return x.to(dtype) if isinstance(x, Value) else self.module.full(x, dtype)

    def promote(self, a: Operand, b: Operand) -> tuple[Value, Value]:
        """The operands in the type that they are compared in."""
        dtype = torch.result_type(_stand_in(a), _stand_in(b))
        return widened(self.cast(a, dtype)), widened(self.cast(b, dtype))


def _stand_in(x: Operand) -> Any:
    if isinstance(x, Value):
        return torch.empty([0] * x.rank, dtype=x.dtype, device="meta")
    if isinstance(x, Number):
        return {torch.bool: False, torch.int64: 0, torch.float64: 0.0}[x.value.dtype]
    return 0 if isinstance(x, Symbolic) else x


def arithmetic_type(dtype: torch.dtype) -> torch.dtype:
    """PyTorch computes in float32 for narrower floats, and HLO has no arithmetic on booleans."""
    if dtype == torch.bool:
        return torch.int32
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def widened(x: Value) -> Value:
    return x.to(arithmetic_type(x.dtype))


def axis(x: Value, dim: int) -> int:
    return dim + x.rank if dim < 0 else dim


def with_axis(x: Value, dim: int) -> tuple[Value, int]:
    """An op along a dimension takes a scalar for a vector of one element."""
    return (x, axis(x, dim)) if x.rank else (x.reshape([1]), 0)


def require_elements(call: Call, sizes: Shape) -> None:
    """For an op that has no result for an empty dimension. Tracing has checked fixed sizes."""
    call.module.require(*(size - 1 for size in sizes if isinstance(size, Symbolic)))


def per_dimension(sizes: Sequence[int], rank: int) -> Sequence[int]:
    """One stride, padding or the like may stand for all."""
    return list(sizes) * rank if len(sizes) == 1 else sizes
