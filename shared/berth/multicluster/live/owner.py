"""The queue owner's part for bindings: records and the time go in, and `Patch` orders come out.

A binding stays in flight, with its room counted, from its division until the informer shows a newer version or the
binder reports a refusal. Every patch names the version that was divided, so after either none can land any more.
"""

from collections import Counter
from collections.abc import Iterable

from berth.api.karmada import Binding
from berth.multicluster.bindings import follows_the_fleet, is_ours, needs_division, was_divided
from berth.multicluster.live import records
from berth.multicluster.live.clusters import Clusters
from berth.multicluster.live.waiting import CLUSTERS_CHANGED, MORE_ROOM, Rounds, binding_queue, ticket_for, waits_for
from berth.multicluster.live.writes import Write, refusal_of
from berth.multicluster.rounding import WEBSTER, Rules
from berth.owner.deadlines import Deadlines
from berth.owner.messages import Failure, Patch
from berth.owner.settings import OwnerSettings
from berth.plugins.profile import Profiles
from berth.state.records import Record

_BATCH_SIZE = 250
_CONFLICT = 409


class BindingOwner:
    def __init__(self, profiles: Profiles, settings: OwnerSettings, rules: Rules = WEBSTER) -> None:
        self.paused = False
        """While set, nothing is divided or ordered. Changes are still taken in."""
        self.queue = binding_queue(profiles, settings.leftover_flush)
        self.clusters = Clusters(rules)
        self.outcomes: Counter[str] = Counter()
        """Divisions by their reason, and writes that were `Stale` or `Refused`. Whoever exports them clears it."""
        self._settings, self._rounds = settings, Rounds(self.queue, profiles)
        self._bindings: dict[str, Binding] = {}
        """Other schedulers' too, since their replicas take room."""
        self._writes: dict[str, Write] = {}
        self._overdue = Deadlines(settings.order_timeout)
        self._refusals: dict[str, Failure] = {}
        self._now = 0.0

    def load(self, listing: Iterable[Record], now: float) -> None:
        """Call it once, first, with all of Karmada's objects."""
        self._now = now
        for record in listing:
            if records.is_cluster(record):
                self.clusters.observe(records.key_in(record), records.cluster_in(record))
            elif binding := records.binding_in(record):
                self._bindings[binding.key] = binding
        self.clusters.promises.recall([each for each in self._bindings.values() if was_divided(each)], now)
        self.clusters.changed = False
        for binding in self._bindings.values():
            self._offer(binding)

    def observe(self, changes: Iterable[Record], now: float) -> None:
        self._now = now
        for record in changes:
            if records.is_cluster(record):
                self.clusters.observe(records.key_in(record), records.cluster_in(record))
            elif binding := records.binding_in(record):
                self._changed(binding)
            else:
                self._deleted(records.key_in(record))

    def receive_failure(self, failure: Failure, now: float) -> None:
        self._now = now
        write = self._writes.get(failure.order.key) if isinstance(failure.order, Patch) else None
        if write is None or write.order != failure.order:
            return
        binding = self._bindings[write.order.key]
        self.outcomes["Stale" if failure.status == _CONFLICT else "Refused"] += 1
        if failure.status == _CONFLICT and (write.spec_is_due or write.order.main is None):
            return  # The newer version is on its way, and will end the flight.
        self._end(write, binding)
        if failure.status == _CONFLICT:
            self.queue.retry(binding.key, now)
            return
        self.queue.back_off(binding.key, now)
        if write.spec_is_due:
            self._refusals[binding.key] = failure

    def advance(self, now: float) -> list[Patch]:
        self._now = now
        self.clusters.expire(now)
        self._wake()
        self.queue.flush(now)
        if self.paused:
            return []
        orders = [*self._repeats(), *self._refusal_reports()]
        tickets = self.queue.pop(min(self._settings.batch_size or _BATCH_SIZE, self._spare), now)
        return orders + [order for ticket in tickets if (order := self._attempt(self._bindings[ticket.key]))]

    def next_wake(self) -> float | None:
        """When `advance` next has something to do, if no message comes first."""
        times = [self.queue.next_wake(), self._rounds.next, *self.clusters.promises.wake_times()]
        if not self.paused:
            times += self._overdue.next, self._now if self.queue.active_count and self._spare else None
        return min((time for time in times if time is not None), default=None)

    @property
    def _spare(self) -> int:
        return self._settings.max_unsettled - len(self._writes)

    # Changes.

    def _changed(self, new: Binding) -> None:
        key, old = new.key, self._bindings.get(new.key)
        if old and old.metadata.uid != new.metadata.uid:
            self._deleted(key)
            old = None
        self._bindings[key] = new
        write = self._writes.get(key)
        if old is None:
            self.clusters.follow(new, {} if was_divided(new) else new.spec.held, new.spec.held, self._now)
        elif write is None:
            self.clusters.follow(new, old.spec.held, new.spec.held, self._now)
        elif write.is_halfway(old, new):
            write.spec_is_due = False
        else:
            self._end(write, new)
            if failed := write.failure_shown_by(new):
                self.queue.update(ticket_for(new), self._now)
                self.queue.park(key, waits_for(failed.reason), self._now)
            else:
                self.queue.retry(key, self._now)  # Landed or stale: one more look shows which.
        if key not in self._writes:
            self.clusters.promises.hear(new, self._now)
            if write or old is None or _what_counts(old) != _what_counts(new):
                self._offer(new)

    def _deleted(self, key: str) -> None:
        if binding := self._bindings.pop(key, None):
            if write := self._writes.get(key):
                self._end(write, binding)
            self.clusters.follow(binding, binding.spec.held, {}, self._now)
            self.queue.delete(key)
            self._refusals.pop(key, None)

    def _offer(self, binding: Binding) -> None:
        names = self._settings.scheduler_names
        if binding.spec.placement is None or not is_ours(binding, names or ()):
            self.queue.delete(binding.key)
            self._refusals.pop(binding.key, None)
        elif (
            binding.key in self.queue
            or binding.status.scheduler_observed_generation != binding.metadata.generation
            or needs_division(binding, self.clusters.fleet)
        ):
            self.queue.update(ticket_for(binding), self._now)

    def _wake(self) -> None:
        clusters = self.clusters
        if clusters.changed:
            self._rounds.ask(CLUSTERS_CHANGED)
            for key, binding in self._bindings.items():
                if key not in self.queue and follows_the_fleet(binding, clusters.fleet):
                    self._offer(binding)
        elif clusters.grew:
            self._rounds.ask(MORE_ROOM)
        clusters.changed = clusters.grew = False
        self._rounds.tick(self._now)

    # Attempts.

    def _attempt(self, binding: Binding) -> Patch | None:
        key, now = binding.key, self._now
        division = self.clusters.divide(binding) if needs_division(binding, self.clusters.fleet) else None
        write = Write.of(binding, division, now)
        if division and (write or not division.scheduled):
            self.outcomes[division.reason] += 1
        if write:
            self._writes[key] = write
            self._overdue.start(key, now)
            self.clusters.follow(binding, binding.spec.held, write.counted, now)
            return write.order
        if division and not division.scheduled:
            self.queue.park(key, waits_for(division.reason), now)
        else:
            self.queue.done(key, now)
        return None

    def _end(self, write: Write, binding: Binding) -> None:
        del self._writes[binding.key]
        self._overdue.cancel(binding.key)
        self.clusters.follow(binding, write.counted, binding.spec.held, self._now)

    def _repeats(self) -> Iterable[Patch]:
        """A result that has shown no effect may still land, so it is sent again and no other is made."""
        for key in self._overdue.take_due(self._now):
            write = self._writes[key]
            if write.spec_is_due:
                self._overdue.start(key, self._now)
                self.clusters.promises.renew(key, self._now)
                yield write.order
            else:
                self._end(write, self._bindings[key])
                self.queue.back_off(key, self._now)

    def _refusal_reports(self) -> Iterable[Patch]:
        refusals, self._refusals = self._refusals, {}
        for key, failure in refusals.items():
            binding = self._bindings[key]
            if write := Write.of(binding, refusal_of(binding, failure), self._now):
                yield write.order


def _what_counts(binding: Binding) -> tuple[object, ...]:
    """All but the members' reports, which change all the time."""
    meta, status = binding.metadata, binding.status
    seen = status.conditions, status.scheduler_observed_generation
    return meta.generation, meta.labels, meta.annotations, meta.deletion_timestamp, binding.spec, seen
