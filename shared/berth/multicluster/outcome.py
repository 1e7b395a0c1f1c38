"""What dividing one binding comes to."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Literal

Reason = Literal["Success", "NoClusterFit", "Unschedulable", "QuotaExceeded", "SchedulerError"]
"""The reasons of Karmada's `Scheduled` condition."""


class DivisionError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(slots=True)
class Division:
    reason: Reason = "Success"
    message: str = "Binding has been scheduled successfully."
    shares: dict[str, int] = field(default_factory=dict)
    """What `spec.clusters` should hold, in name order. A resource without replicas has 0 for each of its clusters."""
    affinity_name: str = ""
    """The term of `clusterAffinities` that this is about."""
    weights: Mapping[str, int] = field(default_factory=dict)
    room: Mapping[str, int] = field(default_factory=dict)
    """How many more replicas each candidate could take beforehand. Empty if nothing called for an estimate."""
    left_out: dict[str, Set[str]] = field(default_factory=dict)
    """Clusters, by why they were left out."""

    @property
    def scheduled(self) -> bool:
        return self.reason == "Success"


def growth(before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, int]:
    """New replicas, by cluster. Room given up is not handed on: it is free only once the member cluster says so."""
    return {name: more for name, share in after.items() if (more := share - before.get(name, 0)) > 0}
