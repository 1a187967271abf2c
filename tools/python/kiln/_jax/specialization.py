"""A JAX function that is compiled for one set of argument types."""

from typing import Any

import jax
import numpy as np

from kiln import _native
from kiln._executable import Executable
from kiln._jax import debugging, donation, leaves


class Specialization:
    def __init__(self, executable: Executable, traced: jax.stages.Traced) -> None:
        avals, out_avals = jax.tree.leaves(traced.in_avals), traced.jaxpr.out_avals
        if (len(avals), len(out_avals)) != (len(executable.arguments), len(executable.results)):
            raise _native.Error(
                f"{traced.fun_name} has state besides its arguments and results, such as a jax.Ref"
            )
        self.name, self.executable = traced.fun_name, executable
        self._tree = traced.out_tree
        self._readers = [leaves.reader(aval) for aval in avals]
        self._makers = list(map(leaves.maker, out_avals, executable.results))
        # The result that each donated argument may become.
        self._heirs = {b.alias: i for i, b in enumerate(executable.results) if b.alias is not None}

    def __call__(self, arguments: list[Any]) -> Any:
        """Takes the leaves of the dynamic arguments, and returns the function's pytree."""
        is_debugged = debugging.is_on()
        # Finding where a NaN came from takes the arguments again.
        donates = self._heirs and not is_debugged
        arrays, out = self._donate(arguments) if donates else (self._read(arguments), None)
        results = self.executable(*arrays, out=out)
        if len(self._makers) == 1:
            results = (results,)
        if is_debugged:
            debugging.check_results(self.name, results)
        made = [make(result) for make, result in zip(self._makers, results, strict=True)]
        for heir in self._heirs.values():
            donation.note_loan(results[heir])
        return self._tree.unflatten(made)

    def _read(self, arguments: list[Any]) -> list[Any]:
        return [read(leaf) for read, leaf in zip(self._readers, arguments, strict=True)]

    def _donate(self, arguments: list[Any]) -> tuple[list[Any], list[Any]]:
        """Deletes the donated arrays. Returns all arguments, and the results to write in place."""
        donated = {id(arguments[i]): i for i in self._heirs if _is_plain(arguments[i])}
        # These views come first: they keep an array that is passed twice from being overwritten.
        arrays = [
            None if donated.get(id(leaf)) == i else read(leaf)
            for i, (read, leaf) in enumerate(zip(self._readers, arguments, strict=True))
        ]
        out: list[Any] = [None] * len(self._makers)
        for i in donated.values():
            array, is_ours = donation.take(arguments[i])
            arrays[i] = array
            if is_ours:
                heir = self._heirs[i]
                result = self.executable.results[heir]  # It may have only the size in common.
                out[heir] = array.reshape(-1).view(result.dtype).reshape(result.shape)
        return arrays, out


def _is_plain(leaf: Any) -> bool:
    """Whether this is a JAX array of numbers, and not of keys."""
    return isinstance(leaf, jax.Array) and isinstance(leaf.dtype, np.dtype)
