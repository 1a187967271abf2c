"""The keyword options of compiling, each of which is a flag of hlo-compile."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from kiln import _native

Path: TypeAlias = str | os.PathLike[str]


class _Common(TypedDict, total=False):
    name: str
    cpu: str
    strict_numerics: bool
    memory_limit: int
    weights: Path | Sequence[Path]
    custom_calls: dict[str, str]
    link: Path | Sequence[Path]
    dump_to: Path
    explain: Path


class Options(_Common, total=False):
    """Adds the one for reading a module."""

    ignore_attributes: str | Sequence[str]


class FileOptions(_Common, total=False):
    """Adds those that only make sense for an output file."""

    target: str
    external_weights: Path
    cache: Path


IN_PROCESS = _Common.__optional_keys__
FOR_READING = Options.__optional_keys__ - IN_PROCESS
FOR_FILE = FileOptions.__optional_keys__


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
            setattr(native, key, _plain(key, value))
        except TypeError:
            raise TypeError(f"the option {key!r} cannot be {value!r}") from None
    return native


def _plain(key: str, value: Any) -> object:
    if key in ("weights", "link"):
        files = [value] if isinstance(value, str | os.PathLike) else value
        return [os.fspath(file) for file in files]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
