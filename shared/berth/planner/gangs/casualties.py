"""Gangs as victims: which members can go alone, and who goes with the others."""

import zlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from berth.api.groups import Disruption, Group
from berth.planner.gangs.running import Running
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class Gang:
    """What is broken when a member that is not surplus goes. It describes the cluster as it was when made."""

    def __init__(self, group: Group, members: list[PodInfo]) -> None:
        self.group, self.members = group, members
        self.goes_whole = group.disruption is not Disruption.SINGLE
        self.number = zlib.crc32(group.key.encode()) + 1
        """Stands for it in arrays."""
        self.violations: int | None = None
        """How many of its members would overdraw a disruption budget if it went whole, once that is known."""

    @cached_property
    def priority(self) -> int:
        return max(pod.priority for pod in self.members)


class Gangs:
    """Finds each pod's gang once. Make a new one after the cluster has changed."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._by_leaf: dict[str, Gang | None] = {}
        self._by_key: dict[str, Gang] = {}

    def of(self, pod: PodInfo) -> Gang | None:
        """None for a pod whose going harms no other: a lone one, one that is leaving already, or a `basic` member."""
        if not pod.group or pod.terminating:
            return None
        if pod.group not in self._by_leaf:
            self._by_leaf[pod.group] = self._find(pod.group)
        return self._by_leaf[pod.group]

    def _find(self, leaf: str) -> Gang | None:
        running = self._cluster.index(Running)
        line = running.line_of(leaf)
        if not line or leaf not in running.crews:
            return None
        group = next((each for each in reversed(line) if each.disruption is Disruption.ALL), line[0])
        if group.disruption is Disruption.SINGLE and not 1 < group.minimum <= len(running.crews[leaf].pods):
            return None
        if group.key not in self._by_key:
            self._by_key[group.key] = Gang(group, running.members_under(group.key))
        return self._by_key[group.key]


def surplus_among(pods: Iterable[PodInfo], gang: Gang, cluster: Cluster) -> list[PodInfo]:
    """Those of these members, taken in order, that can go and leave the gang its minimums."""
    group = gang.group
    crew = cluster.index(Running).crews.get(group.key)
    if crew is None or group.disruption is Disruption.ALL:
        return []
    surplus: list[PodInfo] = []
    taken: Counter[str] = Counter()
    for pod in pods:
        if len(crew.pods) - len(surplus) <= group.minimum:
            break
        if crew.roles[pod.role] - taken[pod.role] > group.role_minimums.get(pod.role, 0):
            surplus.append(pod)
            taken[pod.role] += 1
    return surplus


def leaves_no_gang_in_part(victims: Iterable[str], cluster: Cluster) -> bool:
    """Whether each gang that goes whole either loses only surplus members to these victims, or all."""
    gangs, losses = Gangs(cluster), dict[Gang, list[PodInfo]]()
    for pod in (cluster.pods[key] for key in victims):
        if (gang := gangs.of(pod)) and gang.goes_whole:
            losses.setdefault(gang, []).append(pod)
    return all(
        len(lost) >= len(gang.members) or len(lost) == len(surplus_among(lost, gang, cluster))
        for gang, lost in losses.items()
    )
