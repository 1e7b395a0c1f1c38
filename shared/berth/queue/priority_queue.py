"""The PriorityQueue: which pending units are tried next, and when the others are tried again.

    add ─▶ active ─pop─▶ in flight ─park─▶ unschedulable ─event, edit or time─▶ backoff ─time─▶ active
     └───▶ gated            └─done, retry or back_off

It has no I/O and no clock. Nominations are not kept here but in the cluster state, where the filters read them.
"""

from collections.abc import Collection, Iterable
from itertools import count

from berth.planner.plan import Unit, pods_of
from berth.plugins.events import Event, Wake
from berth.plugins.profile import Profiles
from berth.queue import counts
from berth.queue.entry import Entry, Pool, SortKey, is_edit, priority_then_time
from berth.queue.flights import Flights
from berth.queue.heap import Heap
from berth.queue.parked import Parked, Places, places_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

# Leftovers go ahead of newer pods and will most likely fail again, so they are let out a portion at a time: just
# fast enough to get through all parked units once in each period, and at least one portion a second.
LEFTOVER_PORTION = 100


def backoff_seconds(attempts: int, initial: float, longest: float) -> float:
    return min(initial * 2.0 ** min(attempts - 1, 512), longest) if attempts else 0.0


class PriorityQueue:
    """`done`, `retry`, `park` and `back_off` ignore a key that is not in flight: its pod was deleted or replaced."""

    def __init__(
        self,
        cluster: Cluster,
        profiles: Profiles,
        leftover_flush: float = 300.0,
        sort_key: SortKey = priority_then_time,
    ) -> None:
        self._cluster = cluster
        self._profiles = profiles
        self._leftover_flush = leftover_flush
        self._entries: dict[str, Entry] = {}
        self._active = Heap(sort_key)
        self._backoff = Heap(self._backoff_end)
        self._parked = Parked(cluster)
        self._flights = Flights()
        self._returned: dict[int, dict[Entry, Places]] = {}
        """By departure, the parked entries for which the events of their flight are yet to be replayed."""
        self._turns = count()
        self._next_portion = float("-inf")
        self._closed = False
        self._stats = counts.QueueStats()

    # Pods come, change and go.

    def add(self, unit: Unit, now: float, failures: int = 0) -> None:
        """Queue it afresh. With `failures`, it first backs off as after that many attempts."""
        self.delete(unit.key)
        entry = self._entries[unit.key] = Entry(unit, now, next(self._turns), failures)
        self._release(entry, Wake.AFTER_BACKOFF, now, counts.ATTEMPT_FAILED if failures else counts.POD_ADD)

    def update(self, unit: Unit, now: float) -> None:
        entry = self._entries.get(unit.key)
        if entry is None or _uid(entry.unit) != _uid(unit):
            self.add(unit, now)
        elif not is_edit(entry.unit, unit):
            entry.unit = unit
        elif entry.pool is Pool.IN_FLIGHT:
            self._stats.pending[Pool.IN_FLIGHT] += len(pods_of(unit)) - entry.size
            entry.unit, entry.owed = unit, max(entry.owed, Wake.AFTER_BACKOFF)
        else:
            self._replay()
            was = self._take_out(entry)
            entry.unit = unit
            wake = Wake.IMMEDIATELY if was is Pool.ACTIVE else Wake.AFTER_BACKOFF
            self._release(entry, wake, now, counts.POD_UPDATE, was)

    def delete(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._take_out(entry)

    def activate(self, keys: Iterable[str], now: float) -> None:
        """Make them active whatever their backoff; those in flight, when they come back. Gates still hold."""
        for key in keys:
            entry = self._entries.get(key)
            if entry and entry.pool is Pool.IN_FLIGHT:
                entry.owed = Wake.IMMEDIATELY
            elif entry and entry.pool in (Pool.BACKOFF, Pool.UNSCHEDULABLE):
                self._release(entry, Wake.IMMEDIATELY, now, counts.ACTIVATED)

    def close(self) -> None:
        """Hand out nothing more. Units in flight may still come back."""
        self._closed = True

    # Attempts.

    def peek(self) -> Unit | None:
        self._replay()
        entry = None if self._closed else self._active.first()
        return entry.unit if entry else None

    def pop(self, limit: int, now: float, same_priority: bool = False) -> list[Unit]:
        """The next units, now in flight. `limit` counts pods, and a tree that is larger than it comes alone."""
        self.flush(now)
        units: list[Unit] = []
        while limit > 0 and not self._closed and (entry := self._active.first()):
            limit -= entry.size
            if units and (limit < 0 or (same_priority and entry.unit.priority != units[0].priority)):
                break
            self._take_out(entry)
            self._put(entry, Pool.IN_FLIGHT)
            self._flights.start(entry)
            entry.owed = Wake.SKIP
            units.append(entry.unit)
        return units

    def done(self, key: str, now: float) -> None:
        """It was committed."""
        if entry := self._in_flight(key):
            waited = 0.0 if entry.first_active is None else now - entry.first_active
            self._stats.outcomes.append(counts.Outcome(entry.size, entry.attempts + 1, waited))
            self.delete(key)

    def retry(self, key: str, now: float) -> None:
        """It lost a race, which is no fault of its own: it gets its old place back, and no attempt is counted."""
        if entry := self._in_flight(key):
            self._release(entry, Wake.IMMEDIATELY, now, counts.LOST_RACE)

    def back_off(self, key: str, now: float) -> None:
        """Its attempt ended in an error, so there is no event to wait for."""
        if entry := self._failed(key, now):
            self._release(entry, max(entry.owed, Wake.AFTER_BACKOFF), now, counts.ATTEMPT_FAILED)

    def park(self, key: str, plugins: Collection[str], now: float) -> None:
        """These plugins rejected it, and their hints decide what wakes it. With none, any event does."""
        entry = self._failed(key, now)
        if entry and entry.owed:
            self._release(entry, entry.owed, now, counts.ATTEMPT_FAILED)
        elif entry:
            places = places_of(entry.unit, plugins, self._profiles, self._cluster)
            self._returned.setdefault(self._flights.departure(entry), {})[entry] = places
            self._take_out(entry)
            self._put(entry, Pool.UNSCHEDULABLE, counts.ATTEMPT_FAILED)
            self._parked.add(entry, places)

    # Events and time.

    def notify(self, event: Event, now: float) -> None:
        """Call it once the cluster state has the change."""
        self._flights.record(event)
        if self._parked:
            for entry, (wake, _) in self._parked.woken_by((event,)).items():
                self._release(entry, wake, now, counts.cause_of(event.kind, event.action))

    def flush(self, now: float) -> None:
        """Move what is due: units whose backoff is over, and those that no event has woken for too long."""
        self._replay()
        while (entry := self._backoff.first()) and self._backoff_end(entry) <= now:
            self._release(entry, Wake.IMMEDIATELY, now, counts.BACKOFF_COMPLETE)
        if now < self._next_portion:
            return
        portion = LEFTOVER_PORTION
        pause = min(1.0, self._leftover_flush * portion / max(len(self._parked), 1))
        while portion > 0 and (entry := self._parked.oldest()) and entry.since + self._leftover_flush <= now:
            portion -= entry.size
            self._next_portion = now + pause
            self._release(entry, Wake.AFTER_BACKOFF, now, counts.TIMEOUT)

    def next_wake(self) -> float | None:
        """When `flush` next has something to do."""
        self._replay()
        times = []
        if entry := self._backoff.first():
            times.append(self._backoff_end(entry))
        if entry := self._parked.oldest():
            times.append(max(entry.since + self._leftover_flush, self._next_portion))
        return min(times, default=None)

    # Looking in.

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: str) -> Unit | None:
        entry = self._entries.get(key)
        return entry.unit if entry else None

    def pool_of(self, key: str) -> Pool | None:
        self._replay()
        entry = self._entries.get(key)
        return entry.pool if entry else None

    def units(self, pool: Pool) -> list[Unit]:
        self._replay()
        return [entry.unit for entry in self._entries.values() if entry.pool is pool]

    def gate_message(self, key: str) -> str | None:
        """Why the unit is gated, if it is."""
        entry = self._entries.get(key)
        return entry.gate if entry and entry.pool is Pool.GATED else None

    @property
    def active_count(self) -> int:
        """In units, as is `backing_off_count`."""
        self._replay()
        return len(self._active)

    @property
    def backing_off_count(self) -> int:
        self._replay()
        return len(self._backoff)

    @property
    def kept_events(self) -> int:
        """Those held for units in flight."""
        self._replay()
        return self._flights.kept_events

    @property
    def stats(self) -> counts.QueueStats:
        self._replay()
        return self._stats

    # Moves between pools.

    def _backoff_end(self, entry: Entry) -> float:
        profiles = self._profiles
        return entry.since + backoff_seconds(entry.attempts, profiles.initial_backoff, profiles.max_backoff)

    def _in_flight(self, key: str) -> Entry | None:
        entry = self._entries.get(key)
        return entry if entry and entry.pool is Pool.IN_FLIGHT else None

    def _failed(self, key: str, now: float) -> Entry | None:
        if entry := self._in_flight(key):
            entry.attempts += 1
            entry.since, entry.turn = now, next(self._turns)
        return entry

    def _replay(self) -> None:
        """Show newly parked units the events that they missed. It is put off until now so a batch shares the work."""
        while self._returned:
            departure, returned = self._returned.popitem()
            if events := self._flights.since(departure):
                batch = Parked(self._cluster)
                for entry, places in returned.items():
                    if entry.pool in (Pool.UNSCHEDULABLE, Pool.BACKOFF):
                        batch.add(entry, places)
                for entry, (wake, event) in batch.woken_by(events).items():
                    self._release(entry, wake, entry.since, counts.cause_of(event.kind, event.action), entry.pool)
        self._flights.prune()

    def _release(self, entry: Entry, wake: Wake, now: float, cause: str, was: Pool | None = None) -> None:
        """Send it as far towards an attempt as its gates and its backoff allow. Staying where it `was` is no move."""
        self._take_out(entry)
        entry.gate = _gate_of(entry.unit, self._profiles)
        if entry.gate:
            pool = Pool.GATED
        elif wake < Wake.IMMEDIATELY and entry.attempts and now < self._backoff_end(entry):
            pool = Pool.BACKOFF
            self._backoff.push(entry)
        else:
            pool = Pool.ACTIVE
            self._active.push(entry)
            if entry.first_active is None:
                entry.first_active = now
        self._put(entry, pool, cause if pool is not was else None)

    def _put(self, entry: Entry, pool: Pool, cause: str | None = None) -> None:
        entry.pool, size = pool, entry.size
        self._stats.pending[pool] += size
        if cause:
            self._stats.incoming[pool, cause] += size

    def _take_out(self, entry: Entry) -> Pool | None:
        pool, entry.pool = entry.pool, None
        if pool is Pool.ACTIVE:
            self._active.remove(entry)
        elif pool is Pool.IN_FLIGHT:
            self._flights.end(entry)
        elif pool is Pool.BACKOFF:
            self._backoff.remove(entry)
        elif pool is Pool.UNSCHEDULABLE:
            self._parked.remove(entry)
        if pool:
            self._stats.pending[pool] -= entry.size
        return pool


def _gate_of(unit: Unit, profiles: Profiles) -> str:
    for pod in pods_of(unit):
        for plugin in profiles.of(pod).gates:
            try:
                if message := plugin.gate(pod):
                    return message
            except Exception as error:  # a user's plugin must not stop the owner
                return f"{plugin.name} failed: {type(error).__name__}: {error}"
    return ""


def _uid(unit: Unit) -> str:
    return unit.uid if isinstance(unit, PodInfo) else ""
