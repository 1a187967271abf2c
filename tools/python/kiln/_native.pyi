from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

class Error(Exception): ...

# For each attribute of CompileOptions: whether it needs an output file, and rules out the cache.
OPTIONS: dict[str, tuple[bool, bool]]

@final
class CompileOptions:
    def __getattr__(self, option: str, /) -> Any: ...

@final
class Module:
    @staticmethod
    def read(path: str, ignored: Sequence[str], /) -> Module: ...
    @staticmethod
    def parse(content: bytes, ignored: Sequence[str], /) -> Module: ...
    def freeze(self, parameter: int, elements: bytes, /) -> None: ...
    def write_proto(self, path: str, /) -> None: ...
    def write_object(self, path: str, options: CompileOptions, /) -> None: ...
    def write_library(self, path: str, options: CompileOptions, /) -> None: ...

@final
class Op:
    @property
    def type(self) -> str: ...  # As in HLO text: "f32", "token" or "tuple".
    @property
    def dims(self) -> list[int]: ...

_Array: TypeAlias = tuple[str, Sequence[int]]  # An element type and dimensions.

@final
class Builder:
    """One computation of a new module. An ill-formed op raises Error, and is not added."""

    def __new__(cls, name: str, /) -> Builder: ...
    def callee(self) -> Builder: ...  # Another computation of the same module.
    def parameter(self, array: _Array, label: str, /) -> Op: ...
    # Copies the bits of a DLPack array or a buffer, whose elements have the size of the type.
    def constant(self, type: str, array: object, /) -> Op: ...
    # `results` is empty where the shape can be inferred; several make a tuple. A callee is given by
    # its root. Attributes are named as in HLO text, and a struct is a tuple of its C++ members.
    def make(
        self,
        opcode: str,
        operands: Sequence[Op],
        results: Sequence[_Array],
        callees: Sequence[Op],
        /,
        **attributes: object,
    ) -> Op: ...
    # `aliases` maps elements of the root to the parameters that they may update in place.
    def finish(self, root: Op, aliases: Mapping[int, int], keeps_denormals: bool, /) -> Module: ...

@final
class Runner:
    @staticmethod
    def compile(
        module: Module,
        options: CompileOptions,
        threads: int,
        dtypes: dict[str, np.dtype[Any]],
        /,
        openmp: bool = False,
    ) -> Runner: ...
    @staticmethod
    def load(
        path: str, entry: str, threads: int, weights: str, dtypes: dict[str, np.dtype[Any]], /
    ) -> Runner: ...
    # Each row has a name, the dimensions, an HLO element type, and an aliased argument or -1.
    def arguments(self) -> list[tuple[str, list[int], str, int]]: ...
    def results(self) -> list[tuple[str, list[int], str, int]]: ...
    def held_bytes(self) -> int: ...
    def try_call(self, arguments: tuple[object, ...], out: tuple[object, ...], /) -> Any: ...
    def run(self, arguments: Sequence[int], results: Sequence[int], /) -> None: ...

def view_dlpack(
    capsule: object, dtypes: dict[tuple[int, int], np.dtype[Any]], /
) -> NDArray[Any]: ...
def has_buffer(value: object, /) -> bool: ...
