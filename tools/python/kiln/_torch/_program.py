"""A functional ATen graph that is compiled, and the calls of it on real tensors."""

import ctypes
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from kiln import Error, _dtypes, _native, _options

from ._checks import as_eager
from ._doubling import Point
from ._hlo import Value
from ._lowerings import Traced
from ._sizes import Symbolic
from ._strides import dense_order, inverse, is_dense, memory_order
from ._symbols import Symbols
from ._translate import SymbolicTranslator, Translator, is_update

_Layout = tuple[Sequence[int], Sequence[int]]  # A shape and strides.


@dataclass(frozen=True, slots=True)
class _Output:
    """One of a call's tensors, which are its inputs and then its results, or a view of one."""

    owner: int
    view: tuple[_Layout, int] | None

    def of(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        owner = tensors[self.owner]
        if self.view is None:
            return owner
        layout, offset = self.view
        # AOTAutograd remakes the views that eager has. Autograd must not see any others.
        return owner.as_strided(*layout, owner.storage_offset() + offset).detach()


@dataclass(frozen=True, slots=True)
class Plan:
    """Runs a program on inputs of one layout. Tensors are numbered as for `_Output`."""

    compiled: _native.Runner
    passed: list[int]
    written: list[int]
    results: list[tuple[_Layout, torch.dtype]]
    # The tensors that pass through a copy, with the order in which that has their dimensions.
    staged: dict[int, list[int]]
    # The same for mutated inputs whose new value cannot take their memory.
    replaced: dict[int, list[int]]
    outputs: list[Any]
    is_random: bool
    symbols: list[ctypes.c_int32]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        tensors = [*inputs]
        for layout, dtype in self.results:
            tensors.append(torch.empty_strided(*layout, dtype=dtype, device="cpu"))
        dense = tensors.copy()
        for i, order in self.staged.items():
            dense[i] = _empty_like(tensors[i], order).copy_(tensors[i].detach())
        arguments = [dense[i].data_ptr() for i in self.passed]
        new = dense.copy() if self.replaced else dense
        for i, order in self.replaced.items():
            new[i] = _empty_like(tensors[i], order)
        self._run(arguments, [new[i].data_ptr() for i in self.written])
        if self.staged or self.replaced:
            for i in self.written:
                if new[i] is not tensors[i]:
                    _unstage(new[i], tensors[i])
        return [x.of(tensors) if isinstance(x, _Output) else x for x in self.outputs]

    def _run(self, arguments: list[int], results: list[int]) -> None:
        if self.is_random:
            seed = torch.randint(2**63 - 1, (), device="cpu")
            arguments.append(seed.data_ptr())
        arguments += map(ctypes.addressof, self.symbols)
        try:
            self.compiled.run(arguments, results)
        except Error as error:
            raise as_eager(error) from None


class Program:
    """For the layout of `inputs`; or for the `examples` that the graph was traced with."""

    def __init__(
        self,
        graph: fx.GraphModule,
        inputs: Sequence[Any],
        frozen: Collection[int],
        options: Mapping[str, Any],
        symbols: Symbols,
        examples: Sequence[Any] | None = None,
    ) -> None:
        module, mutated = symbols.module, mutated_inputs(graph)
        translator = (Translator if examples is None else SymbolicTranslator)(graph, symbols)
        likes = inputs if examples is None else examples
        tensors = [i for i, x in enumerate(inputs) if isinstance(x, torch.Tensor)]
        self._passed = [i for i in tensors if i not in frozen]
        self._orders = {i: _stored_order(inputs[i]) for i in self._passed}
        self._replaced = [
            i for i in mutated if any(isinstance(n, Symbolic) for n in symbols.shape(likes[i]))
        ]

        traced = list(likes)
        for i in self._passed:
            shape, order = symbols.shape(likes[i]), self._orders[i]
            stored = module.parameter(inputs[i].dtype, [shape[dim] for dim in order])
            value = stored.transpose(inverse(order))
            is_state = i in mutated and i not in self._replaced
            traced[i] = translator.input(likes[i], value.as_state() if is_state else value)
        for i in frozen:
            traced[i] = translator.input(likes[i], module.constant(inputs[i]))
        translation = translator.translate(traced)

        owners = {traced[i]: i for i in tensors}
        made = dict.fromkeys(x.owner for x in translation.outputs if isinstance(x, Traced))
        results = [x for x in made if x not in owners]
        owners.update({x: len(inputs) + i for i, x in enumerate(results)})
        self._orders |= {owners[x]: _traced_order(x, symbols) for x in results}
        self._results = [x.fake for x in results]
        self._outputs = [
            _TracedOutput(owners[x.owner], x.fake, x.base.fake if x.base else None)
            if isinstance(x, Traced)
            else x
            for x in translation.outputs
        ]
        values: dict[int, Value] = {owners[x]: new for x, new in translation.updates.items()}
        aliases = {
            n: self._passed.index(i) for n, i in enumerate(values) if i not in self._replaced
        }
        values |= {owners[x]: x.value for x in results}
        self._written = list(values)
        self._is_random = module.seed is not None
        self._symbols = list(map(str, module.symbols))

        roots = [value.transpose(self._orders[i]) for i, value in values.items()]
        self._compiled = _native.Runner.compile(
            module.finish(roots, aliases),
            _options.to_native(options, for_file=False),
            torch.get_num_threads(),
            _dtypes.BY_HLO_NAME,
            openmp=True,
        )
        self._conditions = module.builder.conditions
        self.footprint = self._compiled.held_bytes()

    def plan(self, inputs: Sequence[Any], point: Point) -> Plan | None:
        """None if the program does not hold for these sizes."""
        if any(condition.at(point.arguments) < 0 for condition in self._conditions):
            return None
        evaluate = point.evaluate
        results = [(_layout(fake, evaluate), fake.dtype) for fake in self._results]
        layouts = {i: (inputs[i].shape, inputs[i].stride()) for i in self._passed}
        layouts |= {len(inputs) + i: layout for i, (layout, _) in enumerate(results)}
        staged = {
            i: order
            for i, order in self._orders.items()
            if not is_dense(*layouts[i], order) or (i < len(inputs) and inputs[i].is_neg())
        }
        return Plan(
            self._compiled,
            self._passed,
            self._written,
            results,
            staged,
            {i: self._orders[i] for i in self._replaced},
            [
                x.at(evaluate) if isinstance(x, _TracedOutput) else evaluate(x)
                for x in self._outputs
            ],
            self._is_random,
            [ctypes.c_int32(point.arguments[name]) for name in self._symbols],
        )


@dataclass(frozen=True, slots=True)
class _TracedOutput:
    owner: int
    fake: torch.Tensor
    base: torch.Tensor | None

    def at(self, evaluate: Callable[[Any], Any]) -> _Output:
        if self.base is None:
            return _Output(self.owner, None)
        offset = evaluate(self.fake.storage_offset()) - evaluate(self.base.storage_offset())
        return _Output(self.owner, (_layout(self.fake, evaluate), offset))


def mutated_inputs(graph: fx.GraphModule) -> set[int]:
    """The positions of the inputs that the graph writes."""
    written = {node.args[0] for node in graph.graph.nodes if is_update(node)}
    return {i for i, x in enumerate(graph.graph.find_nodes(op="placeholder")) if x in written}


def _layout(fake: torch.Tensor, evaluate: Callable[[Any], Any]) -> _Layout:
    return tuple(map(evaluate, fake.shape)), tuple(map(evaluate, fake.stride()))


def _stored_order(tensor: torch.Tensor) -> list[int]:
    """A tensor with no order of its own passes through a row-major copy."""
    return memory_order(tensor) or list(range(tensor.dim()))


def _traced_order(x: Traced, symbols: Symbols) -> list[int]:
    try:
        order = dense_order(x.value.shape, list(map(symbols.size, x.fake.stride())))
    except NotImplementedError:
        order = None
    return order or list(range(x.value.rank))


def _empty_like(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device="cpu")


def _unstage(copy: torch.Tensor, tensor: torch.Tensor) -> None:
    distinct = tuple(slice(None if stride else 1) for stride in tensor.stride())
    # Writing through `data` leaves the version counter to AOTAutograd.
    tensor.data[distinct] = copy[distinct]
