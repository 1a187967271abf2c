"""Writes HLO text. A `Value` is an instruction's array, with NumPy's operators and broadcasting."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from ._strides import inverse

Scalar = bool | int | float
Dims = Sequence[int]

ELEMENT_TYPES = {
    torch.bool: "pred",
    torch.int8: "s8",
    torch.int16: "s16",
    torch.int32: "s32",
    torch.int64: "s64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}


def braces(items: Iterable[object]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def quoted(text: str) -> str:
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(plain)}"'


def _array_type(dtype: torch.dtype, shape: Dims) -> str:
    return f"{ELEMENT_TYPES[dtype]}[{','.join(map(str, shape))}]"


def _literal(number: Scalar, dtype: torch.dtype) -> str:
    """Spells the number as a C cast to the type leaves it."""
    if dtype == torch.bool:
        return "true" if number else "false"
    if dtype.is_floating_point:
        return repr(torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype).item())
    lowest = torch.iinfo(dtype).min
    return str((int(number) - lowest) % 2 ** (8 * dtype.itemsize) + lowest)


class Computation:
    """A list of instructions, and the computations that they call."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: list[str] = []
        self._callees: list[str] = []
        self.parameter_count = 0
        self.passed: Value | None = None  # Whether all checks so far hold, once there are any.

    def _append(self, type_: str, opcode: str, operands: str, **attributes: object) -> str:
        name = f"%{opcode}.{len(self._lines)}"
        suffix = "".join(f", {key}={value}" for key, value in attributes.items())
        self._lines.append(f"{name} = {type_} {opcode}({operands}){suffix}")
        return name

    def emit(
        self, opcode: str, dtype: torch.dtype, shape: Dims, /, *inputs: Value, **attributes: object
    ) -> Value:
        operands = ", ".join(value.name for value in inputs)
        name = self._append(_array_type(dtype, shape), opcode, operands, **attributes)
        return Value(self, name, dtype, tuple(shape))

    def emit_tuple(
        self,
        opcode: str,
        results: Sequence[tuple[torch.dtype, Dims]],
        /,
        *inputs: Value,
        **attributes: object,
    ) -> list[Value]:
        """Emits an instruction with several results, and gives each."""
        types = [_array_type(*result) for result in results]
        operands = ", ".join(value.name for value in inputs)
        whole = self._append(f"({', '.join(types)})", opcode, operands, **attributes)
        return [
            Value(
                self, self._append(types[i], "get-tuple-element", whole, index=i), dtype, (*shape,)
            )
            for i, (dtype, shape) in enumerate(results)
        ]

    def parameter(self, dtype: torch.dtype, shape: Dims, label: str | None = None) -> Value:
        """The next parameter. A header names it after its label."""
        metadata = {"metadata": f"{{op_name={quoted(label)}}}"} if label else {}
        name = self._append(
            _array_type(dtype, shape), "parameter", str(self.parameter_count), **metadata
        )
        self.parameter_count += 1
        return Value(self, name, dtype, tuple(shape))

    def full(self, number: Scalar, dtype: torch.dtype, shape: Dims = ()) -> Value:
        name = self._append(_array_type(dtype, ()), "constant", _literal(number, dtype))
        return Value(self, name, dtype, ()).expand(shape)

    def iota(self, shape: Dims, dim: int, dtype: torch.dtype = torch.int64) -> Value:
        return self.emit("iota", dtype, shape, iota_dimension=dim)

    def check(self, holds: Value, message: str, *numbers: Value) -> None:
        """Makes the call fail unless every element is true. Each number fills a `{}`."""
        holds = holds.reduce("and", range(holds.rank))
        self._append(
            "token[]",
            "custom-call",
            ", ".join(value.name for value in (holds, *numbers)),
            custom_call_target='"kiln.check"',
            custom_call_has_side_effect="true",
            backend_config=quoted(message),
        )
        self.passed = holds if self.passed is None else self.passed & holds

    def function(
        self, dtypes: Sequence[torch.dtype], body: Callable[..., Value | Sequence[Value]]
    ) -> str:
        """Defines a function of scalars, such as a reducer, and gives its name."""
        callee = Computation(f"{self._name}.{len(self._callees)}")
        self._callees.append(callee._text(body(*(callee.parameter(t, ()) for t in dtypes))))
        return f"%{callee._name}"

    def reducer(self, opcode: str, dtype: torch.dtype) -> str:
        return self.function([dtype, dtype], lambda a, b: elementwise(opcode, a, b))

    def _text(self, root: Value | Sequence[Value]) -> str:
        """The root is the last instruction, or a tuple of any."""
        *lines, last = self._lines or [""]
        if not isinstance(root, Value):
            types = ", ".join(_array_type(value.dtype, value.shape) for value in root)
            lines.append(last)
            last = f"%results = ({types}) tuple({', '.join(value.name for value in root)})"
        return "\n  ".join([f"%{self._name} {{", *lines, f"ROOT {last}"]) + "\n}"

    def module_text(
        self, results: Sequence[Value], aliases: Mapping[int, int], keeps_denormals: bool
    ) -> str:
        """A module with this entry. `aliases` maps results to the parameters that they update."""
        header = f"HloModule {self._name}"
        if aliases:
            pairs = (f"{{{to}}}: ({source}, {{}}, may-alias)" for to, source in aliases.items())
            header += f", input_output_alias={braces(pairs)}"
        if keeps_denormals:
            header += ', frontend_attributes={kiln.denormals="keep"}'
        return "\n\n".join([header, *self._callees, f"ENTRY {self._text(results)}\n"])


def _operator(opcode: str, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    return lambda a, b: elementwise(opcode, b, a) if reflected else elementwise(opcode, a, b)


def _comparison(direction: str) -> Callable[[Value, Operand], Value]:
    return lambda a, b: compare(direction, a, b)


@dataclass(frozen=True)
class State:
    """A mutated input, with its elements in some order."""

    name: str
    undoing: tuple[tuple[Dims, Dims], ...] = ()  # Transposes back, as shape and order; last first.

    def transposed(self, shape: Dims, order: Dims) -> State:
        if self.undoing[-1:] == ((list(shape), list(order)),):
            return State(self.name, self.undoing[:-1])
        return State(self.name, (*self.undoing, ([shape[d] for d in order], inverse(order))))


@dataclass(frozen=True, eq=False)
class Value:
    computation: Computation
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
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
    def rank(self) -> int:
        return len(self.shape)

    def emit(self, opcode: str, shape: Dims, /, *others: Value, **attributes: object) -> Value:
        """An instruction with this value's type, and this value as its first operand."""
        return self.computation.emit(opcode, self.dtype, shape, self, *others, **attributes)

    def scalar(self, number: Scalar) -> Value:
        return self.computation.full(number, self.dtype)

    def iota(self, dim: int, dtype: torch.dtype = torch.int64) -> Value:
        return self.computation.iota(self.shape, dim, dtype)

    def to(self, dtype: torch.dtype) -> Value:
        if dtype == self.dtype:
            return self
        return self.computation.emit("convert", dtype, self.shape, self)

    def bitcast(self, dtype: torch.dtype) -> Value:
        return self.computation.emit("bitcast-convert", dtype, self.shape, self)

    def reshape(self, shape: Dims) -> Value:
        if tuple(shape) == self.shape:
            return self
        return replace(self.emit("reshape", shape), state=self.state)

    def flatten(self) -> Value:
        return self.reshape([math.prod(self.shape)])

    def transpose(self, order: Dims) -> Value:
        if list(order) == list(range(self.rank)):
            return self
        moved = self.emit("transpose", [self.shape[d] for d in order], dimensions=braces(order))
        return replace(moved, state=self.state and self.state.transposed(self.shape, order))

    def broadcast(self, shape: Dims, dims: Dims) -> Value:
        """Puts dimension i at `dims[i]`, and repeats it there if its size is 1."""
        if tuple(shape) == self.shape:
            return self
        kept = [d for d, size in zip(dims, self.shape, strict=True) if size == shape[d]]
        squeezed = self.reshape([shape[d] for d in kept])
        return squeezed.emit("broadcast", shape, dimensions=braces(kept))

    def expand(self, shape: Dims) -> Value:
        return self.broadcast(shape, range(len(shape) - self.rank, len(shape)))

    def slice(self, dim: int, start: int, count: int, step: int = 1) -> Value:
        if count == self.shape[dim]:
            return self
        ranges = [f"[0:{size}]" for size in self.shape]
        ranges[dim] = f"[{start}:{start + (count - 1) * step + 1}:{step}]" if count else "[0:0]"
        return self.emit("slice", replaced(self.shape, dim, count), slice=braces(ranges))

    def pad(self, fill: Scalar, padding: Mapping[int, tuple[int, int, int]]) -> Value:
        """`padding` maps dimensions to the amounts before, after and between their elements."""
        amounts = [padding.get(d, (0, 0, 0)) for d in range(self.rank)]
        if not any(map(any, amounts)):
            return self
        shape = [
            low + size + max(size - 1, 0) * between + high
            for size, (low, high, between) in zip(self.shape, amounts, strict=True)
        ]
        text = "x".join("_".join(map(str, amount)) for amount in amounts)
        return self.emit("pad", shape, self.scalar(fill), padding=text)

    def as_state(self) -> Value:
        return replace(self, state=State(self.name))

    def guarded(self, wanted: Value, harmless: Callable[[], Operand]) -> Value:
        """An operand for a write to this value, which must not reach state after a failed check.

        A check does not order other ops, so the write may well run before the call ends.
        """
        passed = self.computation.passed
        return where(passed, wanted, harmless()) if self.state and passed else wanted

    def write(self, opcode: str, /, *others: Value, **attributes: object) -> Value:
        """A write to part of this value, with an operand that is `guarded`."""
        return replace(self.emit(opcode, self.shape, *others, **attributes), state=self.state)

    def overwritten(self, new: Value) -> Value:
        """The last value of this state. One that is guarded already needs no pass over it all."""
        new = new.to(self.dtype).expand(self.shape)
        return new if new.state == self.state else self.guarded(new, lambda: self)

    def reverse(self, dims: Dims) -> Value:
        return self.emit("reverse", self.shape, dimensions=braces(dims)) if dims else self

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
        return self.emit(
            "reduce",
            [size for d, size in enumerate(self.shape) if d not in dims],
            self.scalar(self.identity_of(opcode)),
            dimensions=braces(dims),
            to_apply=self.computation.reducer(opcode, self.dtype),
        )

    def unreduce(self, shape: Dims, dims: Dims) -> Value:
        """Repeats a reduction's result along the dimensions that it removed."""
        return self.broadcast(shape, [d for d in range(len(shape)) if d not in dims])


Operand = Value | Scalar


def replaced(shape: Dims, dim: int, *sizes: int) -> list[int]:
    """The shape with any number of sizes in place of one."""
    return [*shape[:dim], *sizes, *shape[dim + 1 :]]


def common_shape(*values: Value) -> list[int]:
    columns = itertools.zip_longest(*(value.shape[::-1] for value in values), fillvalue=1)
    return [max(sizes) if all(sizes) else 0 for sizes in columns][::-1]


def _conform(*operands: Operand) -> list[Value]:
    """Gives the operands one shape, and numbers the type of the arrays."""
    arrays = [operand for operand in operands if isinstance(operand, Value)]
    shape = common_shape(*arrays)
    return [(x if isinstance(x, Value) else arrays[-1].scalar(x)).expand(shape) for x in operands]


def elementwise(opcode: str, *operands: Operand) -> Value:
    first, *others = _conform(*operands)
    return first.emit(opcode, first.shape, *others)


def compare(direction: str, left: Operand, right: Operand, **attributes: str) -> Value:
    a, b = _conform(left, right)
    return a.computation.emit(
        "compare", torch.bool, a.shape, a, b, direction=direction, **attributes
    )


def where(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """At least one of the choices is an array."""
    condition, a, b = _conform(condition, if_true, if_false)
    return a.computation.emit("select", a.dtype, a.shape, condition, a, b)


def concatenate(parts: Sequence[Value], dim: int) -> Value:
    first, *others = parts
    shape = replaced(first.shape, dim, sum(part.shape[dim] for part in parts))
    return first.emit("concatenate", shape, *others, dimensions=braces([dim])) if others else first


def dot(a: Value, b: Value, a_dim: int, b_dim: int, batch_rank: int = 0) -> Value:
    """Contracts one dimension of each. The first `batch_rank` dimensions are shared."""
    return a.emit(
        "dot",
        replaced(a.shape, a_dim) + replaced(b.shape, b_dim)[batch_rank:],
        b,
        lhs_batch_dims=braces(range(batch_rank)),
        lhs_contracting_dims=braces([a_dim]),
        rhs_batch_dims=braces(range(batch_rank)),
        rhs_contracting_dims=braces([b_dim]),
    )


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

    def high(self, length: int, positions: int) -> int:
        """The padding after `length` elements that lets the window take so many positions."""
        covered = (positions - 1) * self.stride + self.span
        return covered - self.low - ((length - 1) * self.base_dilation + 1)

    def transposed(self) -> Window:
        """The window that takes each element to the positions whose windows hold it."""
        return Window(self.size, 1, self.span - 1 - self.low, self.dilation, self.stride)


def window_text(windows: Sequence[Window], lengths: Dims, positions: Dims) -> str:
    def padding(window: Window, length: int, count: int) -> str:
        high = window.high(length, count)
        # A remainder that is too short for another position needs no cropping.
        return f"{window.low}_{0 if -window.stride < high < 0 else high}"

    fields: dict[str, Iterable[object]] = {
        "size": (window.size for window in windows),
        "stride": (window.stride for window in windows),
        "pad": map(padding, windows, lengths, positions),
        "lhs_dilate": (window.base_dilation for window in windows),
        "rhs_dilate": (window.dilation for window in windows),
    }
    return "{" + " ".join(f"{key}={'x'.join(map(str, row))}" for key, row in fields.items()) + "}"


def reduce_window(x: Value, opcode: str, windows: Sequence[Window], shape: Dims) -> Value:
    return x.emit(
        "reduce-window",
        shape,
        x.scalar(x.identity_of(opcode)),
        window=window_text(windows, x.shape, shape),
        to_apply=x.computation.reducer(opcode, x.dtype),
    )
