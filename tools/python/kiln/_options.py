"""The keyword options of compiling, each of which is a flag of hlo-compile."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from kiln import _native

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]


# These classes are for type checkers, and a test compares them with include/kiln/options.def.
class _Common(TypedDict, total=False):
    name: str
    cpu: str
    target: str
    strict_numerics: bool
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


FOR_FILE = frozenset(_native.OPTIONS)
IN_PROCESS = frozenset(key for key, (needs_file, _) in _native.OPTIONS.items() if not needs_file)
FOR_READING = frozenset({"ignore_attributes"})


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    """An entry point with options of its own calls this first, so that the error lists them."""
    for key in given:
        if key not in known:
            raise TypeError(f"unknown option {key!r}; the options are {', '.join(sorted(known))}")


def take_ignored(options: dict[str, Any]) -> list[str]:
    """Moves the names of the attributes to ignore out of `options`."""
    given = options.pop("ignore_attributes", ())
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Collection) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"the option 'ignore_attributes' cannot be {given!r}")
    return list(names)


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
