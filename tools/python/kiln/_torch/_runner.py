"""Runs a functional ATen graph on real tensors, compiling it for each set of sizes."""

import functools
import threading
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from kiln import Error, _dtypes, _native, _options

from ._cache import DEFAULT_BUDGET, Cache
from ._checks import as_eager
from ._freezing import Watch
from ._hlo import Module, Value, keeps_denormals
from ._lowerings import Traced
from ._strides import inverse, memory_order
from ._translate import Translator, is_update

_MANY_SIZES = 64


class Runner:
    """`frozen` has the positions of the inputs that become constants, unless they are mutated."""

    def __init__(
        self, graph: fx.GraphModule, frozen: Collection[int], options: Mapping[str, Any]
    ) -> None:
        self._boxed_call = True  # Asks AOTAutograd for the inputs as one list.
        self._graph = graph
        self._frozen = sorted(set(frozen) - _mutated(graph))
        self._options = dict(options)
        # Only these ops can tell where in its storage an input starts.
        self._sees_offsets = any("as_strided" in str(node.target) for node in graph.graph.nodes)
        self._lock = threading.Lock()
        budget = self._options.pop("memory_budget", DEFAULT_BUDGET)
        self._programs: Cache[tuple[_Program, Watch]] = Cache(budget)
        self._sizes_met: set[tuple[Any, ...]] = set()

    def __call__(self, inputs: list[Any]) -> list[Any]:
        # Models of one class share a graph, so the key tells their frozen weights apart.
        weights = [inputs[i] for i in self._frozen]
        placed = inputs if self._sees_offsets else ()
        sizes = (
            *[(x.shape, x.stride()) if isinstance(x, torch.Tensor) else x for x in inputs],
            *[x.storage_offset() for x in placed if isinstance(x, torch.Tensor)],
        )
        addresses = [weight.data_ptr() for weight in weights]
        key = (sizes, *addresses, torch.get_num_threads(), keeps_denormals())
        with self._lock:
            entry = self._programs.get(key)
            if entry is None or not entry[1].is_current(weights):
                self._count(sizes)
                program = _Program(self._graph, inputs, self._frozen, self._options)
                entry = program, Watch(weights, functools.partial(self._programs.drop, key))
                self._programs.put(key, entry, program.footprint)
        return entry[0](inputs)

    def _count(self, sizes: tuple[Any, ...]) -> None:
        """Warns once, at the first set of sizes that is too many."""
        if len(self._sizes_met) > _MANY_SIZES:
            return
        self._sizes_met.add(sizes)
        if len(self._sizes_met) > _MANY_SIZES:
            warnings.warn(
                f"Kiln has compiled one graph for more than {_MANY_SIZES} sets of sizes and "
                "numbers, and compiles again for each new one. Pad sizes to a few values, and pass "
                "numbers that change as tensors. With Hugging Face's generate, pass "
                'cache_implementation="static".',
                stacklevel=1,
            )


@dataclass(frozen=True, slots=True)
class _Output:
    """One of a call's tensors, which are its inputs and then its results, or a view of one."""

    owner: int
    view: tuple[torch.Size, tuple[int, ...], int] | None

    def of(self, tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        owner = tensors[self.owner]
        if self.view is None:
            return owner
        shape, strides, offset = self.view
        # AOTAutograd remakes the views that eager has. Autograd must not see any others.
        return owner.as_strided(shape, strides, owner.storage_offset() + offset).detach()


class _Program:
    """The graph, compiled for inputs of these sizes and strides."""

    def __init__(
        self,
        graph: fx.GraphModule,
        inputs: Sequence[Any],
        frozen: Collection[int],
        options: Mapping[str, Any],
    ) -> None:
        module = Module()
        translator = Translator(graph, module)
        tensors = [i for i, x in enumerate(inputs) if isinstance(x, torch.Tensor)]
        self._passed = [i for i in tensors if i not in frozen]
        self._staged = [i for i in self._passed if memory_order(inputs[i]) is None]

        traced, mutated = list(inputs), _mutated(graph)
        for i in self._passed:
            value = _parameter(module, inputs[i])
            traced[i] = translator.input(inputs[i], value.as_state() if i in mutated else value)
        for i in frozen:
            traced[i] = translator.input(inputs[i], module.constant(inputs[i]))
        translation = translator.translate(traced)

        owners = {traced[i]: i for i in tensors}
        made = dict.fromkeys(x.owner for x in translation.outputs if isinstance(x, Traced))
        results = [x for x in made if x not in owners]
        owners.update({x: len(inputs) + i for i, x in enumerate(results)})
        self._outputs = [_output(x, owners) for x in translation.outputs]
        self._results = [(x.fake.shape, x.fake.stride(), x.fake.dtype) for x in results]
        self._staged += [owners[x] for x in results if memory_order(x.fake) is None]
        updated = [owners[x] for x in translation.updates]
        self._written = updated + [owners[x] for x in results]
        self._is_random = module.seed is not None

        roots = [_as_stored(value, x.fake) for x, value in translation.updates.items()]
        roots += [_as_stored(x.value, x.fake) for x in results]
        aliases = {result: self._passed.index(i) for result, i in enumerate(updated)}
        self._compiled = _native.Runner.compile(
            module.finish(roots, aliases),
            _options.to_native(options, for_file=False),
            torch.get_num_threads(),
            _dtypes.BY_HLO_NAME,
            openmp=True,
        )
        self.footprint = self._compiled.held_bytes()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        tensors = [*inputs]
        for shape, strides, dtype in self._results:
            tensors.append(torch.empty_strided(shape, strides, dtype=dtype, device="cpu"))
        dense = tensors.copy()
        for i in self._staged:
            dense[i] = tensors[i].clone(memory_format=torch.contiguous_format)
        self._run(
            [dense[i].data_ptr() for i in self._passed],
            [dense[i].data_ptr() for i in self._written],
        )
        for i in self._staged:
            if i in self._written:
                _unstage(dense[i], tensors[i])
        return [x.of(tensors) if isinstance(x, _Output) else x for x in self._outputs]

    def _run(self, arguments: list[int], results: list[int]) -> None:
        if self._is_random:
            seed = torch.randint(2**63 - 1, (), device="cpu")
            arguments.append(seed.data_ptr())
        try:
            self._compiled.run(arguments, results)
        except Error as error:
            raise as_eager(error) from None


def _mutated(graph: fx.GraphModule) -> set[int]:
    """The positions of the inputs that the graph writes."""
    written = {node.args[0] for node in graph.graph.nodes if is_update(node)}
    return {i for i, x in enumerate(graph.graph.find_nodes(op="placeholder")) if x in written}


def _stored_order(tensor: torch.Tensor) -> list[int]:
    """A tensor with no order of its own is staged: it passes through a row-major copy."""
    return memory_order(tensor) or list(range(tensor.dim()))


def _unstage(copy: torch.Tensor, tensor: torch.Tensor) -> None:
    distinct = tuple(slice(None if stride else 1) for stride in tensor.stride())
    # Writing through `data` leaves the version counter to AOTAutograd.
    tensor.data[distinct] = copy[distinct]


def _parameter(module: Module, tensor: torch.Tensor) -> Value:
    order = _stored_order(tensor)
    stored = module.parameter(tensor.dtype, [tensor.size(dim) for dim in order])
    return stored.transpose(inverse(order))


def _as_stored(value: Value, tensor: torch.Tensor) -> Value:
    return value.transpose(_stored_order(tensor))


def _output(x: Any, owners: Mapping[Traced, int]) -> Any:
    if not isinstance(x, Traced):
        return x
    offset = int(x.fake.storage_offset() - x.owner.fake.storage_offset())
    return _Output(owners[x.owner], (x.fake.shape, x.fake.stride(), offset) if x.base else None)
