"""Sizes, which are ints or expressions of symbols.

An expression is deliberately no int, so code that needs a number fails and never gets the bound.
`==` says whether two sizes are known to be equal, so code must be right for sizes that are `!=`
and yet equal in some call.
"""

from collections.abc import Sequence
from typing import TypeAlias

from kiln import _native

Symbolic: TypeAlias = _native.Size
Size: TypeAlias = int | Symbolic
Shape: TypeAlias = Sequence[Size]

LARGEST_BOUND = 2**31 - 1

least, greatest = Symbolic.min, Symbolic.max


class NeedsNumbers(NotImplementedError):
    """A refusal that fixing the symbols of these sizes would avoid."""

    def __init__(self, words: str, sizes: Shape) -> None:
        super().__init__(words)
        self.symbols = {
            str(s) for size in sizes if isinstance(size, Symbolic) for s in size.symbols
        }


def bound(size: Size) -> int:
    return size.most if isinstance(size, Symbolic) else size


def fixed(size: Size) -> int:
    if isinstance(size, Symbolic):
        raise NeedsNumbers(f"with {size} in place of a number", [size])
    return size


def product(sizes: Shape) -> Size:
    result: Size = 1
    for size in sizes:
        result *= size
    return result


def from_either_end(index: Size, length: Size) -> Size:
    """A negative index counts from the end."""
    return index + length * least(greatest(-index, 0), 1)
