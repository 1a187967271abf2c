"""Turns PyTorch's symbolic numbers into a module's sizes, scalars and conditions.

It reads their expressions and never evaluates them, which would add to PyTorch's guards.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch

from ._hlo import Module, Number, Value, elementwise
from ._sizes import NeedsNumbers, Size, Symbolic, greatest, least

SYMBOLIC_TYPES = (torch.SymInt, torch.SymFloat, torch.SymBool)


def expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC_TYPES) else sympy.sympify(number)


def _folded(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(combine, operands)


def _op(opcode: str) -> Callable[..., Value]:
    return functools.partial(elementwise, opcode)


def _real(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *operands: function(*(x.to(torch.float64) for x in operands))


def _whole(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: function(x.to(torch.float64)).to(torch.int64)


# These tables are by the name of an expression's class.
_SIZES: dict[str, Callable[..., Size]] = {
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Min": _folded(least),
    "Max": _folded(greatest),
    "Abs": lambda a: greatest(a, -a),
    "Identity": lambda a: a,
}

_DIVISIONS: dict[str, Callable[[Size, Size], Size]] = {
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "FloorToInt IntTrueDiv": operator.floordiv,
    "CeilToInt IntTrueDiv": lambda a, b: (a + b - 1) // b,
    "TruncToInt IntTrueDiv": lambda a, b: greatest(a, 0) // b - greatest(-a, 0) // b,
}

# Each comparison holds where none of these is negative.
_MARGINS: dict[str, Callable[[Size], list[Size]]] = {
    "Equality": lambda gap: [gap, -gap],
    "Unequality": lambda gap: [greatest(gap, -gap) - 1],
    "GreaterThan": lambda gap: [gap],
    "StrictGreaterThan": lambda gap: [gap - 1],
    "LessThan": lambda gap: [-gap],
    "StrictLessThan": lambda gap: [-gap - 1],
}

_SCALARS: dict[str, Callable[..., Value]] = {
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Min": _folded(_op("minimum")),
    "Max": _folded(_op("maximum")),
    "Abs": _op("abs"),
    "ToFloat": _real(lambda a: a),
    "IntTrueDiv": _real(operator.truediv),
    "FloatTrueDiv": _real(operator.truediv),
    "FloatPow": _real(_op("power")),
    "FloorToInt": _whole(_op("floor")),
    "CeilToInt": _whole(_op("ceil")),
    "RoundToInt": _whole(_op("round-nearest-even")),
    "TruncToInt": _whole(lambda a: a),
    **{f"OpaqueUnaryFn_{name}": _real(_op(name)) for name in ("sqrt", "log", "tanh")},
    "OpaqueUnaryFn_exp": _real(_op("exponential")),
    "Equality": Value.equals,
    "Unequality": Value.differs,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "And": _folded(operator.and_),
    "Or": _folded(operator.or_),
    "Not": operator.invert,
}


class Symbols:
    """Its functions raise NotImplementedError for an expression that has no such counterpart."""

    def __init__(self, sizes: Mapping[sympy.Symbol, Size]) -> None:
        self.module = Module([size for size in sizes.values() if isinstance(size, Symbolic)])
        self._sizes: dict[Any, Size] = dict(sizes)

    def shape(self, tensor: torch.Tensor) -> tuple[Size, ...]:
        return tuple(map(self.size, tensor.shape))

    def size(self, number: int | torch.SymInt) -> Size:
        return number if isinstance(number, int) else self._size(number.node.expr)

    def number(self, number: Any) -> Size | Number | bool | float:
        """A size if it can be one."""
        expression = expression_of(number)
        if isinstance(number, torch.SymInt):
            try:
                return self._size(expression)
            except NotImplementedError:
                pass
        if not expression.free_symbols:
            return number.node.pytype(expression)
        dtype = {int: torch.int64, float: torch.float64, bool: torch.bool}[number.node.pytype]
        return Number(self._scalar(expression).to(dtype))

    def require(self, condition: Any) -> None:
        """Makes the calls fail in which this expression is false."""
        try:
            margins = self._margins(condition)
        except NotImplementedError:
            self.module.check(self._scalar(condition), f"the sizes do not satisfy {condition}")
        else:
            for margin in margins:
                self.module.require(margin)

    def _size(self, x: Any) -> Size:
        if x not in self._sizes:
            self._sizes[x] = self._new_size(x)
        return self._sizes[x]

    def _new_size(self, x: Any) -> Size:
        name, operands = type(x).__name__, x.args
        if x.is_Integer:
            return int(x)
        if name in _SIZES:
            return _SIZES[name](*map(self._size, operands))
        if name in ("Pow", "PowByNatural") and operands[1].is_Integer and 0 < operands[1] < 8:
            return _SIZES["Mul"](*[self._size(operands[0])] * int(operands[1]))
        if len(operands) == 1:
            name, operands = f"{name} {type(operands[0]).__name__}", operands[0].args
        if name not in _DIVISIONS:
            return self._fixed_size(x)
        dividend, divisor = map(self._size, operands)
        if isinstance(divisor, int) and divisor < 0 and " " in name:
            dividend, divisor = -dividend, -divisor
        if isinstance(divisor, Symbolic):
            self.module.require(divisor - 1)
            divisor = divisor if (-divisor).most <= 0 else greatest(divisor, 1)
        return _DIVISIONS[name](dividend, divisor)

    def _fixed_size(self, x: Any) -> int:
        """Any other integer expression needs a number for each of its symbols."""
        known = {symbol: self._sizes[symbol] for symbol in x.free_symbols if symbol in self._sizes}
        numbers = {s: sympy.Integer(size) for s, size in known.items() if isinstance(size, int)}
        if not (value := x.xreplace(numbers)).is_Integer:
            raise NeedsNumbers(f"with the size {x}", list(known.values()))
        return int(value)

    def _margins(self, x: Any) -> list[Size]:
        name = type(x).__name__
        if x in (sympy.true, sympy.false):
            return [] if x else [-1]
        if name in _MARGINS:
            return _MARGINS[name](self._size(x.lhs) - self._size(x.rhs))
        if name not in ("And", "Or"):
            raise NotImplementedError(f"with the condition {x}")
        parts = [functools.reduce(least, self._margins(part)) for part in x.args]
        return parts if name == "And" else [functools.reduce(greatest, parts)]

    def _scalar(self, x: Any) -> Value:
        try:
            return self.module.full(self._size(x), torch.int64)
        except NotImplementedError:
            name = type(x).__name__
        if x.is_Number:
            return self.module.full(float(x), torch.float64)
        if name not in _SCALARS:
            raise NotImplementedError(f"with the number {x}")
        operands = list(map(self._scalar, x.args))
        dtype = functools.reduce(torch.promote_types, (each.dtype for each in operands))
        return _SCALARS[name](*(each.to(dtype) for each in operands))
