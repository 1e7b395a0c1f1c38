"""The one log of cluster changes and commitments, and the state that it builds."""

from dataclasses import dataclass, field
from itertools import islice

from berth.owner.messages import LogEntry
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record, Resource

_RECORDS_PER_ENTRY = 1000


@dataclass(eq=False)
class Changes:
    """What has changed under a plan since its task was sent."""

    anything: bool = False
    nodes: set[str] = field(default_factory=set)
    """Those that changed, or whose pods did."""
    pods: set[str] = field(default_factory=set)

    def note(self, resource: Resource) -> None:
        self.anything = True
        if isinstance(resource, PodInfo):
            self.pods.add(resource.key)
            self.nodes.add(resource.node or resource.nominated)
        elif resource.kind == "Node":
            self.nodes.add(resource.key)


class ClusterLog:
    def __init__(self) -> None:
        self.cluster = Cluster()
        self.position = 0
        self.watchers: set[Changes] = set()
        self._unsent: list[Record] = []

    def write(self, record: Record) -> tuple[Resource | None, Resource | None]:
        """Apply a record and append it. Returns the object before and after."""
        old = self.cluster.apply(record)
        new = None if isinstance(record, Deleted) else self.cluster.get(record.kind, record.key)
        if old is not None or new is not None:
            self._unsent.append(record)
        for changes in self.watchers:
            for resource in (old, new):
                if resource is not None:
                    changes.note(resource)
        return old, new

    def flush(self) -> list[LogEntry]:
        entries = []
        unsent, self._unsent = iter(self._unsent), []
        while records := tuple(islice(unsent, _RECORDS_PER_ENTRY)):
            self.position += 1
            entries.append(LogEntry.model_construct(position=self.position, records=records))
        return entries
