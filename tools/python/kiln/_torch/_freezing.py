"""Notices when weights that were compiled in as constants change or go away."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.optim.optimizer import register_optimizer_step_post_hook

_SAMPLES = 16  # For each weight. Each may be a cache miss in every call.


class Watch:
    """Calls `forget` when a weight's memory is freed, or when an optimiser has stepped it."""

    def __init__(self, weights: Sequence[torch.Tensor], forget: Callable[[], object]) -> None:
        self.forget = forget
        self.addresses = {weight.data_ptr() for weight in weights}
        self._storages = [weakref.ref(w.untyped_storage(), lambda _: forget()) for w in weights]
        self._samples = list(map(_sample, weights))
        self._stamps = self._stamp(weights)
        if weights:
            _watches.add(self)

    def is_current(self, weights: Sequence[torch.Tensor]) -> bool:
        """The weights must lie where they did."""
        return self._stamps == self._stamp(weights)

    def _stamp(self, weights: Sequence[torch.Tensor]) -> tuple[list[int], list[bytes]]:
        versions = [0 if weight.is_inference() else weight._version for weight in weights]
        return versions, [sample.tobytes() for sample in self._samples]


def _sample(weight: torch.Tensor) -> NDArray[Any]:
    """A view of some of the weight's memory, which shows writes that PyTorch does not count.

    It has all of a vector of statistics, as batch norm may change any one of them.
    """
    if not weight.numel():
        return np.empty(0)
    span = 1 + sum((n - 1) * step for n, step in zip(weight.shape, weight.stride(), strict=True))
    memory = (ctypes.c_char * (span * weight.itemsize)).from_address(weight.data_ptr())
    elements = np.frombuffer(memoryview(memory), f"V{weight.itemsize}")
    if weight.dim() == 1 and not isinstance(weight, torch.nn.Parameter):
        return elements
    # An odd step, so that the samples lie in different columns.
    return elements[:: span // _SAMPLES | 1]


def _after_step(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """Fused optimisers do not count their writes either."""
    for watch in list(_watches):
        stepped = (weight for group in optimiser.param_groups for weight in group["params"])
        if not watch.addresses.isdisjoint(weight.data_ptr() for weight in stepped):
            watch.forget()


_watches: weakref.WeakSet[Watch] = weakref.WeakSet()
register_optimizer_step_post_hook(_after_step)
