"""Traces JAX functions, and keeps what kiln.jit compiles from them."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import jax

from kiln import _options
from kiln._jax import debugging, internals, modules, stages
from kiln._jax.specialization import Specialization

_JAX_OPTIONS = ("static_argnums", "static_argnames", "donate_argnums", "donate_argnames")


def jax_options_for(function: Callable[..., Any]) -> set[str]:
    """A function that is jitted already takes none."""
    return set() if isinstance(_unbound(function), jax.stages.Wrapped) else set(_JAX_OPTIONS)


def take_jax_options(options: dict[str, Any]) -> dict[str, Any]:
    """Moves the options that are for jax.jit out of `options`."""
    return {key: options.pop(key) for key in _JAX_OPTIONS if key in options}


def kiln_options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Those that kiln.jit was given, less the one that only concerns running."""
    unbound = _unbound(function)
    return dict(unbound.options) if isinstance(unbound, Function) else {}


def _unbound(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.__func__ if inspect.ismethod(function) else function


def lower(
    function: Callable[..., Any], examples: tuple[Any, ...], for_jax: dict[str, Any]
) -> jax.stages.Lowered | jax.export.Exported:
    """Lowers a function, whether or not jax.jit or kiln.jit has wrapped it."""
    if inspect.ismethod(function) and isinstance(function.__func__, jax.stages.Wrapped):
        examples, function = (function.__self__, *examples), function.__func__
    if not isinstance(function, jax.stages.Wrapped):
        function = jax.jit(function, keep_unused=True, **for_jax)
    elif for_jax:
        raise TypeError(f"the function is jitted already; give {', '.join(for_jax)} to jit")
    return modules.lower(function, examples)


class Function:
    """Compiles a function once for each set of argument types and static values."""

    def __init__(self, function: Callable[..., Any], /, threads: int = 0, **options: Any) -> None:
        functools.update_wrapper(self, function, updated=())
        for_jax = take_jax_options(options)
        self._function, self._threads, self.options = function, threads, dict(options)
        _options.take_reading(options)  # These two report a bad value before the first call.
        _options.to_native(options, for_file=False)
        self._jitted = jax.jit(function, keep_unused=True, **for_jax)
        self._static_numbers, self._static_names = _static_parameters(
            function, for_jax.get("static_argnums"), for_jax.get("static_argnames")
        )
        self._compiled: dict[Hashable, Specialization] = {}
        self._compiling = threading.RLock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if internals.is_left_to_jax():
            return self._jitted(*args, **kwargs)
        static, dynamic = self._split(args, kwargs)
        leaves, tree = jax.tree.flatten(dynamic)
        avals = tuple(map(jax.typeof, leaves))
        key = (static, tree, avals, internals.settings())
        specialization = self._compiled.get(key)
        if specialization is None:
            with self._compiling:
                if key not in self._compiled:
                    self._compiled[key] = self.lower(*args, **kwargs).compile().specialization
            specialization = self._compiled[key]
        try:
            return specialization(leaves)
        except debugging.InvalidValue as error:
            found = error
        self._function(*args, **kwargs)  # One op at a time, so that JAX names the one at fault.
        raise found

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def trace(self, /, *args: Any, **kwargs: Any) -> stages.Traced:
        options = {**self.options, "threads": self._threads}
        return stages.Traced(self._jitted.trace(*args, **kwargs), options)

    def lower(self, /, *args: Any, **kwargs: Any) -> stages.Lowered:
        return self.trace(*args, **kwargs).lower()

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
        """The static arguments, as a key that tells 1 from 1.0, and a pytree of the others."""
        if not self._static_numbers and not self._static_names:
            return (), (args, kwargs)
        positional, named = list(args), dict(kwargs)
        static: list[tuple[int | str, Any]] = []
        for number in self._static_numbers:
            if -len(args) <= number < len(args):
                static.append((number, args[number]))
                positional[number] = None
        static += [(name, named.pop(name)) for name in self._static_names if name in named]
        for where, value in static:
            try:
                hash(value)
            except TypeError as error:
                raise ValueError(f"the static argument {where} must be hashable: {error}") from None
        return tuple((where, type(value), value) for where, value in static), (positional, named)


def _static_parameters(
    function: Callable[..., Any],
    given_numbers: int | Iterable[int] | None,
    given_names: str | Iterable[str] | None,
) -> tuple[list[int], list[str]]:
    """As in jax.jit, numbers given alone imply names, and names given alone imply numbers."""
    numbers = [given_numbers] if isinstance(given_numbers, int) else list(given_numbers or ())
    names = [given_names] if isinstance(given_names, str) else list(given_names or ())
    if (given_numbers is None) == (given_names is None):
        return numbers, names
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return numbers, names
    either = {i: p.name for i, p in enumerate(parameters) if p.kind is p.POSITIONAL_OR_KEYWORD}
    if given_names is None:
        return numbers, [name for number, name in either.items() if number in numbers]
    return [number for number, name in either.items() if name in names], names
