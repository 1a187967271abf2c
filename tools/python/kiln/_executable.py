"""A compiled program in this process, and the two ways to get one."""

import os
from collections.abc import Mapping
from typing import Any, Unpack

from kiln import _arrays, _dtypes, _modules, _native, _options
from kiln._arrays import Buffer


class Executable:
    """A program to call on arrays. Make one with `kiln.compile` or `kiln.load`."""

    def __init__(
        self, runner: _native.Runner, module: _native.Module | None, options: Mapping[str, Any]
    ) -> None:
        self._runner = runner
        self._module = module
        self._options = options
        self._arguments = _buffers(runner.arguments())
        self._results = _buffers(runner.results())

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        """The module's parameters, with tuples flattened depth first."""
        return self._arguments

    @property
    def results(self) -> tuple[Buffer, ...]:
        """The module's result, flattened likewise."""
        return self._results

    def __call__(self, *arguments: object, out: object = None) -> Any:
        """Returns the only result as a NumPy array, or else a tuple of them.

        `out` is a list with an array to write, or None, for each result; or the array itself if
        there is one result. A result that is given its aliased argument updates that in place.
        """
        targets = () if out is None else self._targets(out)
        results = self._runner.try_call(arguments, targets)
        if results is None:
            return self._runner.try_call(self._as_arguments(arguments), self._as_results(targets))
        return results

    def save(self, path: _options.Path, **options: Unpack[_options.FileOptions]) -> None:
        """Writes an object and its header (.o), a shared library (.so) or the module (.pb).

        It compiles again, with the options given to `kiln.compile` unless these replace them.
        """
        if self._module is None:
            raise _native.Error("a loaded library has no module to compile; copy its file instead")
        _modules.write(self._module, path, options, inherited=self._options)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{buffer.name}: {_spell(buffer)}" for buffer in self._arguments)
        return f"<kiln.Executable ({arguments}) -> ({', '.join(map(_spell, self._results))})>"

    def _targets(self, out: object) -> tuple[object, ...]:
        targets = tuple(out) if isinstance(out, list | tuple) else (out,)
        if len(targets) != len(self._results):
            raise TypeError(f"out needs {len(self._results)} entries, not {len(targets)}")
        return targets

    def _as_arguments(self, values: tuple[object, ...]) -> tuple[object, ...]:
        if len(values) != len(self._arguments):
            raise TypeError(f"{self} takes {len(self._arguments)} arguments, not {len(values)}")
        return tuple(map(_arrays.as_argument, values, range(len(values)), self._arguments))

    def _as_results(self, values: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(
            None if value is None else _arrays.as_result(value, index, self._results[index])
            for index, value in enumerate(values)
        )


def compile(module: object, *, threads: int = 0, **options: Unpack[_options.Options]) -> Executable:
    """Compiles a module into this process.

    `module` is a path, the bytes or text of a file that hlo-compile reads, a `jax.stages.Lowered`
    or a `jax.export.Exported`. A call uses at most `threads` threads; 0 is one for each CPU.
    """
    _options.check_names(options, _options.IN_PROCESS | _options.FOR_READING | {"threads"})
    kept = dict(options)
    ignored = _options.take_ignored(kept)
    native = _options.to_native(kept, for_file=False)
    parsed = _modules.read(module, ignored)
    runner = _native.Runner.compile(parsed, native, threads, _dtypes.BY_HLO_NAME)
    return Executable(runner, parsed, kept)


def load(
    path: _options.Path, *, entry: str = "", threads: int = 0, external_weights: _options.Path = ""
) -> Executable:
    """Opens a shared library that Kiln wrote. That runs its code, so load only what you trust.

    A library with several entry points needs `entry`.
    """
    runner = _native.Runner.load(
        os.fspath(path), entry, threads, os.fspath(external_weights), _dtypes.BY_HLO_NAME
    )
    return Executable(runner, None, {})


def _buffers(rows: list[tuple[str, list[int], str, int]]) -> tuple[Buffer, ...]:
    return tuple(
        Buffer(name, tuple(dims), _dtypes.BY_HLO_NAME[element], None if alias < 0 else alias)
        for name, dims, element, alias in rows
    )


def _spell(buffer: Buffer) -> str:
    return f"{buffer.dtype}{list(buffer.shape)}"
