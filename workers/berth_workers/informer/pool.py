"""`--node-selector`: the nodes that Berth may use."""

from typing import TypeVar

from berth.api.node import Node
from berth.api.selectors import Selector
from berth_workers.kube.unreadable import closed

OUTSIDE_TAINT = "berth/outside-node-selector"

_Record = TypeVar("_Record")


def within(pool: Selector, record: _Record) -> _Record | Node:
    """A node outside the pool takes no pods, but stays in view: the pods on it count for affinity and spread."""
    if isinstance(record, Node) and not pool.matches(record.metadata.labels):
        return closed(record, OUTSIDE_TAINT)
    return record
