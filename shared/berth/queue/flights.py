"""The units that are being planned, and the events that their plans may not have seen."""

from collections import Counter

from berth.plugins.events import WILDCARD, Action, Event
from berth.queue.entry import Entry

MAX_EVENTS = 100_000
"""Past this the events are forgotten, and each unit in flight is treated as if one of them had helped."""


class Flights:
    def __init__(self) -> None:
        self._departures: dict[Entry, int] = {}
        self._left_at: Counter[int] = Counter()
        self._events: list[Event] = []
        self._dropped = 0

    def start(self, entry: Entry) -> None:
        position = self._departures[entry] = self._dropped + len(self._events)
        self._left_at[position] += 1

    def departure(self, entry: Entry) -> int:
        """How many events had been recorded when it left."""
        return self._departures[entry]

    def end(self, entry: Entry) -> None:
        position = self._departures.pop(entry)
        self._left_at[position] -= 1
        if not self._left_at[position]:
            del self._left_at[position]

    def record(self, event: Event) -> None:
        if self._departures:
            self._events.append(event)
            if len(self._events) > MAX_EVENTS:
                self._drop_before(self._dropped + len(self._events))

    def since(self, position: int) -> list[Event]:
        if position < self._dropped:
            return [Event(WILDCARD, Action.ANY)]
        return self._events[position - self._dropped :]

    @property
    def kept_events(self) -> int:
        return len(self._events)

    def prune(self) -> None:
        """Forget the events that came before every present flight."""
        if self._events:
            self._drop_before(min(self._left_at, default=self._dropped + len(self._events)))

    def _drop_before(self, position: int) -> None:
        if position > self._dropped:
            del self._events[: position - self._dropped]
            self._dropped = position
