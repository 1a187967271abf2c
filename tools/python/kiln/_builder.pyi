# The classes of kiln._native that make modules.

from collections.abc import Mapping, Sequence
from typing import TypeAlias, final

from kiln._native import Module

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
