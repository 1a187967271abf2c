"""The symbols of a `torch.export` program: their names, their ranges, and the guards on them."""

import copy
from collections.abc import Mapping
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram

from kiln import Error

from ._sizes import LARGEST_BOUND, Size, Symbolic
from ._symbols import Symbols

# PyTorch traces as if no size were less than this. It enforces only a higher minimum.
_TRACED_MINIMUM = 2


class Dims:
    def __init__(
        self, program: ExportedProgram, bounds: Mapping[str, int], sizes: Mapping[str, int]
    ) -> None:
        self._program = program
        self._inputs = {
            node.name: node.meta["val"]
            for node in program.graph.find_nodes(op="placeholder")
            if node.name in program.graph_signature.user_inputs
        }
        numbers = self._symbolic_inputs()
        self._environment: Any = next((x.node.shape_env for x in numbers.values()), None)
        given = self._given_names()
        names: dict[sympy.Symbol, str] = {}
        for place, number in sorted(numbers.items(), key=lambda x: not x[1].node.expr.is_Symbol):
            for symbol in sorted(number.node.expr.free_symbols, key=str):
                name = given.get(symbol, place if number.node.expr.is_Symbol else str(symbol))
                names.setdefault(symbol, name)
        if len(set(names.values())) < len(names):
            raise Error(f"two of the symbols have one name: {', '.join(names.values())}")
        for name in sorted({*bounds, *sizes} - {*names.values()}):
            known = f"its symbols are {', '.join(names.values())}" if names else "it has none"
            raise Error(f"the program has no symbol {name}; {known}")
        self._sizes = {
            symbol: self._size(symbol, name, symbol in given, bounds.get(name), sizes.get(name))
            for symbol, name in names.items()
        }

    def __len__(self) -> int:
        return len(self._sizes)

    def to_decompose(self) -> ExportedProgram:
        """The program, with its guards as code only if it was loaded and has them in no other form.

        Decomposing runs that code, which records them again. It fails for a `forward(**inputs)`.
        """
        program = copy.copy(self._program)
        if self._environment and self._environment.var_to_sources:
            program._guards_code = []
        elif self._sizes and program._guards_code and not program.example_inputs:
            raise Error("the guards of a program that was saved need its example inputs")
        return program

    def symbols(self) -> Symbols:
        """Starts a module that refuses the sizes that the program does not hold for.

        Decomposing the program may add guards, so call this after that.
        """
        symbols = Symbols(self._sizes)
        try:
            for condition in self._conditions() if self._sizes else []:
                symbols.require(condition)
        except NotImplementedError as error:
            raise Error(f"Kiln cannot compile a guard {error}") from None
        except Error as error:
            raise Error(f"no size within the bounds passes the program's guards: {error}") from None
        return symbols

    def _symbolic_inputs(self) -> dict[str, torch.SymInt]:
        numbers = dict(self._inputs)
        for name, x in self._inputs.items():
            if isinstance(x, torch.Tensor):
                numbers |= {f"{name}_{dim}": size for dim, size in enumerate(x.shape)}
        return {name: x for name, x in numbers.items() if isinstance(x, torch.SymInt)}

    def _given_names(self) -> dict[sympy.Symbol, str]:
        """The names of `Dim`s, which PyTorch keeps until a program is saved."""
        names = {}
        environment = self._environment
        for symbol, sources in environment.var_to_sources.items() if environment else ():
            for source in sources:
                name = environment.source_name_to_debug_name.get(source.name, source.name)
                if name.isidentifier():
                    names[environment.replace(symbol)] = name
        return names

    def _size(
        self, symbol: sympy.Symbol, name: str, is_named: bool, bound: int | None, size: int | None
    ) -> Size:
        allowed = self._program.range_constraints[symbol]
        is_dimension = any(x.node.expr == symbol for x in self._symbolic_inputs().values())
        is_enforced = allowed.lower > _TRACED_MINIMUM or (is_named and is_dimension)
        low = max(int(allowed.lower), 0) if is_enforced else 0
        high = int(min(allowed.upper, LARGEST_BOUND))
        chosen = size if size is not None else bound
        if chosen is None and high == LARGEST_BOUND:
            raise Error(
                f"the symbol {name} has no bound; give its Dim a max, or pass "
                f'bounds={{"{name}": N}}, or fix it with sizes={{"{name}": N}}'
            )
        if chosen is not None and not low <= chosen <= high:
            raise Error(f"{name} cannot be {chosen}: the program is for {low} to {high}")
        return (
            size
            if size is not None
            else Symbolic.symbol(name, low, high if bound is None else bound)
        )

    def _conditions(self) -> list[Any]:
        conditions = [guard.expr for guard in self._environment.guards]
        for size, allowed in self._program.range_constraints.items():
            if allowed.lower > _TRACED_MINIMUM:
                conditions.append(size >= allowed.lower)
            if allowed.upper <= LARGEST_BOUND:
                conditions.append(size <= allowed.upper)
        # Any other symbol is for a stride or an offset of an example.
        replaced = map(self._environment.replace, conditions)
        return [each for each in replaced if each.free_symbols <= self._sizes.keys()]
