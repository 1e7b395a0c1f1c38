"""NodeResourcesBalancedAllocation: prefer the node whose resources would be used most evenly."""

import numpy as np

from berth.api.meta import Model
from berth.plugins.interface import MAX_SCORE, Plugin
from berth.plugins.resource_scoring import ResourceWeight, scored_amounts, weights_of
from berth.state.arrays import Mask, Nodes, Scores
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class BalancedAllocationArgs(Model):
    resources: tuple[ResourceWeight, ...] = ()


class NodeResourcesBalancedAllocation(Plugin):
    name = "NodeResourcesBalancedAllocation"
    Args = BalancedAllocationArgs
    scores_by_load = True

    def __init__(self, args: BalancedAllocationArgs) -> None:
        self._resources = weights_of(args.resources)

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        asked = scored_amounts(self._resources, pod.shape.requests.real)
        if not any(amount for _, amount in asked):
            return 0
        return _score(asked, cluster, nodes)


def _score(asked: list[tuple[str, int]], cluster: Cluster, nodes: Nodes) -> Scores:
    fractions, offers = [], []
    for resource, amount in asked:
        capacity, offered = cluster.usage.allocatable(resource)
        fraction, capacity = cluster.usage[resource].load[nodes] + amount, capacity[nodes]
        np.minimum(fraction, capacity, out=fraction)
        fraction /= capacity
        fractions.append(fraction)
        offers.append(offered if offered is None else offered[nodes])
    if len(asked) == 2 and offers[0] is None and offers[1] is None:
        doubled: Scores = np.subtract(fractions[0], fractions[1], out=fractions[0])
        np.abs(doubled, out=doubled)
    else:
        counted = [np.ones(len(fractions[0]), bool) if each is None else each for each in offers]
        doubled = 2 * _deviation(np.array(fractions), np.array(counted))
    # (1 - deviation) * 100, a pass shorter. Doubling changes no rounding.
    np.subtract(2.0, doubled, out=doubled)
    doubled *= MAX_SCORE / 2
    return np.floor(doubled, out=doubled)


def _deviation(fractions: Scores, counted: Mask) -> Scores:
    """The population deviation of each node's counted fractions, rounded at each step as upstream's floats are."""
    count = counted.sum(axis=0)
    mean = (fractions * counted).sum(axis=0) / np.maximum(count, 1)
    of_many = np.sqrt(((fractions - mean) ** 2 * counted).sum(axis=0) / np.maximum(count, 1))
    of_two = (fractions.max(axis=0, where=counted, initial=0) - fractions.min(axis=0, where=counted, initial=1)) / 2
    deviation: Scores = np.where(count == 2, of_two, of_many)
    return deviation
