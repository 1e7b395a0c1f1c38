"""A tree of pod groups, as it is queued and sent to a filter worker."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from berth.api.groups import Group
from berth.api.meta import Message
from berth.state.pod_info import PodInfo


class Branch(Message):
    """One group, with those under it."""

    group: Group
    children: tuple["Branch", ...] = ()
    """The oldest first."""
    running: int = 0
    """Members that hold room. The planner reads them from the cluster; this makes a change in them wake the tree."""
    succeeded: dict[str, int] = Field(default_factory=dict)
    """Members by role. They hold no room, so the cluster does not have them."""

    def walk(self) -> Iterator["Branch"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def is_met(self, members: Mapping[str, Mapping[str, int]]) -> bool:
        """Whether its minimum is met by these members, counted by group and role, and those that have succeeded."""
        return not self.lacks(members)

    def lacks(self, members: Mapping[str, Mapping[str, int]]) -> int:
        """How many more members it needs, or for a composite how many more children."""
        group = self.group
        if group.composite:
            return max(group.minimum - sum(child.is_met(members) for child in self.children), 0)
        roles = members.get(group.key, {})
        in_all = group.minimum - sum(roles.values()) - sum(self.succeeded.values())
        return max(in_all, sum(self.roles_lacking(roles).values()))

    def roles_lacking(self, roles: Mapping[str, int]) -> dict[str, int]:
        minimums = self.group.role_minimums.items()
        lacks = ((role, least - roles.get(role, 0) - self.succeeded.get(role, 0)) for role, least in minimums)
        return {role: count for role, count in lacks if count > 0}


class Tree(Message):
    kind: Literal["Tree"] = "Tree"
    key: str
    """The root group's key."""
    priority: int
    """The lowest of its members'."""
    created: float
    pods: tuple[PodInfo, ...]
    """The pending members of all its leaves."""
    root: Branch
    may_preempt: bool = True
    resumes: bool = False
    """Whether its first placement is partly bound. It then goes ahead of all others of its priority."""
