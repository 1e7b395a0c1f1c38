"""NodeResourcesFit: a pod's requests must fit, and a strategy scores how full the node would be."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from berth.api.meta import Model
from berth.api.quantity import PODS
from berth.plugins.events import Action, on
from berth.plugins.interface import MAX_SCORE, Plugin, Rejection
from berth.plugins.resource_scoring import ResourceWeight, scored_amounts, weights_of
from berth.state.arrays import Integers, Mask, Nodes, Scores
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.requests import Amounts


class ShapePoint(Model):
    utilization: Annotated[int, Field(ge=0, le=100)]
    score: Annotated[int, Field(ge=0, le=10)]


class RatioShape(Model):
    shape: Annotated[tuple[ShapePoint, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if any(left.utilization >= right.utilization for left, right in pairwise(self.shape)):
            raise ValueError("utilization must rise from each point of the shape to the next")
        return self

    def score_at(self, utilization: int) -> int:
        if utilization <= self.shape[0].utilization:
            return self.shape[0].score * 10
        for left, right in pairwise(self.shape):
            if utilization <= right.utilization:
                rise = (right.score - left.score) * 10 * (utilization - left.utilization)
                return left.score * 10 + int(rise / (right.utilization - left.utilization))
        return self.shape[-1].score * 10


class ScoringStrategy(Model):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[ResourceWeight, ...] = ()
    requested_to_capacity_ratio: RatioShape | None = None

    @model_validator(mode="after")
    def _has_its_shape(self) -> Self:
        if self.type == "RequestedToCapacityRatio" and self.requested_to_capacity_ratio is None:
            raise ValueError("RequestedToCapacityRatio needs requestedToCapacityRatio.shape")
        return self


class NodeResourcesFitArgs(Model):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy | None = None


def shortage_reason(resource: str) -> str:
    return "Too many pods" if resource == PODS else f"Insufficient {resource}"


def room_for(pod: PodInfo, cluster: Cluster, resource: str, nodes: Nodes) -> Integers:
    """What is free of a resource, less what is kept for nominees."""
    free = cluster.usage[resource].free[nodes]
    return free - cluster.nominees.kept_from(pod, resource, nodes) if cluster.nominees else free


class NodeResourcesFit(Plugin):
    name = "NodeResourcesFit"
    Args = NodeResourcesFitArgs
    events = on(Node=Action.ADD | Action.ALLOCATABLE, Pod=Action.DELETE | Action.SHAPE)
    node_local = scores_by_load = True

    def __init__(self, args: NodeResourcesFitArgs) -> None:
        self._ignored = frozenset(args.ignored_resources)
        self._ignored_groups = frozenset(args.ignored_resource_groups)
        strategy = args.scoring_strategy
        self._weights = weights_of(strategy.resources if strategy else ())
        self._prefers_empty = strategy is None or strategy.type == "LeastAllocated"
        self._curve: Scores | None = None
        if strategy and strategy.type == "RequestedToCapacityRatio" and (ratio := strategy.requested_to_capacity_ratio):
            self._curve = np.array([ratio.score_at(utilization) for utilization in range(101)], float)

    def needs(self, pod: PodInfo) -> Amounts:
        requests = pod.shape.requests.real
        if not self._ignored and not self._ignored_groups:
            return requests
        return tuple((name, amount) for name, amount in requests if not self._ignores(name))

    def _ignores(self, resource: str) -> bool:
        is_extended = "/" in resource and "kubernetes.io/" not in resource
        return is_extended and (resource in self._ignored or resource.partition("/")[0] in self._ignored_groups)

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        for resource, amount in self.needs(pod):
            if not cluster.nominees.pods and cluster.usage.all_have_free(resource, amount):
                continue
            short = room_for(pod, cluster, resource, nodes) < amount
            if np.count_nonzero(short):
                curable = resource == PODS or cluster.usage[resource].allocatable[nodes] >= amount
                yield Rejection(shortage_reason(resource), short, curable)

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        total: Scores | None = None
        weights: Scores | float = 0
        for resource, amount in scored_amounts(self._weights, pod.shape.requests.scored):
            capacity, offered = cluster.usage.allocatable(resource)
            score = self._score_resource(cluster.usage.held(resource)[nodes] + amount, capacity[nodes])
            weight: Scores | float = self._weights[resource]
            if offered is not None:
                weight = weight * offered[nodes]
            if self._curve is not None:
                weight = weight * (score > 0)
            if not isinstance(weight, int) or weight != 1:
                score *= weight
            total = score if total is None else np.add(total, score, out=total)
            weights = weights + weight
        if total is None:
            return 0
        total /= weights if isinstance(weights, int) else np.maximum(weights, 1)
        if self._curve is not None:
            total += 0.5
        return np.floor(total, out=total)

    def _score_resource(self, share: Scores, capacity: Scores) -> Scores:
        """Works in place on `share`, which holds each node's requests with the pod's."""
        # Flooring a float quotient equals integer division while 100 times the amount stays below 2**53 (81 TiB).
        np.minimum(share, capacity, out=share)
        if self._prefers_empty:
            np.subtract(capacity, share, out=share)
        share *= MAX_SCORE
        share /= capacity
        return np.floor(share, out=share) if self._curve is None else self._curve[share.astype(np.intp)]

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        # Nominees are left out, so that pods with equal requests share one answer whichever of them is nominated.
        slot = cluster.nodes.slots.get(node)
        if slot is None:
            return False
        for resource, amount in self.needs(pod):
            columns = cluster.usage[resource]
            lack = amount - columns.free.item(slot)
            if lack <= 0:
                continue
            if not pod.may_preempt or amount > columns.allocatable.item(slot):
                return False
            lower = (each for each in cluster.pods_on(node) if each.priority < pod.priority)
            if lack > sum(dict(each.shape.requests.real).get(resource, 0) for each in lower):
                return False
        return True

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.requests.real, pod.priority, pod.may_preempt
