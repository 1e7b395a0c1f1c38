"""A quick, generous test of many waiting pods against one node's room."""

from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from berth.state.cluster import Cluster
from berth.state.requests import LARGEST_AMOUNT, Amounts

Rows = NDArray[np.intp]

_NO_ROWS: Rows = np.empty(0, np.intp)


def room_on(cluster: Cluster, node: str, resources: Iterable[str], evicting_below: int | None) -> dict[str, int]:
    """What the node has free, once its pods below a priority are gone. Room kept for nominees counts as free."""
    slot = cluster.nodes.slots.get(node)
    if slot is None:
        return dict.fromkeys(resources, 0)
    room = {resource: cluster.usage[resource].free.item(slot) for resource in resources}
    if evicting_below is not None:
        for pod in cluster.pods_on(node):
            if pod.priority < evicting_below:
                for resource, amount in pod.shape.requests.real:
                    room[resource] = room.get(resource, 0) + amount
    # A pod that asks for none of a resource fits even where that one is overdrawn.
    return {resource: min(max(amount, 0), LARGEST_AMOUNT) for resource, amount in room.items()}


class Sieve:
    """One row for each pod added, and one column for each resource that any of them needs."""

    def __init__(self) -> None:
        self._rows = 0
        self._needs: dict[str, array[int]] = {}
        self._least: dict[str, int] = {}
        self._most: dict[str, int] = {}

    def append(self, needs: Amounts) -> None:
        amounts = dict(needs)
        for resource in amounts.keys() - self._needs.keys():
            self._needs[resource] = array("q", [0]) * self._rows
            self._least[resource] = 0 if self._rows else amounts[resource]
        for resource, column in self._needs.items():
            column.append(amounts.get(resource, 0))
            self._least[resource] = min(self._least[resource], column[-1])
            self._most[resource] = max(self._most.get(resource, 0), column[-1])
        self._rows += 1

    def passing(self, cluster: Cluster, node: str, evicting_below: int | None) -> Rows:
        """The rows that are not too large for the node."""
        room = room_on(cluster, node, self._needs, evicting_below) if self._needs else {}
        for resource, least in self._least.items():
            if least > room[resource]:
                return _NO_ROWS
        fits = np.ones(self._rows, bool)
        for resource, column in self._needs.items():
            if self._most[resource] > room[resource]:
                fits &= np.frombuffer(column, np.int64) <= room[resource]
        return np.flatnonzero(fits)
