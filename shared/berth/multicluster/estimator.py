"""Where a cluster's room comes from: the interface, and the estimate from Karmada's resource summaries."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from berth.api.karmada import Binding, Cluster, ReplicaRequirements, ResourceSummary
from berth.api.manifests import Document
from berth.api.quantity import CPU, PODS, amounts, milli

# Twice this still fits 64 bits, and no cluster has so much of anything.
_MOST = 2**61
_PODS_PER_NODE = 110
_ROUNDING_SLACK = 1e-6


class Replica(NamedTuple):
    """What one replica needs."""

    requests: Mapping[str, int]
    """In the scheduler's units, none of them zero, its one pod included."""
    namespace: str = ""
    requirements: ReplicaRequirements | None = None
    workload: Document | None = None
    """The whole Deployment or StatefulSet, pod template and all, where it is known."""

    @classmethod
    def of(cls, binding: Binding, workload: Document | None = None) -> "Replica":
        requirements = binding.spec.replica_requirements
        asked = amounts(requirements.resource_request) if requirements else {}
        requests = {PODS: 1} | {resource: amount for resource, amount in asked.items() if amount}
        return cls(requests, binding.spec.resource.namespace or binding.metadata.namespace, requirements, workload)


class Estimator(Protocol):
    def room(self, replica: Replica, clusters: Collection[str]) -> dict[str, int]:
        """How many more such replicas fit on each of these clusters."""

    def take(self, replica: Replica, added: Mapping[str, int]) -> None:
        """Uses up room for new replicas. Static weights and Duplicated may add more than fit."""


def in_use(summary: ResourceSummary, resource: str) -> int:
    """In thousandths: what its pods request, pending ones included."""
    return milli(summary.allocated.get(resource, "0")) + milli(summary.allocating.get(resource, "0"))


def free_of(summary: ResourceSummary, resource: str) -> int:
    thousandths = max(milli(summary.allocatable.get(resource, "0")) - in_use(summary, resource), 0)
    return min(thousandths if resource == CPU else thousandths // 1000, _MOST)


class SummaryEstimator:
    """Free resources divided by a replica's request, or for a cluster that reports node grades, by those."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        clusters = list(clusters)
        self._index = {cluster.metadata.name: at for at, cluster in enumerate(clusters)}
        summaries = [cluster.status.resource_summary for cluster in clusters]
        self._free = {
            resource: np.array([free_of(summary, resource) for summary in summaries], np.int64)
            for resource in {resource for summary in summaries for resource in summary.allocatable}
        }
        self._grades = _Grades(clusters) if any(map(_graded, clusters)) else None

    def room(self, replica: Replica, clusters: Collection[str]) -> dict[str, int]:
        grades = self._grades if replica.requirements else None
        fit = grades.room(replica) if grades else np.full(len(self._index), _MOST)
        for resource, amount in replica.requests.items():
            summed = self._free.get(resource, 0) // min(amount, _MOST + 1)
            np.minimum(fit, summed, out=fit, where=grades.silent_on(resource) if grades else True)
        counts, index = fit.tolist(), self._index
        return {name: counts[index[name]] for name in clusters}

    def take(self, replica: Replica, added: Mapping[str, int]) -> None:
        rows = np.fromiter(map(self._index.__getitem__, added), np.intp, len(added))
        counts = np.zeros(len(self._index), np.int64)
        counts[rows] = list(added.values())
        for resource, amount in replica.requests.items():
            if (free := self._free.get(resource)) is not None:
                amount = min(amount, _MOST)
                free -= np.minimum(np.minimum(counts, _MOST // amount + 1) * amount, free)
        if self._grades is not None:
            self._grades.take(replica, counts)


def _graded(cluster: Cluster) -> bool:
    return bool(cluster.spec.resource_models and cluster.status.resource_summary.allocatable_modelings)


class _Grades:
    """Nodes by cluster and grade, each with its grade's minimum free. A replica uses a fraction of a node."""

    def __init__(self, clusters: list[Cluster]) -> None:
        shape = len(clusters), max(len(cluster.spec.resource_models) for cluster in clusters)
        self._ungraded = np.array([not _graded(cluster) for cluster in clusters])
        self._nodes = np.zeros(shape)
        self._sizes: dict[str, NDArray[np.int64]] = {}
        for row, cluster in enumerate(clusters):
            counts = cluster.status.resource_summary.allocatable_modelings
            for column, model in enumerate(sorted(cluster.spec.resource_models, key=lambda model: model.grade)):
                self._nodes[row, column] = sum(each.count for each in counts if each.grade == model.grade)
                for resource, amount in amounts({each.name: each.min for each in model.ranges}).items():
                    if resource not in self._sizes:
                        self._sizes[resource] = np.full(shape, _MOST)
                    self._sizes[resource][row, column] = min(amount, _MOST)

    def _fit(self, replica: Replica) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Replicas per node, and per grade."""
        per_node = np.full(self._nodes.shape, _PODS_PER_NODE)
        for resource, amount in replica.requests.items():
            if resource in self._sizes:
                np.minimum(per_node, self._sizes[resource] // min(amount, _MOST), out=per_node)
        return per_node, (self._nodes * per_node + _ROUNDING_SLACK).astype(np.int64)

    def room(self, replica: Replica) -> NDArray[np.int64]:
        return np.where(self._ungraded, _MOST, self._fit(replica)[1].sum(axis=1))

    def silent_on(self, resource: str) -> NDArray[np.bool_] | bool:
        """The clusters in which the summary has to judge this resource."""
        if resource == PODS or resource not in self._sizes:
            return True
        silent: NDArray[np.bool_] = self._ungraded | (self._sizes[resource] == _MOST).all(axis=1)
        return silent

    def take(self, replica: Replica, counts: NDArray[np.int64]) -> None:
        """From the lowest grade up, which keeps large nodes for large replicas."""
        per_node, per_grade = self._fit(replica)
        in_lower_grades = per_grade.cumsum(axis=1) - per_grade
        taken = np.minimum(np.maximum(counts[:, None] - in_lower_grades, 0), per_grade)
        self._nodes = np.maximum(self._nodes - taken / np.maximum(per_node, 1), 0)
