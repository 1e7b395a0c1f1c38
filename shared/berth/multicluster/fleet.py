"""The member clusters, indexed so that choosing a binding's candidates is a few set operations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache

from berth.api.karmada import BindingSpec, Cluster, ClusterAffinity, Placement
from berth.api.selectors import Requirement, compile_selector
from berth.api.taints import Taint, tolerated

_CACHED_REQUIREMENTS = 4096
_NONE: frozenset[str] = frozenset()


class Fleet:
    """A fixed set of clusters. Build another when one of them changes."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self.clusters = {each.metadata.name: each for each in sorted(clusters, key=lambda each: each.metadata.name)}
        self.names = frozenset(self.clusters)
        self.leaving = frozenset(name for name, each in self.clusters.items() if each.metadata.deletion_timestamp)
        self.staying = self.names - self.leaving
        self.regions = {name: each.spec.region for name, each in self.clusters.items()}
        # Nobody lists APIs in clusters written by hand. Once one cluster has a list, one without serves nothing.
        self._check_apis = any(each.status.api_enablements is not None for each in self.clusters.values())
        self._serving: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._tainted: dict[Taint, set[str]] = defaultdict(set)
        for name, cluster in self.clusters.items():
            for api in cluster.status.api_enablements or ():
                for resource in api.resources:
                    self._serving[api.group_version, resource.kind].add(name)
            for taint in cluster.spec.taints:
                if taint.effect != "PreferNoSchedule":
                    self._tainted[taint].add(name)
        self._with_label = lru_cache(_CACHED_REQUIREMENTS)(self._find_by_label)
        self._with_field = lru_cache(_CACHED_REQUIREMENTS)(self._find_by_field)

    def matching(self, affinity: ClusterAffinity) -> frozenset[str]:
        names = self.names.intersection(affinity.cluster_names) if affinity.cluster_names else self.names
        if affinity.label_selector:
            for requirement in compile_selector(affinity.label_selector):
                names &= self._with_label(requirement)
        if affinity.field_selector:
            for each in affinity.field_selector.match_expressions:
                names &= self._with_field(Requirement(each.key, each.operator, frozenset(each.values)))
        return names.difference(affinity.exclude) if affinity.exclude else names

    def candidates(
        self, spec: BindingSpec, placement: Placement, affinities: Sequence[ClusterAffinity]
    ) -> tuple[list[frozenset[str]], dict[str, Set[str]]]:
        """The clusters that may be used, in one tier per affinity; and the others, by their first objection."""
        tiers = [self.matching(affinity) for affinity in affinities] or [self.names]
        remaining = self.names
        left_out: dict[str, Set[str]] = {}
        for reason, names in self._objections(spec, placement, _NONE.union(*tiers)):
            if names and (rejected := remaining & names):
                left_out[reason] = rejected
                remaining -= rejected
        for at, tier in enumerate(tiers):
            tiers[at] = tier & remaining
            remaining -= tier
        return tiers, left_out

    def _objections(self, spec: BindingSpec, placement: Placement, wanted: Set[str]) -> Iterator[tuple[str, Set[str]]]:
        yield "is being deleted", self.leaving
        yield "does not match the cluster affinity", self.names - wanted
        # Replicas leave a cluster that they are already on only by eviction, which is not the scheduler's to decide.
        current = {target.name for target in spec.clusters}
        if self._check_apis:
            api = spec.resource.api_version, spec.resource.kind
            yield f"does not serve {' '.join(api)}", self.names - self._serving.get(api, _NONE) - current
        for taint, names in self._tainted.items():
            if not tolerated(taint, placement.cluster_tolerations):
                value = f"={taint.value}" if taint.value else ""
                yield f"has the untolerated taint {taint.key}{value}:{taint.effect}", names - current
        for constraint in placement.spread_constraints:
            if (key := constraint.spread_by_field) not in ("", "cluster"):
                yield f"has no {key} to spread by", self._with_field(Requirement(key, "DoesNotExist"))
        yield "is evicting this workload", {task.from_cluster for task in spec.graceful_eviction_tasks}

    def _find_by_label(self, requirement: Requirement) -> frozenset[str]:
        if _malformed(requirement):
            return _NONE
        key = requirement.key
        return frozenset(
            name for name, each in self.clusters.items() if requirement.accepts(each.metadata.labels.get(key))
        )

    def _find_by_field(self, requirement: Requirement) -> frozenset[str]:
        if _malformed(requirement):
            return _NONE
        # A cluster in several zones is in a set if any zone is, and outside it only if all are.
        holds = all if requirement.operator == "NotIn" else any
        return frozenset(
            name
            for name, each in self.clusters.items()
            if holds(map(requirement.accepts, each.field(requirement.key) or (None,)))
        )


def _malformed(requirement: Requirement) -> bool:
    """Such a requirement selects no cluster, so that a slip never sends a workload everywhere."""
    return bool(requirement.values) != (requirement.operator in ("In", "NotIn"))
