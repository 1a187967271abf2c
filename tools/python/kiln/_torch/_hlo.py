"""Sugar over the builder: NumPy's operators and broadcasting, and the tracking of mutated state."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch

from kiln import _dtypes, _native

from ._sizes import Shape, Size, Symbolic, bound, greatest, product
from ._strides import inverse


@dataclass(frozen=True)
class Number:
    """A Python number that follows from symbols and is no size, such as a scale."""

    value: Value

    def __bool__(self) -> bool:
        raise NotImplementedError("with a number that depends on a symbol")


Scalar = bool | int | float | Symbolic | Number
Dims = Sequence[int]

_TYPE_NAMES = "pred s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64"
_DTYPES = {name: getattr(torch, _dtypes.BY_HLO_NAME[name].name) for name in _TYPE_NAMES.split()}
ELEMENT_TYPES = {dtype: name for name, dtype in _DTYPES.items()}


class Computation:
    def __init__(self, builder: _native.Builder) -> None:
        self.builder = builder
        self.passed: Value | None = None  # Whether all checks so far hold, once there are any.

    def emit(
        self,
        opcode: str,
        *inputs: Value,
        results: Sequence[tuple[torch.dtype, Shape]] = (),
        to_apply: Value | None = None,
        **attributes: object,
    ) -> Value:
        """Takes `results` only where they cannot be inferred."""
        arrays = [(ELEMENT_TYPES[dtype], shape) for dtype, shape in results]
        operands, callees = [x.op for x in inputs], [to_apply.op] if to_apply else []
        return Value(self, self.builder.make(opcode, operands, arrays, callees, **attributes))

    def parameter(
        self, dtype: torch.dtype, shape: Shape, label: str = "", is_padded: bool = False
    ) -> Value:
        """The next parameter. A header names it after its label. An alias needs it padded."""
        return Value(self, self.builder.parameter((ELEMENT_TYPES[dtype], shape), label, is_padded))

    def constant(self, tensor: torch.Tensor, name: str = "") -> Value:
        dense = tensor.detach().resolve_neg().contiguous()
        return Value(self, self.builder.constant(ELEMENT_TYPES[tensor.dtype], dense, name))

    def full(self, number: Scalar, dtype: torch.dtype, shape: Shape = ()) -> Value:
        """Every element is the number as a C cast to the type leaves it."""
        if isinstance(number, Symbolic):
            number = Number(Value(self, self.builder.scalar(number)))
        if isinstance(number, Number):
            return number.value.to(dtype).expand(shape)
        wide = torch.float64 if dtype.is_floating_point or dtype == torch.bool else torch.uint64
        number = number if wide.is_floating_point else int(number) % 2**64
        return self.constant(torch.tensor(number, dtype=wide, device="cpu").to(dtype)).expand(shape)

    def iota(self, shape: Shape, dim: int, dtype: torch.dtype = torch.int64) -> Value:
        return self.emit("iota", results=[(dtype, shape)], iota_dimension=dim)

    def check(self, holds: Value, message: str, *numbers: Value) -> None:
        """Makes the call fail unless every element is true. Each number fills a `{}`."""
        holds = holds.reduce("and", range(holds.rank))
        operands = [x.op for x in (holds, *numbers)]
        call = {"custom_call_target": "kiln.check", "custom_call_has_side_effect": True}
        self.builder.make(
            "custom-call", operands, [("token", ())], (), backend_config=message, **call
        )
        self.passed = holds if self.passed is None else self.passed & holds

    def function(self, dtypes: Sequence[torch.dtype], body: Callable[..., Value]) -> Value:
        """Defines a function of scalars, such as a reducer, and gives its root."""
        callee = Computation(self.builder.callee())
        return body(*(callee.parameter(dtype, ()) for dtype in dtypes))

    def reducer(self, opcode: str, dtype: torch.dtype) -> Value:
        return self.function([dtype, dtype], lambda a, b: a.emit(opcode, b))


def keeps_denormals() -> bool:
    """PyTorch cannot be asked about `set_flush_denormal`, but that sets this thread's CPU mode."""
    return sys.float_info.min / 2 != 0


class Module(Computation):
    """The entry computation, with its seed."""

    def __init__(self, symbols: Sequence[Symbolic] = ()) -> None:
        super().__init__(_native.Builder("torch", symbols))
        self.symbols = symbols
        self.seed: Value | None = None  # A parameter, once an op has drawn random numbers.
        self._streams = 0

    def require(self, *sizes: Size) -> None:
        """Refuses the calls in which one of these is negative."""
        for size in sizes:
            self.builder.require(size)

    def new_random_stream(self) -> tuple[Value, int]:
        """The seed, and a number that no other stream has."""
        if self.seed is None:
            self.seed = self.parameter(torch.int64, (), "seed")
        self._streams += 1
        return self.seed, self._streams

    def finish(self, results: Sequence[Value], aliases: Mapping[int, int]) -> _native.Module:
        self.seed = self.passed = None  # They are cycles.
        return self.builder.finish(self.emit("tuple", *results).op, aliases, keeps_denormals())


def _operator(opcode: str, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    return lambda a, b: elementwise(opcode, b, a) if reflected else elementwise(opcode, a, b)


def _comparison(direction: str) -> Callable[[Value, Operand], Value]:
    return lambda a, b: elementwise("compare", a, b, direction=direction)


@dataclass(frozen=True)
class State:
    """A mutated input, with its elements in some order."""

    input: _native.Op
    undoing: tuple[tuple[Shape, Dims], ...] = ()  # Transposes back, as shape and order; last first.

    def transposed(self, shape: Shape, order: Dims) -> State:
        if self.undoing[-1:] == ((list(shape), list(order)),):
            return State(self.input, self.undoing[:-1])
        return State(self.input, (*self.undoing, ([shape[d] for d in order], inverse(order))))


@dataclass(frozen=True, eq=False)
class Value:
    computation: Computation
    op: _native.Op
    # Set if this is a mutated input after writes that a failed check stops.
    state: State | None = None

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    # As in C, integers divide towards zero and a remainder has the dividend's sign.
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __mod__ = _operator("remainder")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lt__, __le__ = _comparison("LT"), _comparison("LE")
    __gt__, __ge__ = _comparison("GT"), _comparison("GE")
    equals, differs = _comparison("EQ"), _comparison("NE")

    def __neg__(self) -> Value:
        return elementwise("negate", self)

    def __invert__(self) -> Value:
        return elementwise("not", self)

    def is_nan(self) -> Value:
        return self.differs(self)

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.op.type]

    @functools.cached_property
    def shape(self) -> tuple[Size, ...]:
        return self.op.dims

    @property
    def rank(self) -> int:
        return len(self.shape)

    def emit(self, opcode: str, *others: Value, **attributes: Any) -> Value:
        """An instruction with this value as its first operand."""
        return self.computation.emit(opcode, self, *others, **attributes)

    def element(self, index: int) -> Value:
        return self.emit("get-tuple-element", index=index)

    def scalar(self, number: Scalar) -> Value:
        return self.computation.full(number, self.dtype)

    def iota(self, dim: int, dtype: torch.dtype = torch.int64) -> Value:
        return self.computation.iota(self.shape, dim, dtype)

    def to(self, dtype: torch.dtype) -> Value:
        return self if dtype == self.dtype else self.emit("convert", results=[(dtype, self.shape)])

    def bitcast(self, dtype: torch.dtype) -> Value:
        return self.emit("bitcast-convert", results=[(dtype, self.shape)])

    def conform(self, shape: Shape) -> Value:
        """With other spellings of the same sizes. A call in which they differ is refused."""
        if tuple(shape) == self.shape:
            return self
        return replace(self, op=self.computation.builder.conform(self.op, shape))

    def reshape(self, shape: Shape) -> Value:
        if tuple(shape) == self.shape:
            return self
        return replace(self.emit("reshape", results=[(self.dtype, shape)]), state=self.state)

    def flatten(self) -> Value:
        return self.reshape([product(self.shape)])

    def transpose(self, order: Dims) -> Value:
        if list(order) == list(range(self.rank)):
            return self
        moved = self.emit("transpose", dimensions=order)
        return replace(moved, state=self.state and self.state.transposed(self.shape, order))

    def broadcast(self, shape: Shape, dims: Dims) -> Value:
        """Puts dimension i at `dims[i]`, and repeats it there if its size is 1."""
        if tuple(shape) == self.shape:
            return self
        pairs = zip(dims, self.shape, strict=True)
        kept = {d: size for d, size in pairs if size != 1 or shape[d] == 1}
        squeezed = self.reshape(list(kept.values()))
        return squeezed.emit("broadcast", results=[(self.dtype, shape)], dimensions=list(kept))

    def expand(self, shape: Shape) -> Value:
        return self.broadcast(shape, range(len(shape) - self.rank, len(shape)))

    def slice(self, dim: int, start: Size, count: Size, step: int = 1) -> Value:
        if count == self.shape[dim]:
            return self
        start = 0 if count == 0 else start
        limit = start + (count if step == 1 else greatest((count - 1) * step + 1, 0))
        starts, limits = replaced([0] * self.rank, dim, start), replaced(self.shape, dim, limit)
        strides = replaced([1] * self.rank, dim, step)
        part = self.computation.builder.slice(self.op, starts, limits, strides)
        return Value(self.computation, part).conform(replaced(self.shape, dim, count))

    def cropped(self, shape: Shape) -> Value:
        """The first elements along each dimension."""
        for dim, count in enumerate(shape):
            self = self.slice(dim, 0, count)
        return self

    def pad(self, fill: Scalar, padding: Mapping[int, tuple[Size, Size, int]]) -> Value:
        """`padding` maps dimensions to the amounts before, after and between their elements."""
        amounts = [padding.get(d, (0, 0, 0)) for d in range(self.rank)]
        if all(each == (0, 0, 0) for each in amounts):
            return self
        low, high, between = zip(*amounts, strict=True)
        padded = self.computation.builder.pad(self.op, self.scalar(fill).op, low, high, between)
        return Value(self.computation, padded)

    def as_state(self) -> Value:
        return replace(self, state=State(self.op))

    def guarded(self, wanted: Value, harmless: Callable[[], Operand]) -> Value:
        """An operand for a write to this value, which must not reach state after a failed check.

        A check does not order other ops, so the write may well run before the call ends.
        """
        passed = self.computation.passed
        return where(passed, wanted, harmless()) if self.state and passed else wanted

    def write(self, opcode: str, *others: Value, **attributes: object) -> Value:
        """A write to part of this value, with an operand that is `guarded`."""
        return replace(self.emit(opcode, *others, **attributes), state=self.state)

    def overwritten(self, new: Value) -> Value:
        """The last value of this state. One that is guarded already needs no pass over it all."""
        new = new.to(self.dtype).expand(self.shape)
        return new if new.state == self.state else self.guarded(new, lambda: self)

    def reverse(self, dims: Dims) -> Value:
        return self.emit("reverse", dimensions=dims) if dims else self

    def identity_of(self, opcode: str) -> Scalar:
        """The number that leaves any other as it is under this reduction."""
        if opcode not in ("maximum", "minimum"):
            return opcode in ("multiply", "and")
        if self.dtype.is_floating_point:
            return -torch.inf if opcode == "maximum" else torch.inf
        limits = torch.iinfo(self.dtype)
        return limits.min if opcode == "maximum" else limits.max

    def reduce(self, opcode: str, dims: Iterable[int]) -> Value:
        dims = sorted(dims)
        if not dims:
            return self
        start, reducer = self.identity_of(opcode), self.computation.reducer(opcode, self.dtype)
        return self.emit("reduce", self.scalar(start), dimensions=dims, to_apply=reducer)

    def unreduce(self, shape: Shape, dims: Dims) -> Value:
        """Repeats a reduction's result along the dimensions that it removed."""
        return self.broadcast(shape, [d for d in range(len(shape)) if d not in dims])


Operand = Value | Scalar
_Item = TypeVar("_Item")


def replaced(shape: Sequence[_Item], dim: int, *sizes: _Item) -> list[_Item]:
    """The shape with any number of sizes in place of one."""
    return [*shape[:dim], *sizes, *shape[dim + 1 :]]


def common_shape(*values: Value) -> list[Size]:
    columns = itertools.zip_longest(*(value.shape[::-1] for value in values), fillvalue=1)
    return [next((size for size in sizes if size != 1), 1) for sizes in columns][::-1]


def elementwise(opcode: str, *operands: Operand, **attributes: object) -> Value:
    """Gives the operands one shape, and numbers the type of the last array."""
    arrays = [operand for operand in operands if isinstance(operand, Value)]
    shape = common_shape(*arrays)
    values = (x if isinstance(x, Value) else arrays[-1].scalar(x) for x in operands)
    first, *others = (value.expand(shape) for value in values)
    return first.emit(opcode, *others, **attributes)


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """At least one of the choices is an array."""
    return elementwise("select", condition, if_true, if_false)


def concatenate(parts: Sequence[Value], dim: int) -> Value:
    first, *others = parts
    return first.emit("concatenate", *others, dimensions=[dim]) if others else first


def dot(a: Value, b: Value, a_dim: int, b_dim: int, batch_rank: int = 0) -> Value:
    """Contracts one dimension of each. The first `batch_rank` dimensions are shared."""
    batch = dict.fromkeys(("lhs_batch_dims", "rhs_batch_dims"), range(batch_rank))
    return a.emit("dot", b, lhs_contracting_dims=[a_dim], rhs_contracting_dims=[b_dim], **batch)


@dataclass(frozen=True)
class Window:
    """How a window moves along one dimension."""

    size: int = 1
    stride: int = 1
    low: int = 0
    dilation: int = 1
    base_dilation: int = 1

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def fitted(self, length: Size, positions: Size) -> tuple[int, ...]:
        """A `WindowDim`, padded at the end to take so many positions on `length` elements.

        Where that padding varies it is the most, and the result must be cropped.
        """
        covered = (positions - 1) * self.stride + self.span
        high = bound(covered - self.low - ((length - 1) * self.base_dilation + 1))
        # A remainder that is too short for another position needs no cropping.
        high = 0 if -self.stride < high < 0 else high
        return self.size, self.stride, self.low, high, self.dilation, self.base_dilation

    def transposed(self) -> Window:
        """The window that takes each element to the positions whose windows hold it."""
        return Window(self.size, 1, self.span - 1 - self.low, self.dilation, self.stride)


def reduce_window(x: Value, opcode: str, windows: Sequence[Window], shape: Shape) -> Value:
    start, reducer = x.scalar(x.identity_of(opcode)), x.computation.reducer(opcode, x.dtype)
    window = list(map(Window.fitted, windows, x.shape, shape))
    return x.emit("reduce-window", start, window=window, to_apply=reducer).cropped(shape)
