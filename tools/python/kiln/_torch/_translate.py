"""Translates a functional ATen graph to HLO.

Each op has fake tensors, which give the type, shape and strides of its result, and a lowering,
which gives the elements. For inputs of known sizes the op runs on fake tensors, and arithmetic on
sizes runs in Python. For symbolic sizes both are taken from what PyTorch recorded as it traced.
"""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from kiln import Error

from ._hlo import ELEMENT_TYPES, Value
from ._lowerings import LOWERINGS, Call, Traced
from ._sizes import NeedsNumbers
from ._symbols import SYMBOLIC_TYPES, Symbols, expression_of

_UPDATE = torch.ops.aten.copy_.default  # How a functional graph ends, for each input it mutates.


class Refusal(Error):
    """A lowering met a case that it lacks."""

    def __init__(self, op: object, cause: NotImplementedError) -> None:
        super().__init__(f"Kiln cannot compile {op} {cause}")
        # Fixing these would avoid it.
        self.symbols = cause.symbols if isinstance(cause, NeedsNumbers) else set()


def is_update(node: fx.Node) -> bool:
    return node.target is _UPDATE


def _is_tensor_op(node: fx.Node) -> bool:
    """Whether the node makes tensors or reads their elements, and not only their sizes."""
    if not isinstance(node.target, OpOverload):
        return isinstance(node.target, HigherOrderOperator)
    return not str(node.target).startswith(("aten.sym_", "aten._assert_scalar"))


def obstacle(node: fx.Node) -> str | None:
    """Names the node's op, and what is special about it, if it cannot be translated."""
    if not _is_tensor_op(node):
        return None
    if str(node.target) not in LOWERINGS and not is_update(node):
        return str(node.target)
    if node.meta.get("unbacked_bindings"):
        return f"{node.target} with a size that depends on the data"
    for tensor in tree_leaves([n.meta.get("val") for n in (node, *node.all_input_nodes)]):
        if not isinstance(tensor, torch.Tensor):
            continue
        if tensor.dtype not in ELEMENT_TYPES:
            return f"{node.target} on {tensor.dtype}"
        if tensor.layout != torch.strided:
            return f"{node.target} on {tensor.layout}"
        if tensor.device.type != "cpu":
            return f"{node.target} on {tensor.device}"
    return None


def obstacles(graph: fx.GraphModule) -> str:
    """Lists all that cannot be translated; empty if there is nothing."""
    return ", ".join(sorted({name for name in map(obstacle, graph.graph.nodes) if name}))


@dataclass(frozen=True)
class Translation:
    outputs: list[Any]  # Traced tensors, numbers and None.
    updates: dict[Traced, Value]  # The new elements of the inputs that the graph mutates.


class Translator(fx.Interpreter):
    """For inputs of known sizes."""

    def __init__(self, graph: fx.GraphModule, symbols: Symbols) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self._symbols = symbols
        self._fake_mode = FakeTensorMode()
        self._updates: dict[Traced, Value] = {}

    def input(self, like: torch.Tensor, value: Value) -> Traced:
        """A tensor with the strides and offset of `like` and the elements of `value`."""
        room = like.storage_offset() + 1
        room += sum(
            max(size - 1, 0) * step for size, step in zip(like.shape, like.stride(), strict=True)
        )
        with self._fake_mode:
            storage = torch.empty(int(room), dtype=like.dtype, device="cpu")
            fake = storage.as_strided(like.shape, like.stride(), like.storage_offset())
        return Traced(fake, value)

    def translate(self, inputs: Sequence[Any]) -> Translation:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            outputs = self.run(*inputs, enable_io_processing=False)
        return Translation(list(outputs), self._updates)

    def run_node(self, node: fx.Node) -> Any:
        if node.op == "get_attr":
            tensor = self.fetch_attr(str(node.target))
            return self.input(tensor, self._symbols.module.constant(tensor))
        if node.op != "call_function" or node.target is operator.getitem:
            return super().run_node(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        with self._refusing(node):
            if is_update(node):
                target, source = args[:2]
                self._updates[target] = target.value.overwritten(source.value)
                return Traced(target.fake, self._updates[target], target)
            fakes = self._fakes(node, args, kwargs)
            return self._lower(node.target, args, kwargs, fakes) if _is_tensor_op(node) else fakes

    @contextlib.contextmanager
    def _refusing(self, node: fx.Node) -> Iterator[None]:
        try:
            yield
        except NotImplementedError as error:
            raise Refusal(node.target, error) from None

    def _fakes(self, node: fx.Node, args: Sequence[Any], kwargs: Any) -> Any:
        if not isinstance(node.target, OpOverload):
            return super().run_node(node)
        fake_args, fake_kwargs = tree_map_only(Traced, lambda x: x.fake, (args, kwargs))
        with self._fake_mode, enable_python_dispatcher():
            return node.target(*fake_args, **fake_kwargs)

    def _lower(self, op: Any, args: Sequence[Any], kwargs: Any, fakes: Any) -> Any:
        rest = op._schema.arguments[len(args) :]
        arguments = [*args, *(kwargs.get(each.name, each.default_value) for each in rest)]
        several = isinstance(fakes, tuple | list)
        call = Call(str(op), self._symbols, arguments, list(fakes) if several else [fakes])
        values = LOWERINGS[str(op)](call, *tree_map(self._operand, arguments))

        def trace(fake: torch.Tensor | None, value: Value | None) -> Traced | None:
            if fake is None or value is None:
                return None
            value = value.conform(self._symbols.shape(fake)).to(fake.dtype)
            return Traced(fake, value, _viewed(arguments[0], fake))

        if several:
            return [trace(*pair) for pair in zip(fakes, values, strict=True)]
        return trace(fakes, values)

    def _operand(self, x: Any) -> Any:
        if isinstance(x, SYMBOLIC_TYPES):
            return self._symbols.number(x)
        return x.value if isinstance(x, Traced) else x


class SymbolicTranslator(Translator):
    """For the inputs that the graph was traced with. Numbers in its outputs may be PyTorch's."""

    def input(self, like: torch.Tensor, value: Value) -> Traced:
        return Traced(like, value)

    @contextlib.contextmanager
    def _refusing(self, node: fx.Node) -> Iterator[None]:
        """A symbolic size where only a number will do is a TypeError, or the builder's Error."""
        with super()._refusing(node):
            try:
                yield
            except (TypeError, Error) as error:
                raise NotImplementedError(f"with these symbolic sizes: {error}") from None

    def _fakes(self, node: fx.Node, args: Sequence[Any], kwargs: Any) -> Any:
        if node.target is torch.ops.aten._assert_scalar.default:
            self._symbols.require(expression_of(args[0]))
        if "val" not in node.meta and node.users:
            raise NotImplementedError("without the sizes that PyTorch traced")
        return node.meta.get("val")


def _viewed(operand: object, result: torch.Tensor) -> Traced | None:
    if not isinstance(operand, Traced) or operand.fake.dtype != result.dtype:
        return None
    return operand.owner if operand.fake.untyped_storage() is result.untyped_storage() else None
