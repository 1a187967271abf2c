"""Ops that make each element from the same element of their operands."""

import functools
import math
import operator
from collections.abc import Callable

import torch

from .._checks import ZERO_DIVISION
from .._hlo import Operand, Scalar, Value, elementwise, where
from .table import Call, lowers, widened


def _opcode(opcode: str) -> Callable[..., Value]:
    return lambda *operands: elementwise(opcode, *operands)


def _rounding(opcode: str) -> Callable[[Value], Value]:
    return lambda x: elementwise(opcode, x) if x.dtype.is_floating_point else x


def _abs(x: Value) -> Value:
    return elementwise("abs", x) if x.dtype.is_signed else x


def _sign_bit(x: Value) -> Value:
    if x.dtype.is_floating_point:
        x = x.bitcast(torch.int64 if x.dtype == torch.float64 else torch.int32)
    return x < 0


def _with_sign(x: Value, of: Value) -> Value:
    return where(_sign_bit(of), -_abs(x), _abs(x))


def _trunc(x: Value) -> Value:
    return where(x < 0, _rounding("ceil")(x), _rounding("floor")(x))


def _needs_borrow(remainder: Value, divisor: Value) -> Value:
    """Where dividing towards zero and dividing downwards differ."""
    return remainder.differs(0) & (remainder < 0).differs(divisor < 0)


def _floor_remainder(a: Value, b: Value) -> Value:
    remainder = a % b
    return where(_needs_borrow(remainder, b), remainder + b, remainder)


def _floor_divide(a: Value, b: Value) -> Value:
    remainder = a % b
    borrow = _needs_borrow(remainder, b).to(a.dtype)
    if not a.dtype.is_floating_point:
        return a / b - borrow
    # Flooring a / b would be wrong where the division rounds up to an integer.
    quotient = elementwise("round-nearest-even", (a - remainder) / b - borrow)
    return where(
        b.equals(0), a / b, where(quotient.equals(0), _with_sign(quotient, a / b), quotient)
    )


def _hypot(a: Value, b: Value) -> Value:
    a, b = _abs(a), _abs(b)
    large, small = elementwise("maximum", a, b), elementwise("minimum", a, b)
    ratio = where(large.equals(0), 0, small / large)
    finite = large * elementwise("sqrt", 1 + ratio * ratio)
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, finite)


def _skipping_nan(opcode: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: where(a.is_nan(), b, where(b.is_nan(), a, elementwise(opcode, a, b)))


def _shift_right(a: Value, b: Value) -> Value:
    return elementwise(f"shift-right-{'arithmetic' if a.dtype.is_signed else 'logical'}", a, b)


_SAME_NAME = (
    "acos acosh asin asinh atan2 atanh cosh erf log maximum minimum rsqrt sinh sqrt tan tanh"
)

# Functions of operands that have the result's type, by the names of their ops.
_ARITHMETIC: dict[str, Callable[..., Value]] = {
    **{name: _opcode(name) for name in _SAME_NAME.split()},
    "abs": _abs,
    "atan": lambda x: elementwise("atan2", x, 1),
    "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar": _opcode("shift-left"),
    "__lshift__.Tensor __lshift__.Scalar": _opcode("shift-left"),
    "bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar": _shift_right,
    "__rshift__.Tensor __rshift__.Scalar": _shift_right,
    "ceil": _rounding("ceil"),
    "copysign.Tensor copysign.Scalar": _with_sign,
    "cos": _opcode("cosine"),
    "div.Tensor div.Scalar true_divide.Tensor prims::div": operator.truediv,
    "exp": _opcode("exponential"),
    "exp2": lambda x: elementwise("power", 2, x),
    "expm1": _opcode("exponential-minus-one"),
    "floor": _rounding("floor"),
    "fmax": _skipping_nan("maximum"),
    "fmin": _skipping_nan("minimum"),
    "hypot": _hypot,
    "log10": lambda x: elementwise("log", x) / math.log(10),
    "log1p": _opcode("log-plus-one"),
    "log2": lambda x: elementwise("log", x) / math.log(2),
    "mul.Tensor mul.Scalar": operator.mul,
    "neg": operator.neg,
    "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": _opcode("power"),
    "prims::fma": lambda a, b, c: a * b + c,
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: elementwise("maximum", x, 0),
    "round": _rounding("round-nearest-even"),
    "sigmoid": _opcode("logistic"),
    "sign": lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),
    "sin": _opcode("sine"),
    "trunc": _trunc,
}

# The same, for a second operand that must not be an integer zero.
_DIVISIONS: dict[str, Callable[[Value, Value], Value]] = {
    "floor_divide floor_divide.Scalar": _floor_divide,
    "fmod.Tensor fmod.Scalar": operator.mod,
    "remainder.Tensor remainder.Scalar remainder.Scalar_Tensor": _floor_remainder,
}

# The same, with booleans left as they are.
_LOGIC: dict[str, Callable[..., Value]] = {
    "logical_and bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor": operator.and_,
    "logical_or bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor": operator.or_,
    "logical_xor bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor": operator.xor,
    "logical_not bitwise_not": operator.invert,
}

_PREDICATES: dict[str, Callable[[Value], Value]] = {
    "isinf": lambda x: _abs(x.to(torch.promote_types(x.dtype, torch.float32))).equals(math.inf),
    "isnan": Value.is_nan,
    "signbit": _sign_bit,
}


def _divisor(call: Call, operand: Operand) -> Value:
    divisor = call.cast(operand)
    may_be_zero = not isinstance(operand, int | float) or operand == 0
    if may_be_zero and not divisor.dtype.is_floating_point:
        call.module.check(divisor.differs(0), f"{ZERO_DIVISION} in {call.op}")
    return divisor


def _compare(direction: str, call: Call, a: Value, b: Operand) -> Value:
    return elementwise("compare", *call.promote(a, b), direction=direction)


def _register_tables() -> None:
    for names, f in _ARITHMETIC.items():
        lowers(*names.split())(lambda call, *xs, f=f: f(*map(call.cast, xs)))
    for names, f in _DIVISIONS.items():
        lowers(*names.split())(lambda call, a, b, f=f: f(call.cast(a), _divisor(call, b)))
    for names, f in _LOGIC.items():
        lowers(*names.split())(lambda call, *xs, f=f: f(*(call.cast(x, call.dtype) for x in xs)))
    for name, f in _PREDICATES.items():
        lowers(name)(lambda call, x, f=f: f(widened(x)))
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        lowers(f"{name}.Tensor", f"{name}.Scalar")(functools.partial(_compare, name.upper()))


_register_tables()


@lowers("add.Tensor", "add.Scalar")
def add(call: Call, a: Operand, b: Operand, alpha: Scalar) -> Value:
    return call.cast(a) + (call.cast(b) if alpha == 1 else call.cast(b) * alpha)


@lowers("sub.Tensor", "sub.Scalar")
def subtract(call: Call, a: Operand, b: Operand, alpha: Scalar) -> Value:
    return call.cast(a) - (call.cast(b) if alpha == 1 else call.cast(b) * alpha)


@lowers("div.Tensor_mode", "div.Scalar_mode")
def divide(call: Call, a: Operand, b: Operand, rounding: str | None) -> Value:
    a, b = call.cast(a), _divisor(call, b)
    if rounding == "floor":
        return _floor_divide(a, b)
    return _trunc(a / b) if rounding == "trunc" else a / b


@lowers("round.decimals")
def round_to_decimals(call: Call, x: Value, decimals: int) -> Value:
    x, scale, nearest = widened(x), 10.0 ** abs(decimals), _rounding("round-nearest-even")
    return nearest(x * scale) / scale if decimals >= 0 else nearest(x / scale) * scale


@lowers("clamp", "clamp.Tensor")
def clamp(call: Call, x: Value, low: Operand | None, high: Operand | None) -> Value:
    x = call.cast(x)
    if low is not None:
        x = elementwise("maximum", x, call.cast(low))
    return x if high is None else elementwise("minimum", x, call.cast(high))


@lowers("where.self")
def select(call: Call, condition: Value, a: Value, b: Value) -> Value:
    return where(condition.to(torch.bool), a.to(call.dtype), b.to(call.dtype))


@lowers("_assert_async", "_assert_async.msg")
def check(call: Call, holds: Value, message: str = "an assertion failed") -> None:
    call.module.check(holds.to(torch.bool), message)


@lowers("_assert_tensor_metadata")
def check_metadata(call: Call, *_: object) -> None:
    """Running the op on fake tensors has done it."""
