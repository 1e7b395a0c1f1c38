"""A heap of entries from which any one can be removed."""

import heapq
from itertools import count
from typing import Any

from berth.queue.entry import Entry, SortKey

_Item = tuple[Any, int, int, Entry]


class Heap:
    """A removed entry's item stays behind until it reaches the top, or until such items are the majority."""

    def __init__(self, key: SortKey) -> None:
        self._key = key
        self._items: list[_Item] = []
        self._current: dict[Entry, _Item] = {}
        self._pushes = count()

    def __len__(self) -> int:
        return len(self._current)

    def push(self, entry: Entry) -> None:
        item = self._current[entry] = (self._key(entry), entry.turn, next(self._pushes), entry)
        heapq.heappush(self._items, item)

    def remove(self, entry: Entry) -> None:
        del self._current[entry]
        if len(self._items) > 2 * len(self._current):
            self._items = list(self._current.values())
            heapq.heapify(self._items)

    def first(self) -> Entry | None:
        while self._items:
            item = self._items[0]
            if self._current.get(item[-1]) is item:
                return item[-1]
            heapq.heappop(self._items)
        return None
