"""The workload forest: every pod group, how they nest, and their members.

Groups and pods come in any order. A child is linked to its parent's key whether or not the parent has been seen,
so nothing is searched for when it comes, and the forest depends only on what is there now.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from berth.api.groups import Group, line_of
from berth.planner.tree import Branch
from berth.state.pod_info import PodInfo
from berth.state.records import Record

Key = TypeVar("Key")


class Traits(NamedTuple):
    """What the members of a tree must agree on."""

    scheduler_name: str
    priority: int
    may_preempt: bool


class Members:
    """One group's pods as the API server shows them, and counts that spare a walk over them."""

    def __init__(self) -> None:
        self.unbound: dict[str, PodInfo] = {}
        self.bound: dict[str, PodInfo] = {}
        self.succeeded: dict[str, PodInfo] = {}
        self.unbound_roles: Counter[str] = Counter()
        self.bound_roles: Counter[str] = Counter()
        self.succeeded_roles: Counter[str] = Counter()
        self.traits: Counter[Traits] = Counter()
        """Of those that have not finished."""
        self.schedulers: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self.schedulers)

    def count(self, pod: PodInfo, delta: int) -> None:
        if pod.finished:
            pods, roles = self.succeeded, self.succeeded_roles
        else:
            pods, roles = (self.bound, self.bound_roles) if pod.node else (self.unbound, self.unbound_roles)
            _tally(self.traits, Traits(pod.scheduler_name, pod.priority, pod.may_preempt), delta)
        _tally(self.schedulers, pod.scheduler_name, delta)
        _tally(roles, pod.role, delta)
        if delta > 0:
            pods[pod.key] = pod
        else:
            del pods[pod.key]


_NOBODY = Members()


def _tally(counts: Counter[Key], key: Key, delta: int) -> None:
    counts[key] += delta
    if not counts[key]:
        del counts[key]


def counts_as_member(pod: PodInfo) -> bool:
    """One that has succeeded still does, so that the replacement for another is not stranded."""
    return bool(pod.group) and (pod.finished == "Succeeded" or not (pod.finished or pod.terminating))


class Forest:
    def __init__(self, composites: bool = True) -> None:
        """Without `composites`, every PodGroup is a root."""
        self._composites = composites
        self.groups: dict[str, Group] = {}
        self._children: dict[str, set[str]] = {}
        self._members: dict[str, Members] = {}
        self._pods: dict[str, PodInfo] = {}
        self._tops: dict[str, str] = {}

    @staticmethod
    def of(records: Iterable[Record]) -> "Forest":
        forest = Forest()
        for record in records:
            if isinstance(record, Group):
                forest.put_group(record)
            elif isinstance(record, PodInfo) and record.group:
                forest.put_pod(record)
        return forest

    # Groups and pods come, change and go.

    def put_group(self, group: Group) -> Group:
        """Add or update it. Returns it as the forest holds it."""
        if group.status is not None or (group.parent and not self._composites):
            group = group.model_copy(update={"status": None, "parent": group.parent if self._composites else ""})
        old = self.groups.get(group.key)
        if old is None or old.parent != group.parent:
            self.remove_group(group.key)
            self._forget_tops(group)
            if group.parent:
                self._children.setdefault(group.parent, set()).add(group.key)
        self.groups[group.key] = group
        return group

    def remove_group(self, key: str) -> None:
        """Its children stay linked to its key, and are held until it comes back."""
        if group := self.groups.pop(key, None):
            self._forget_tops(group)
            if group.parent:
                self._children[group.parent].remove(key)
                if not self._children[group.parent]:
                    del self._children[group.parent]

    def _forget_tops(self, group: Group) -> None:
        if group.composite:
            self._tops.clear()

    def put_pod(self, pod: PodInfo) -> PodInfo | None:
        """Add or update it; one that does not count as a member is removed. Returns the member that it replaced."""
        old = self.remove_pod(pod.key)
        if counts_as_member(pod):
            self._pods[pod.key] = pod
            (self._members.get(pod.group) or self._members.setdefault(pod.group, Members())).count(pod, 1)
        return old

    def remove_pod(self, key: str) -> PodInfo | None:
        pod = self._pods.pop(key, None)
        if pod is not None:
            self._members[pod.group].count(pod, -1)
            if not self._members[pod.group]:
                del self._members[pod.group]
        return pod

    # Looking in.

    def __bool__(self) -> bool:
        return bool(self.groups or self._pods)

    def pod(self, key: str) -> PodInfo | None:
        return self._pods.get(key)

    def members(self, key: str) -> Members:
        return self._members.get(key, _NOBODY)

    def top_of(self, key: str) -> str:
        """What names a group's tree: its root, or the ancestor that is missing, or the least key of its cycle."""
        path: dict[str, None] = {}
        while (group := self.groups.get(key)) and group.parent and key not in self._tops and key not in path:
            path[key] = None
            key = group.parent
        if key in path:
            walked = list(path)
            top = min(walked[walked.index(key) :])
        else:
            top = self._tops.get(key, key)
        self._tops.update((each, top) for each in path if self.groups[each].composite)
        return top

    def root_of(self, key: str) -> Group | None:
        """The root of a group, or of a pod by its `group`. None while an ancestor is missing, and in a cycle."""
        top = self.groups.get(self.top_of(key))
        return top if top and not top.parent else None

    def line_of(self, key: str) -> list[str]:
        return [group.key for group in line_of(key, self.groups)]

    def levels(self, top: str) -> Iterator[list[str]]:
        """The keys under `top`, itself first, one depth at a time."""
        level = [top]
        while level:
            yield level
            level = [child for key in level for child in sorted(self._children.get(key, ())) if child != top]

    def keys_under(self, top: str) -> list[str]:
        return [key for level in self.levels(top) for key in level]

    def leaves(self, root: str) -> list[Group]:
        groups = map(self.groups.get, self.keys_under(root))
        return [group for group in groups if group and not group.composite]

    def branch(self, key: str) -> Branch:
        """The tree under a group. It must have no cycle."""
        children = sorted(self._children.get(key, ()), key=lambda child: (self.groups[child].created, child))
        members = self.members(key)
        return Branch.model_construct(
            group=self.groups[key],
            children=tuple(map(self.branch, children)),
            running=len(members.bound),
            succeeded=dict(members.succeeded_roles),
        )

    def tops(self) -> list[str]:
        """Of all trees, those too whose pods name a group that does not exist."""
        return sorted({self.top_of(key) for key in self.groups.keys() | self._members.keys()})
