"""Makes the caller's values into NumPy arrays that a program can use, or says why it cannot."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln import _dtypes, _native

# The kinds of element that each Python scalar may become.
_SCALAR_TARGETS = {
    bool: ("pred",),
    int: ("s", "u", "f", "bf", "c"),
    float: ("f", "bf", "c"),
    complex: ("c",),
}
_HLO_NAMES = {dtype: name for name, dtype in _dtypes.BY_HLO_NAME.items()}


@dataclass(frozen=True)
class Buffer:
    """An argument or a result. A result's `alias` is the argument that it may update in place.

    Where each call chooses sizes, `symbolic_shape` spells them, and `shape` has their bounds.
    """

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    alias: int | None = None
    symbolic_shape: tuple[int | str, ...] | None = None


def view_argument(value: object, index: int, buffer: Buffer) -> NDArray[Any]:
    """Of a symbolic shape, it checks only the rank."""
    label = f"argument {index} ({buffer.name})"
    if _HLO_NAMES[buffer.dtype].startswith(_SCALAR_TARGETS.get(type(value), ())):
        try:
            value = np.array(value, buffer.dtype)
        except OverflowError as error:
            raise ValueError(f"{label}: {error}") from None
    return _checked_view(value, label, buffer, buffer.symbolic_shape or buffer.shape)


def as_dense(array: NDArray[Any]) -> NDArray[Any]:
    """Copies only an array that is strided or misaligned."""
    return array if _is_dense(array) else array.copy(order="C")


def as_result(
    value: object, index: int, buffer: Buffer, shape: tuple[int, ...], *, may_be_strided: bool
) -> NDArray[Any]:
    """Never copies."""
    label = f"out[{index}] ({buffer.name})"
    array = _checked_view(value, label, buffer, shape)
    if not array.flags.writeable:
        raise ValueError(f"{label} is read-only")
    if not may_be_strided and not _is_dense(array):
        raise ValueError(f"{label} must be C-contiguous and aligned")
    return array


def _is_dense(array: NDArray[Any]) -> bool:
    return array.flags.c_contiguous and array.flags.aligned


def _checked_view(
    value: object, label: str, buffer: Buffer, shape: tuple[int | str, ...]
) -> NDArray[Any]:
    try:
        array = _view(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{label} cannot be a {type(value).__name__}: {error}") from error
    if array.dtype != buffer.dtype:
        raise TypeError(f"{label} must have dtype {buffer.dtype}, not {array.dtype}")
    if array.shape != shape and (
        array.ndim != len(shape) or not any(isinstance(size, str) for size in shape)
    ):
        raise ValueError(f"{label} must have shape {shape}, not {array.shape}")
    return array


def _view(value: Any) -> NDArray[Any]:
    if isinstance(value, np.generic):
        scalar = np.array(value)
        scalar.flags.writeable = False
        return scalar
    # Ahead of DLPack, through which JAX would offer its immutable arrays for writing.
    if _native.has_buffer(value):
        return np.asarray(memoryview(value) if isinstance(value, bytes) else value)
    if not hasattr(value, "__dlpack__"):
        raise TypeError("it supports neither DLPack nor the buffer protocol")
    try:
        capsule = value.__dlpack__(max_version=(1, 1))
    except TypeError:  # How a producer from before DLPack 1.0 answers.
        capsule = value.__dlpack__()
    return _native.view_dlpack(capsule, _dtypes.BY_DLPACK_TYPE)
