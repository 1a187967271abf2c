"""An HLO module under construction, with its weights and its seed."""

import ctypes
import sys
from collections.abc import Mapping, Sequence

import torch

from kiln import _native

from ._hlo import Computation, Value


def keeps_denormals() -> bool:
    """PyTorch cannot be asked about `set_flush_denormal`, but that sets this thread's CPU mode."""
    return sys.float_info.min / 2 != 0


class Module(Computation):
    def __init__(self) -> None:
        super().__init__("torch")
        self.seed: Value | None = None  # A parameter, once an op has drawn random numbers.
        self._constants: dict[int, torch.Tensor] = {}
        self._streams = 0

    def constant(self, tensor: torch.Tensor) -> Value:
        """It is a parameter until `finish`, so that no large array becomes text."""
        self._constants[self.parameter_count] = tensor
        return self.parameter(tensor.dtype, tensor.shape)

    def new_random_stream(self) -> tuple[Value, int]:
        """The seed, and a number that no other stream has."""
        if self.seed is None:
            self.seed = self.parameter(torch.int64, (), "seed")
        self._streams += 1
        return self.seed, self._streams

    def finish(self, results: Sequence[Value], aliases: Mapping[int, int]) -> _native.Module:
        text = self.module_text(results, aliases, keeps_denormals())
        module = _native.Module.parse(text.encode(), ())
        for number, tensor in reversed(self._constants.items()):
            dense = tensor.detach().resolve_neg().contiguous()
            elements = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
            module.freeze(number, bytes(elements))
        return module
