"""Finds the values that a call gives a graph's symbols, and the bounds to compile those for."""

import functools
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

from ._sizes import LARGEST_BOUND, Symbolic
from ._symbols import SYMBOLIC_TYPES, Symbols, expression_of
from ._translate import is_update

# The least and the greatest value of each symbol.
Ranges = tuple[tuple[int, int], ...]

# How many times the room that a call needs a program may have, and still serve it. Some ops cost
# what their bounds do.
_MOST_SLACK = 64
_PARTIAL_WRITE = re.compile(r"scatter|index_(put|copy|add|fill|reduce)")


@dataclass(frozen=True, eq=False)
class Point:
    """The symbols of one call."""

    values: dict[str, int]  # By PyTorch's names.
    arguments: dict[str, int]  # By the module's.
    ranges: Ranges  # Those of a program that is made for it.

    def evaluate(self, number: Any) -> Any:
        if not isinstance(number, SYMBOLIC_TYPES):
            return number
        return number.node.pytype(
            eval(_code_of(number.node.expr), SYMPY_INTERP.copy(), self.values)
        )


NO_SYMBOLS = Point({}, {}, ())


@functools.lru_cache(maxsize=4096)
def _code_of(expression: Any) -> CodeType:
    return compile(PythonPrinter().doprint(expression), "<size>", "eval")


class Doubling:
    """It is false if the graph has no symbols."""

    def __init__(self, graph: fx.GraphModule, frozen: Collection[int], sees_offsets: bool) -> None:
        self.examples = [x.meta.get("val") for x in graph.graph.find_nodes(op="placeholder")]
        self._sees_offsets = sees_offsets
        self._places: dict[sympy.Symbol, tuple[int, int]] = {}
        self._allowed: dict[sympy.Symbol, Any] = {}
        for i, example in enumerate(self.examples):
            for j, number in enumerate(_numbers(example)):
                node: Any = getattr(number, "node", None)
                if isinstance(number, torch.SymInt) and (symbol := node.expr).is_Symbol:
                    self._places.setdefault(symbol, (i, j))
                    self._allowed[symbol] = node.shape_env.var_to_range[symbol]
        if not self._places:
            return
        self._in_shapes = _symbols_in(node.meta.get("val") for node in graph.graph.nodes)
        numbers = (x.node.expr for x in self.examples if isinstance(x, SYMBOLIC_TYPES))
        passed = self._in_shapes.union(*(number.free_symbols for number in numbers))
        # Named by place, so that equal graphs make equal modules.
        self._names = {s: f"s{i}" for i, s in enumerate(s for s in self._places if s in passed)}
        # A constant has one shape. So has an array that is updated in place, as it would otherwise
        # need the strides of its bounds.
        self._fixed = _symbols_in([*(self.examples[i] for i in frozen), *_partly_updated(graph)])

    def __bool__(self) -> bool:
        return bool(self._places)

    def point(self, inputs: Sequence[Any]) -> Point | None:
        """None unless the inputs are laid out as the graph was traced for."""
        values = {symbol: _numbers(inputs[i])[j] for symbol, (i, j) in self._places.items()}
        point = Point(
            {str(symbol): value for symbol, value in values.items()},
            {name: values[symbol] for symbol, name in self._names.items()},
            tuple(self._range(symbol, values[symbol]) for symbol in self._names),
        )
        try:
            pairs = zip(inputs, self.examples, strict=True)
            return point if all(self._fits(*pair, point.evaluate) for pair in pairs) else None
        except NameError:  # A symbol that no input gives.
            return None

    def fix(self, names: Collection[str]) -> bool:
        """From now on each value of these gets a program of its own. Says if that is news."""
        more = {symbol for symbol, name in self._names.items() if name in names} - self._fixed
        self._fixed |= more
        return bool(more)

    def symbols(self, ranges: Ranges) -> Symbols:
        pairs = zip(self._names.items(), ranges, strict=True)
        return Symbols({symbol: Symbolic.symbol(name, *ends) for (symbol, name), ends in pairs})

    def _range(self, symbol: sympy.Symbol, value: int) -> tuple[int, int]:
        allowed = self._allowed[symbol]
        low, high = int(max(allowed.lower, 0)), int(min(allowed.upper, LARGEST_BOUND))
        if symbol in self._fixed or not low <= value <= high:
            return value, value
        # A number that sizes no array takes no room.
        return low, min(1 << (value - 1).bit_length(), high) if symbol in self._in_shapes else high

    def _fits(self, x: Any, example: Any, evaluate: Callable[[Any], Any]) -> bool:
        if not isinstance(example, torch.Tensor):
            return not isinstance(x, torch.Tensor) and x == evaluate(example)
        strides = zip(x.shape, x.stride(), example.stride(), strict=False)
        return (
            x.shape == tuple(map(evaluate, example.shape))
            and all(size < 2 or stride == evaluate(traced) for size, stride, traced in strides)
            and (not self._sees_offsets or x.storage_offset() == evaluate(example.storage_offset()))
        )


def best_ranges(point: Point, made: Iterable[Ranges]) -> Ranges:
    """Of those that programs were made for, the smallest that serve the call. Or else its own."""

    def room(ranges: Ranges) -> int:
        return math.prod(max(high, 1) for _, high in ranges)

    def serves(ranges: Ranges) -> bool:
        pairs = zip(point.arguments.values(), ranges, strict=True)
        is_within = all(low <= value <= high for value, (low, high) in pairs)
        return is_within and room(ranges) <= _MOST_SLACK * room(point.ranges)

    return min(filter(serves, made), key=room, default=point.ranges)


def _numbers(x: Any) -> Sequence[Any]:
    return (*x.shape, *x.stride(), x.storage_offset()) if isinstance(x, torch.Tensor) else (x,)


def _symbols_in(values: Iterable[Any]) -> set[sympy.Symbol]:
    """Those in the shapes of the tensors."""
    tensors = (x for x in tree_leaves(list(values)) if isinstance(x, torch.Tensor))
    sizes = {expression_of(size) for x in tensors for size in x.shape if not isinstance(size, int)}
    return {symbol for size in sizes for symbol in size.free_symbols}


def _partly_updated(graph: fx.GraphModule) -> Iterable[torch.Tensor]:
    """The inputs, such as a cache, whose update may cost far less than a copy."""
    for update in filter(is_update, graph.graph.nodes):
        target, source = update.args[:2]
        while getattr(source.target, "is_view", False):
            source = source.args[0]
        if _PARTIAL_WRITE.search(str(source.target)):
            yield target.meta.get("val")
