"""A tree of pod groups, as it is queued and sent to a filter worker."""

from typing import Literal

from berth.api.meta import Message
from berth.state.pod_info import PodInfo


class Tree(Message):
    kind: Literal["Tree"] = "Tree"
    key: str
    """The root group's key."""
    priority: int
    created: float
    pods: tuple[PodInfo, ...]
    """The pending members of all its leaves."""
