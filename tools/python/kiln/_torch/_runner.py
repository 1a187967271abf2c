"""Runs a functional ATen graph on real tensors, and compiles the programs that those need."""

import functools
import logging
import threading
import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx

from kiln import Error

from ._cache import DEFAULT_BUDGET, Cache
from ._doubling import NO_SYMBOLS, Doubling, Point, best_ranges
from ._freezing import Watch
from ._hlo import keeps_denormals
from ._program import Plan, Program, mutated_inputs
from ._sizes import NeedsNumbers
from ._symbols import Symbols
from ._translate import Refusal

_MANY_PROGRAMS = 64
_MOST_REMEMBERED = 1024  # Layouts of the inputs. One that is forgotten costs no compilation.


@dataclass(slots=True)
class _Kept:
    program: Program
    watch: Watch
    plans: dict[Point, Plan | None] = field(default_factory=dict)


class Runner:
    """`frozen` has the positions of the inputs that become constants, unless they are mutated."""

    def __init__(
        self, graph: fx.GraphModule, frozen: Collection[int], options: Mapping[str, Any]
    ) -> None:
        self._boxed_call = True  # Asks AOTAutograd for the inputs as one list.
        self._graph = graph
        self._frozen = sorted(set(frozen) - mutated_inputs(graph))
        self._options = dict(options)
        # Only these ops can tell where in its storage an input starts.
        self._sees_offsets = any("as_strided" in str(node.target) for node in graph.graph.nodes)
        self._lock = threading.Lock()
        budget = self._options.pop("memory_budget", DEFAULT_BUDGET)
        # A key has whether the program is for ranges, those or the layouts, and the context.
        self._programs: Cache[_Kept] = Cache(budget)
        self._doubling = Doubling(graph, self._frozen, self._sees_offsets) or None
        self._points: dict[Hashable, Point | None] = {}
        self._refusal = ""
        self._compiled_for: set[Hashable] = set()

    def __call__(self, inputs: list[Any]) -> list[Any]:
        placed = inputs if self._sees_offsets else ()
        layouts = (
            *[(x.shape, x.stride()) if isinstance(x, torch.Tensor) else x for x in inputs],
            *[x.storage_offset() for x in placed if isinstance(x, torch.Tensor)],
        )
        # Models of one class share a graph, so the context tells their frozen weights apart.
        addresses = [inputs[i].data_ptr() for i in self._frozen]
        context = (*addresses, torch.get_num_threads(), keeps_denormals())
        with self._lock:
            plan = self._symbolic_plan(inputs, layouts, context) or self._plan(
                (False, layouts, context), inputs, NO_SYMBOLS, lambda: (Symbols({}), None)
            )
        assert plan
        return plan(inputs)

    def _symbolic_plan(
        self, inputs: Sequence[Any], layouts: Hashable, context: Hashable
    ) -> Plan | None:
        doubling = self._doubling
        if doubling is None:
            return None
        point = _remembered(self._points, layouts, lambda: doubling.point(inputs))
        if point is None:
            return None
        made = (key[1] for key in self._programs if key[0] and key[2] == context)
        ranges = best_ranges(point, made)
        try:
            return self._plan(
                (True, ranges, context),
                inputs,
                point,
                lambda: (doubling.symbols(ranges), doubling.examples),
            )
        except (Error, NotImplementedError) as error:
            self._refusal = str(error)
            if not (isinstance(error, Refusal | NeedsNumbers) and doubling.fix(error.symbols)):
                self._doubling = None
        sizes = "value of those sizes" if self._doubling else "set of sizes"
        logging.getLogger("kiln").info("%s; compiling for each %s", self._refusal, sizes)
        self._points.clear()
        return self._symbolic_plan(inputs, layouts, context)

    def _plan(
        self,
        key: tuple[bool, Hashable, Hashable],
        inputs: Sequence[Any],
        point: Point,
        sizing: Callable[[], tuple[Symbols, Sequence[Any] | None]],
    ) -> Plan | None:
        weights = [inputs[i] for i in self._frozen]
        kept = self._programs.get(key)
        if kept is None or not kept.watch.is_current(weights):
            program = Program(self._graph, inputs, self._frozen, self._options, *sizing())
            kept = _Kept(program, Watch(weights, functools.partial(self._programs.drop, key)))
            self._programs.put(key, kept, program.footprint)
            self._count(key[1])
        return _remembered(kept.plans, point, lambda: kept.program.plan(inputs, point))

    def _count(self, sizes: Hashable) -> None:
        """Warns once, at the first program that is too many."""
        if len(self._compiled_for) > _MANY_PROGRAMS:
            return
        self._compiled_for.add(sizes)
        if len(self._compiled_for) > _MANY_PROGRAMS:
            cause = f" ({self._refusal})" if self._refusal else ""
            warnings.warn(
                f"Kiln has compiled one graph for more than {_MANY_PROGRAMS} sets of sizes and "
                f"numbers{cause}. Pad sizes to a few values, and pass numbers that change as "
                "tensors.",
                stacklevel=1,
            )


def _remembered(memory: dict[Any, Any], key: Hashable, find: Callable[[], Any]) -> Any:
    try:
        return memory[key]
    except KeyError:
        if len(memory) >= _MOST_REMEMBERED:
            memory.clear()
    return memory.setdefault(key, find())
