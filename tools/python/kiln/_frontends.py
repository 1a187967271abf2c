"""The entry points that need a framework, which they import only when they are used."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar, Unpack, overload

from kiln import _modules, _options
from kiln._executable import Executable

R_co = TypeVar("R_co", covariant=True)


class JitOptions(_options.Options, total=False):
    static_argnums: int | Sequence[int]
    static_argnames: str | Sequence[str]
    donate_argnums: int | Sequence[int]
    donate_argnames: str | Sequence[str]
    threads: int


class Jitted(Protocol[R_co]):
    """Its parameters are left open, as NumPy arrays and scalars stand in for JAX's arrays."""

    def __call__(self, *args: Any, **kwargs: Any) -> R_co: ...
    def trace(self, *args: Any, **kwargs: Any) -> Any: ...
    def lower(self, *args: Any, **kwargs: Any) -> Any: ...


class Decorator(Protocol):
    def __call__(self, function: Callable[..., R_co], /) -> Jitted[R_co]: ...


@overload
def jit(function: Callable[..., R_co], /, **options: Unpack[JitOptions]) -> Jitted[R_co]: ...
@overload
def jit(**options: Unpack[JitOptions]) -> Decorator: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[JitOptions]) -> Any:
    """Like `jax.jit`, but Kiln compiles and runs the function. Without one, gives a decorator."""
    _options.check_names(options, JitOptions.__optional_keys__)
    if function is None:
        return functools.partial(jit, **options)
    from kiln._jax.function import Function

    return Function(function, **options)


def export(program: Any, /, *examples: Any, path: _options.Path, **options: Any) -> None:
    """Writes an object and its header (.o), a shared library (.so) or a module (.pb).

    `program` is a JAX function or a `torch.nn.Module`, followed by examples of its arguments; or a
    program from `torch.export`; or anything that `kiln.compile` takes. The options are those of
    `Executable.save`, and for a function that is not yet jitted, its static and donated arguments.
    A `torch.nn.Module` also takes the `dynamic_shapes` of `torch.export.export`.
    A function from `kiln.jit` keeps the options that it has, unless these replace them.
    """
    if isinstance(program, Executable):
        raise TypeError("to write an executable, call its save method")
    if _modules.is_instance(program, "torch.nn", "Module"):
        import torch

        dynamic_shapes = options.pop("dynamic_shapes", None)
        program = torch.export.export(program, examples, dynamic_shapes=dynamic_shapes)
        examples = ()
    is_torch = _modules.is_instance(program, "torch.export", "ExportedProgram")
    known = _options.FOR_FILE | _options.FOR_READING | _options.FOR_SIZES
    inherited: dict[str, Any] = {}
    if callable(program) and not is_torch:
        from kiln._jax import function

        for_jax = function.take_jax_options(options)
        _options.check_names(options, known | function.jax_options_for(program))
        inherited = function.kiln_options_of(program)
        program = function.lower(program, examples, for_jax)
    elif examples:
        raise TypeError(f"a {type(program).__name__} takes no example arguments")
    _options.check_names(options, known)
    reading = _options.take_reading(inherited).updated(_options.take_reading(options))
    if is_torch:
        from kiln import _torch

        program = _torch.to_module(program, reading.bounds, reading.sizes)
    _modules.write(_modules.read(program, reading), path, options, inherited)
