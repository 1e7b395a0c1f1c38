"""The member clusters as the informer last showed them, less the room that has been promised."""

from collections.abc import Mapping

from berth.api.karmada import Binding, Cluster, ResourceSummary
from berth.multicluster.divider import Divider
from berth.multicluster.estimator import Replica, SummaryEstimator, free_of
from berth.multicluster.fleet import Fleet
from berth.multicluster.live.promises import Promises
from berth.multicluster.outcome import Division, growth
from berth.multicluster.rounding import Rules


class Clusters:
    """The fleet and the estimate are rebuilt only when they are needed, so a run of changes costs as one."""

    def __init__(self, rules: Rules) -> None:
        self.promises = Promises()
        self.changed = False
        """Set when the candidates of some binding may be others. Whoever acts on it clears it."""
        self.grew = False
        """Likewise when there may be more room."""
        self._rules = rules
        self._clusters: dict[str, Cluster] = {}
        self._fleet: Fleet | None = None
        self._estimator: SummaryEstimator | None = None

    @property
    def fleet(self) -> Fleet:
        if self._fleet is None:
            self._fleet = Fleet(self._clusters.values())
        return self._fleet

    def observe(self, name: str, new: Cluster | None) -> None:
        old = self._clusters.pop(name, None)
        if new:
            self._clusters[name] = new
        self._estimator = None
        if old is None or new is None or _without_summary(old) != _without_summary(new):
            self._fleet, self.changed = None, True
        if old and new:
            before, after, promised = old.status.resource_summary, new.status.resource_summary, self.promises.replicas
            self.promises.settle(name, before, after)
            self.grew |= self.promises.replicas < promised or _has_more_room(before, after)

    def divide(self, binding: Binding) -> Division:
        return Divider(self.fleet, self._estimate(), self._rules).divide(binding, Replica.of(binding))

    def follow(self, binding: Binding, before: Mapping[str, int], after: Mapping[str, int], now: float) -> None:
        """Count the room that a change of the binding's shares takes, and release what it had only been promised."""
        if self.promises.follow(binding, before, after, now):
            self._estimator, self.grew = None, True
        elif self._estimator and (grown := growth(before, after)):
            self._take(self._estimator, Replica.of(binding), grown)

    def expire(self, now: float) -> None:
        if self.promises.expire(now):
            self._estimator, self.grew = None, True

    def _estimate(self) -> SummaryEstimator:
        if self._estimator is None:
            self._estimator = SummaryEstimator(self._clusters.values())
            for replica, counts in self.promises.totals():
                self._take(self._estimator, replica, counts)
        return self._estimator

    def _take(self, estimator: SummaryEstimator, replica: Replica, counts: Mapping[str, int]) -> None:
        estimator.take(replica, {name: count for name, count in counts.items() if name in self._clusters})


def _without_summary(cluster: Cluster) -> tuple[object, ...]:
    return cluster.metadata, cluster.spec, cluster.status.api_enablements


def _has_more_room(old: ResourceSummary, new: ResourceSummary) -> bool:
    return old.allocatable_modelings != new.allocatable_modelings or any(
        free_of(new, resource) > free_of(old, resource) for resource in new.allocatable
    )
