"""Arrays that a program keeps in the room, and with the strides, of their bounds.

Such a result is a view of its room. Given back as it is, it costs no copy.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln._arrays import Buffer

# By the id of the view. No other view will do, as a call may write anywhere in the room.
_rooms: dict[int, NDArray[Any]] = {}


def room_of(array: NDArray[Any] | None, buffer: Buffer) -> NDArray[Any] | None:
    """The room that `array` is a result in, if that fits the buffer."""
    room = _rooms.get(id(array))
    if array is None or room is None or room.strides != array.strides:
        return None
    return room if (room.shape, room.dtype) == (buffer.shape, buffer.dtype) else None


def pad(array: NDArray[Any], buffer: Buffer) -> NDArray[Any]:
    room = room_of(array, buffer)
    if room is None:
        room = np.empty(buffer.shape, buffer.dtype)
        room[tuple(map(slice, array.shape))] = array
    return room


def crop(room: NDArray[Any], shape: Sequence[int], out: NDArray[Any] | None) -> NDArray[Any]:
    view: NDArray[Any] = room[tuple(map(slice, shape))]
    if out is None:
        _rooms[id(view)] = room
        weakref.finalize(view, _rooms.pop, id(view))
        return view
    if _rooms.get(id(out)) is not room:
        out[...] = view
    return out
