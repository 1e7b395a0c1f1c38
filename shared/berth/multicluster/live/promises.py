"""Room that bindings have been given, and that their clusters' summaries do not show yet.

A summary is seconds old, and a replica takes longer still to reach its cluster. Dividing by summaries alone would
hand the same room to every binding of a burst.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from berth.api.karmada import Binding, ResourceSummary
from berth.api.quantity import PODS, to_units
from berth.multicluster.bindings import seconds
from berth.multicluster.estimator import Replica, in_use
from berth.multicluster.outcome import growth
from berth.owner.deadlines import Deadlines

SUMMARY_LAG = 30.0
"""From a replica's creation until a summary is sure to count it. Karmada writes one every ten seconds."""
LONGEST_PROMISE = 300.0

_Size = frozenset[tuple[str, int]]


@dataclass(slots=True)
class _Promise:
    replica: Replica
    counts: dict[str, int] = field(default_factory=dict)
    """By cluster; none is zero."""


class Promises:
    def __init__(self) -> None:
        self.replicas = 0
        self._by_binding: dict[str, _Promise] = {}
        self._by_cluster: dict[str, dict[str, _Promise]] = {}
        """The oldest first."""
        self._by_size: dict[_Size, tuple[Replica, Counter[str]]] = {}
        self._unreported, self._reported = Deadlines(LONGEST_PROMISE), Deadlines(SUMMARY_LAG)

    def totals(self) -> Iterator[tuple[Replica, Mapping[str, int]]]:
        """For each size of replica, how many each cluster is yet to show."""
        return iter(self._by_size.values())

    def follow(self, binding: Binding, before: Mapping[str, int], after: Mapping[str, int], now: float) -> bool:
        """The binding's shares have changed, or may. Returns whether that ended a promise, whole or in part."""
        key, grown = binding.key, growth(before, after)
        old = self._by_binding.get(key)
        counts = dict(old.counts) if old else {}
        shrunk = {name: less for name, less in growth(after, before).items() if name in counts}
        if grown or shrunk:
            self._set(key, Replica.of(binding), dict(Counter(counts) + Counter(grown) - Counter(shrunk)))
        if grown:
            self.renew(key, now)
        return bool(shrunk)

    def renew(self, key: str, now: float) -> None:
        if key in self._by_binding:
            self._unreported.start(key, now)
            self._reported.cancel(key)

    def recall(self, bindings: list[Binding], now: float) -> None:
        """At a start: what an earlier scheduler may have promised, judged by the time of each division."""
        for made, _, binding in sorted((min(_divided_at(each, now), now), each.key, each) for each in bindings):
            if made + LONGEST_PROMISE > now:
                created = _created(binding) if made + SUMMARY_LAG <= now else {}
                self.follow(binding, created, binding.spec.held, made)
                self.hear(binding, now)

    def hear(self, binding: Binding, now: float) -> None:
        """Once its clusters report the replicas as created, the promise lasts only until the summaries must know."""
        promise = self._by_binding.get(binding.key)
        if promise is None or binding.key in self._reported or not binding.status.aggregated_status:
            return
        if promise.counts.keys().isdisjoint(growth(_created(binding), binding.spec.held)):
            self._reported.start(binding.key, now)

    def settle(self, cluster: str, old: ResourceSummary, new: ResourceSummary) -> None:
        """A rise in a cluster's use is taken for promised replicas: whole ones, the oldest first."""
        if not (promised := self._by_cluster.get(cluster)):
            return
        resources = new.allocated.keys() | new.allocating.keys()
        rise = {name: to_units(name, max(in_use(new, name) - in_use(old, name), 0)) for name in resources}
        for key, promise in list(promised.items()) if any(rise.values()) else ():
            requests = promise.replica.requests
            # Pods come and go all the time, so their number tells only of replicas that ask for nothing else.
            needs = {name: amount for name, amount in requests.items() if name != PODS} or requests
            if shown := min(promise.counts[cluster], *(rise.get(name, 0) // each for name, each in needs.items())):
                for name in rise.keys() & requests.keys():
                    rise[name] = max(rise[name] - shown * requests[name], 0)
                self._count(key, promise, cluster, -shown)
                self._drop_if_empty(key)

    def expire(self, now: float) -> bool:
        """Returns whether any promise ended."""
        due = self._unreported.take_due(now) + self._reported.take_due(now)
        for key in due:
            if promise := self._by_binding.get(key):
                self._set(key, promise.replica, {})
        return bool(due)

    def wake_times(self) -> tuple[float | None, ...]:
        return self._unreported.next, self._reported.next

    def _set(self, key: str, replica: Replica, counts: Mapping[str, int]) -> None:
        promise = self._by_binding.setdefault(key, _Promise(replica))
        for cluster, count in list(promise.counts.items()):
            self._count(key, promise, cluster, -count)
        promise.replica = replica
        for cluster, count in counts.items():
            self._count(key, promise, cluster, count)
        self._drop_if_empty(key)

    def _count(self, key: str, promise: _Promise, cluster: str, change: int) -> None:
        self.replicas += change
        size = frozenset(promise.replica.requests.items())
        if size not in self._by_size:
            self._by_size[size] = promise.replica, Counter()
        totals = self._by_size[size][1]
        for counts in (totals, promise.counts):
            counts[cluster] = counts.get(cluster, 0) + change
            if not counts[cluster]:
                del counts[cluster]
        if not totals:
            del self._by_size[size]
        promised = self._by_cluster.setdefault(cluster, {})
        promised[key] = promise
        if cluster not in promise.counts:
            del promised[key]
        if not promised:
            del self._by_cluster[cluster]

    def _drop_if_empty(self, key: str) -> None:
        if not self._by_binding[key].counts:
            del self._by_binding[key]
            self._unreported.cancel(key)
            self._reported.cancel(key)


def _created(binding: Binding) -> dict[str, int]:
    """The replicas that each cluster says it has. A kind that reports no count has them all once it is healthy."""
    held = binding.spec.held
    return {
        each.cluster_name: each.status.get("replicas", held.get(each.cluster_name, 0) * (each.health == "Healthy"))
        for each in binding.status.aggregated_status
    }


def _divided_at(binding: Binding, now: float) -> float:
    """A scheduler that stopped between its two patches has left no time, or an old one."""
    status = binding.status
    if status.last_scheduled_time is None:
        return now
    half_written = (
        status.scheduler_observed_generation != binding.metadata.generation
        and sum(binding.spec.held.values()) >= binding.spec.replicas
    )
    return now if half_written else seconds(status.last_scheduled_time)
