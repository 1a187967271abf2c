"""The keyword options of compiling, each of which is a flag of hlo-compile."""

import operator
import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

from kiln import _native

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]


# These classes are for type checkers, and a test compares them with include/kiln/options.def.
class _Common(TypedDict, total=False):
    name: str
    cpu: str
    target: str
    gpu: str
    strict_numerics: bool
    quantize: str
    precision: str
    quantize_except: str | Sequence[str]
    memory_limit: int
    weights: Paths
    run_backend_only: bool
    cache: Path
    custom_calls: dict[str, str]
    link: Paths
    plugins: Paths
    library: str
    autotune: bool
    tuning: Path
    places: dict[str, str]
    pass_plugins: Paths
    pass_pipeline: str
    dump_to: Path
    explain: Path
    verify_each_pass: bool


class Options(_Common, total=False):
    """Adds the one for reading a module."""

    ignore_attributes: str | Sequence[str]


class FileOptions(_Common, total=False):
    """Adds the one that only makes sense for an output file."""

    external_weights: Path


class _Sizes(TypedDict, total=False):
    bounds: Mapping[str, int]
    sizes: Mapping[str, int]


class CompileOptions(Options, _Sizes):
    """Adds those for a module's symbols."""


class SaveOptions(FileOptions, _Sizes):
    """Likewise."""


class Reading(NamedTuple):
    """How to read a module: the attributes to skip, and each symbol's bound or its only value."""

    ignored: list[str]
    bounds: dict[str, int]
    sizes: dict[str, int]

    def updated(self, newer: "Reading") -> "Reading":
        """What `newer` says of a symbol replaces what this says."""
        bounds = {name: n for name, n in self.bounds.items() if name not in newer.sizes}
        sizes = {name: n for name, n in self.sizes.items() if name not in newer.bounds}
        return Reading(self.ignored + newer.ignored, bounds | newer.bounds, sizes | newer.sizes)


FOR_FILE = frozenset(_native.OPTIONS)
IN_PROCESS = frozenset(key for key, (needs_file, _) in _native.OPTIONS.items() if not needs_file)
FOR_READING = frozenset({"ignore_attributes"})
FOR_SIZES = _Sizes.__optional_keys__


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    """An entry point with options of its own calls this first, so that the error lists them."""
    for key in given:
        if key not in known:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(known))}")


def take_reading(options: dict[str, Any]) -> Reading:
    """Moves the options that are for reading a module out of `options`."""
    given = options.pop("ignore_attributes", ())
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"the option 'ignore_attributes' cannot be {given!r}")
    return Reading(list(names), _take_numbers(options, "bounds"), _take_numbers(options, "sizes"))


def _take_numbers(options: dict[str, Any], key: str) -> dict[str, int]:
    given = options.pop(key, {})
    if not isinstance(given, Mapping) or not all(
        isinstance(name, str) and hasattr(n, "__index__") for name, n in given.items()
    ):
        raise TypeError(f"the option {key!r} must map names to integers, and cannot be {given!r}")
    for name, number in given.items():
        if not 0 <= number < 2**31:
            raise ValueError(f"{key}[{name!r}] is {number}, but must be from 0 to {2**31 - 1}")
    return {name: operator.index(number) for name, number in given.items()}


def to_native(options: Mapping[str, Any], *, for_file: bool) -> _native.CompileOptions:
    check_names(options, FOR_FILE if for_file else IN_PROCESS)
    native = _native.CompileOptions()
    for key, value in options.items():
        try:
            setattr(native, key, _plain(value, default=getattr(native, key)))
        except TypeError:
            raise TypeError(f"the option {key!r} cannot be {value!r}") from None
        if value and options.get("cache") and _native.OPTIONS[key][1]:
            warnings.warn(
                f"not cached: the option {key} needs a compilation of its own", stacklevel=3
            )
    return native


def _plain(value: Any, default: object) -> object:
    if isinstance(default, list):
        files = [value] if isinstance(value, str | os.PathLike) else value
        return [os.fspath(file) for file in files]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
