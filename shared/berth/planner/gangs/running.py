"""The members of each group that hold room, kept current as pods come and go."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from berth.api.groups import MAX_DEPTH, Group, line_of
from berth.planner.tree import Branch
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo


class Crew:
    """One group's members that are bound or committed, and not on their way out."""

    def __init__(self) -> None:
        self.pods: dict[str, PodInfo] = {}
        self.roles: Counter[str] = Counter()


class Running(Index):
    kinds = ("Group",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.crews: dict[str, Crew] = {}
        self._children: dict[str, set[str]] = {}
        self._owed: dict[str, tuple[int, Counter[str]]] = {}
        self._owed_is_stale: set[str] = set()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        if not pod.group or pod.terminating:
            return
        crew = self.crews.get(pod.group) or self.crews.setdefault(pod.group, Crew())
        crew.roles[pod.role] += delta
        if delta > 0:
            crew.pods[pod.key] = pod
        else:
            del crew.pods[pod.key]
            if not crew.pods:
                del self.crews[pod.group]
        self._touch(pod.group)

    def replace(self, old: Any, new: Any) -> None:
        if old and old.parent:
            self._children[old.parent].remove(old.key)
            if not self._children[old.parent]:
                del self._children[old.parent]
        if new and new.parent:
            self._children.setdefault(new.parent, set()).add(new.key)
        self._touch((old or new).key)

    def group(self, key: str) -> Group | None:
        return self.cluster.of_kind("Group").get(key)

    def line_of(self, key: str) -> list[Group]:
        return line_of(key, self.cluster.of_kind("Group"))

    def members_under(self, key: str) -> list[PodInfo]:
        keys, level = {key}, {key}
        for _ in range(MAX_DEPTH - 1):
            level = {child for each in level for child in self._children.get(each, ())}
            keys |= level
        return [pod for each in sorted(keys) if each in self.crews for pod in self.crews[each].pods.values()]

    def members_of(self, branch: Branch) -> Iterator[PodInfo]:
        for each in branch.walk():
            if crew := self.crews.get(each.group.key):
                yield from crew.pods.values()

    def roles_in(self, branch: Branch) -> dict[str, Counter[str]]:
        """By group and role, as `Branch.is_met` takes them. The counts are copies."""
        keys = (each.group.key for each in branch.walk())
        return {key: self.crews[key].roles.copy() for key in keys if key in self.crews}

    def _touch(self, key: str) -> None:
        group = self.group(key)
        if group and group.min_resources and key in self.crews:
            self._owed_is_stale.add(key)
        else:
            self._owed_is_stale.discard(key)
            self._owed.pop(key, None)

    def owed(self, least_priority: int) -> Counter[str]:
        """What groups that have started have yet to take of their `minResources`, as a Spark driver's executors."""
        while self._owed_is_stale:
            key = self._owed_is_stale.pop()
            group, pods = self.cluster.of_kind("Group")[key], self.crews[key].pods.values()
            self._owed.pop(key, None)
            if len(pods) >= group.minimum and (rest := self.yet_to_take(group)):
                self._owed[key] = (min(pod.priority for pod in pods), rest)
        total: Counter[str] = Counter()
        for priority, rest in self._owed.values():
            if priority >= least_priority:
                total.update(rest)
        return total

    def yet_to_take(self, group: Group) -> Counter[str]:
        rest = Counter(group.min_resources)
        for pod in self.crews[group.key].pods.values() if group.key in self.crews else ():
            rest.subtract(dict(pod.shape.requests.real))
        return +rest
