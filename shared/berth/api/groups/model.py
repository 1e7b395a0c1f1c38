"""The one model of a pod group, which every gang API is read into."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from berth.api.meta import ApiObject, Condition, Message, Model
from berth.api.quantity import ResourceList, amounts

MAX_DEPTH = 4


class Disruption(StrEnum):
    """What preempting one member does to the others."""

    SINGLE = "single"
    ALL = "all"
    SURPLUS_FIRST = "surplus first"
    """Members beyond the minimum go alone; after them, the group goes whole."""


class GroupCondition(Condition):
    last_transition_time: str | None = None
    observed_generation: int | None = None


class GroupStatus(Model):
    """The fields that Berth writes, in any of the APIs."""

    phase: str = ""
    conditions: tuple[GroupCondition, ...] = ()
    running: int = 0
    succeeded: int = 0


class Group(Message):
    kind: Literal["Group"] = "Group"
    key: str
    """`resource/namespace/name`, so it is unique across APIs, kinds and namespaces."""
    uid: str = ""
    created: float = 0.0
    parent: str = ""
    """The key of its composite group, if it has one."""
    minimum: int = 1
    """Of members, or for a composite of child groups."""
    role_minimums: dict[str, int] = Field(default_factory=dict)
    min_resources: dict[str, int] = Field(default_factory=dict)
    topology_key: str = ""
    disruption: Disruption = Disruption.SINGLE
    uniform: bool = False
    """Whether its API wants one priority and one preemption policy for all members."""
    priority: int | None = None
    may_preempt: bool = True
    workload: str = ""
    invalid: str = ""
    """What is wrong with it. Its tree is held."""
    unsupported: str = ""
    """A placement rule of it that Berth lacks. Its tree is held."""
    not_enforced: tuple[str, ...] = ()
    """Settings that do not bear on where pods may go, and that Berth only reports."""
    status: GroupStatus | None = None
    """Only the queue owner has it."""

    @property
    def composite(self) -> bool:
        return self.key.startswith("composite")

    @property
    def title(self) -> str:
        return title_of(self.key)


def title_of(key: str) -> str:
    """Such as `PodGroup ml/train`."""
    resource, _, name = key.partition("/")
    return f"{'CompositePodGroup' if resource.startswith('composite') else 'PodGroup'} {name}"


def line_of(key: str, groups: Mapping[str, Group]) -> list[Group]:
    """A group and its ancestors, upwards, as far as they exist and a valid tree goes."""
    line: list[Group] = []
    while len(line) < MAX_DEPTH and (group := groups.get(key)):
        line.append(group)
        key = group.parent
    return line


class Standing(NamedTuple):
    """How a group is doing, in terms that each API has its own words for."""

    complete: bool
    """Whether enough members exist."""
    met: bool
    """Whether enough are bound or have succeeded."""
    was_met: bool
    running: int
    succeeded: int
    reason: str = ""
    """The reason that its pending members are given, if any."""
    message: str = ""
    preempted: bool = False
    """Whether it was evicted whole, and has not been placed again."""


class GroupObject(ApiObject):
    """A group as one API has it. Each subclass is that API's adapter."""

    api_group: ClassVar[str]
    plural: ClassVar[str] = "podgroups"
    versions: ClassVar[tuple[str, ...]]
    admits_empty_for: ClassVar[str] = ""
    """The scheduler that operators expect to write a group's status before it has pods."""

    status: GroupStatus | None = None

    @classmethod
    def key_for(cls, namespace: str, name: str) -> str:
        return f"{cls.plural}.{cls.api_group}/{namespace or 'default'}/{name}"

    def to_group(self) -> Group:
        meta = self.metadata
        return Group(
            key=self.key_for(meta.namespace, meta.name),
            uid=meta.uid,
            created=meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0,
            status=self.status or GroupStatus(),
            **self.rules(),
        )

    def rules(self) -> dict[str, Any]:
        """The other fields of its `Group`."""
        raise NotImplementedError

    @classmethod
    def status_for(cls, group: Group, standing: Standing) -> GroupStatus | None:
        """What the status should say, or None to leave it. Its conditions replace those of the same type."""
        raise NotImplementedError

    @classmethod
    def shows_start(cls, status: GroupStatus) -> bool:
        """Whether the status says that the group has had its minimum at some time."""
        raise NotImplementedError


def node_resources(quantities: ResourceList | None) -> Mapping[str, int]:
    """`minResources` may be written as a quota is. Limits and object counts take no room on a node."""
    requests = {
        name.removeprefix("requests."): quantity
        for name, quantity in (quantities or {}).items()
        if not name.startswith(("limits.", "count/")) and name != "requests.storage"
    }
    return {name: amount for name, amount in amounts(requests).items() if amount}
