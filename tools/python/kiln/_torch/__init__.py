"""Kiln for PyTorch: the backend of `torch.compile`, and the export of `torch.export` programs."""

from ._backend import backend
from ._export import to_module

__all__ = ["backend", "to_module"]
