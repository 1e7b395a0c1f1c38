"""Timers that all run for the same time, so the oldest is always the next."""

from collections import OrderedDict


class Deadlines:
    def __init__(self, duration: float) -> None:
        self._duration = duration
        self._ends: OrderedDict[str, float] = OrderedDict()

    def __contains__(self, key: object) -> bool:
        return key in self._ends

    def __len__(self) -> int:
        return len(self._ends)

    def start(self, key: str, now: float) -> None:
        self._ends[key] = now + self._duration
        self._ends.move_to_end(key)

    def cancel(self, key: str) -> None:
        self._ends.pop(key, None)

    @property
    def next(self) -> float | None:
        return next(iter(self._ends.values()), None)

    def take_due(self, now: float) -> list[str]:
        due = []
        while (end := self.next) is not None and end <= now:
            due.append(self._ends.popitem(last=False)[0])
        return due
