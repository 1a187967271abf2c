"""Decides which compiled programs are kept.

Those of all graphs share one budget, and the least recently used go first. A loop that needs more
than the budget must not compile at every step, so two kinds stay even then: the two programs used
last, and of each graph the last used that had to be compiled a second time.
"""

import time
import weakref
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

DEFAULT_BUDGET = 2**31
_LEAST_BYTES = 2**20  # Stands for the code, and bounds how many memory mappings there are.
_LATEST_KEPT = 2  # A forward and a backward pass, or a prompt and a decoding step.

_Item = TypeVar("_Item")


@dataclass(slots=True)
class _Entry(Generic[_Item]):
    item: _Item
    size: int
    used: int
    has_returned: bool


class Cache(Generic[_Item]):
    """Any thread may drop an entry at any time."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._entries: dict[Hashable, _Entry[_Item]] = {}
        self._evicted: set[int] = set()  # The hashes of keys.
        _caches.add(weakref.ref(self, _caches.discard))

    def get(self, key: Hashable) -> _Item | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.used = time.monotonic_ns()
        return entry.item

    def __iter__(self) -> Iterator[Any]:
        """The keys."""
        return iter(list(self._entries))

    def put(self, key: Hashable, item: _Item, size: int) -> None:
        """`size` is the bytes of data that the item holds."""
        has_returned = hash(key) in self._evicted
        self._entries[key] = _Entry(item, _LEAST_BYTES + size, time.monotonic_ns(), has_returned)
        self._keep_all_to_budget()

    def drop(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def _keep_all_to_budget(self) -> None:
        caches = filter(None, (reference() for reference in _caches.copy()))
        rows = [(e, key, cache) for cache in caches for key, e in cache._entries.copy().items()]
        rows.sort(key=lambda row: row[0].used)
        returned = {cache: entry for entry, _, cache in rows if entry.has_returned}
        excess = sum(entry.size for entry, _, _ in rows) - self._budget
        for entry, key, cache in rows[:-_LATEST_KEPT]:
            if excess > 0 and returned.get(cache) is not entry:
                excess -= entry.size
                cache._evicted.add(hash(key))
                cache.drop(key)


_caches: set[weakref.ref[Cache[Any]]] = set()
