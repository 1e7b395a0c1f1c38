"""The cluster state: records go in, and columns, counts and indexes stay current.

Two states that were given the same records hold the same nodes in the same slots, so a share of the slots means
the same nodes in every process.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, TypeVar

from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.surroundings import Namespace
from berth.state.nodes import NodeTable
from berth.state.nominator import Nominator
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record, Resource
from berth.state.usage import Usage


class Index:
    """Something derived from the cluster. `Cluster.index` builds it on first use, then keeps it current.

    It must depend only on what is there now, never on the order of arrival: a revert replays changes backwards.
    """

    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds whose objects `replace` is told about."""

    def __init__(self, cluster: "Cluster") -> None:
        self.cluster = cluster

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        """A pod came to (+1) or left (-1) a node. When a node changes slots, its pods leave and come again."""

    def replace(self, old: Any, new: Any) -> None:
        """An object was added (`old` is None), changed, or deleted (`new` is None)."""


AnIndex = TypeVar("AnIndex", bound=Index)
AnObject = TypeVar("AnObject", bound=ApiObject)


class _Undo(NamedTuple):
    kind: str
    key: str
    old: Resource | None
    slot: int | None


class Cluster:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.nodes = NodeTable()
        self.usage = Usage(self.nodes)
        self.nominees = Nominator(self.nodes)
        self.pods: dict[str, PodInfo] = {}
        """Those that are bound or committed. One whose node is absent counts nowhere until the node comes."""
        self.version = 0
        """Rises with every change."""
        self._by_node: dict[str, dict[str, PodInfo]] = {}
        self._objects: dict[str, dict[str, Any]] = {}
        self._indexes: dict[type[Index], Any] = {}
        self._pod_counters: list[Index] = []
        self._undo: list[_Undo] = []
        self._forks: list[int] = []
        for record in records:
            self.apply(record)

    def get(self, kind: str, key: str) -> Resource | None:
        if kind == "Pod":
            return self.pods.get(key) or self.nominees.pods.get(key)
        return self.nodes.get(key) if kind == "Node" else self.of_kind(kind).get(key)

    def of_kind(self, kind: str) -> Mapping[str, Any]:
        """The objects of a kind other than Pod and Node, by key."""
        return self._objects.get(kind, {})

    def objects(self, model: type[AnObject]) -> Mapping[str, AnObject]:
        """`of_kind`, typed, for a model that is named after its kind."""
        return self.of_kind(model.__name__)

    def pods_on(self, node: str) -> Collection[PodInfo]:
        return self._by_node.get(node, {}).values()

    def namespace_labels(self, name: str) -> Mapping[str, str]:
        return namespace_labels(name, self.objects(Namespace).get(name))

    def records(self) -> list[Record]:
        """The state, as the records that rebuild it."""
        others = [each for objects in self._objects.values() for each in objects.values()]
        return [*self.nodes.objects, *others, *self.pods.values(), *self.nominees.pods.values()]

    def index(self, kind: type[AnIndex]) -> AnIndex:
        index: AnIndex | None = self._indexes.get(kind)
        if index is None:
            index = kind(self)
            for name in kind.kinds:
                for each in self.nodes.objects if name == "Node" else self.of_kind(name).values():
                    index.replace(None, each)
            if kind.count is not Index.count:
                for slot, node in enumerate(self.nodes.names):
                    for pod in self.pods_on(node):
                        index.count(pod, slot, 1)
                self._pod_counters.append(index)
            self._indexes[kind] = index
        return index

    def apply(self, record: Record) -> Resource | None:
        """Take a record in, and return what it replaced. A pod that holds no room counts as deleted."""
        if isinstance(record, PodInfo):
            return self._change("Pod", record.key, record if holds_room(record) else None)
        if isinstance(record, Deleted):
            return self._change(record.of_kind, record.key, None)
        return self._change(record.kind, record.key, record)

    def remove_pod(self, key: str) -> None:
        self._change("Pod", key, None)

    def fork(self) -> None:
        """Begin changes that `revert` can take back. Forks nest, and cost only what changes in them."""
        self._forks.append(len(self._undo))

    def commit(self) -> None:
        """Keep the innermost fork's changes, as part of the fork around it."""
        if self._forks:
            self._forks.pop()
        if not self._forks:
            self._undo.clear()

    def revert(self) -> None:
        start = self._forks.pop() if self._forks else 0
        while len(self._undo) > start:
            kind, key, old, slot = self._undo.pop()
            self._write(kind, key, self.get(kind, key), old)
            if slot is not None:
                self._swap(slot, self.nodes.slots[key])

    @contextmanager
    def trial(self) -> Iterator[None]:
        """A fork that is always reverted, with any left open inside it."""
        depth = len(self._forks)
        self.fork()
        try:
            yield
        finally:
            while len(self._forks) > depth:
                self.revert()

    def _change(self, kind: str, key: str, new: Resource | None) -> Resource | None:
        old = self.get(kind, key)
        if old is not new:
            if self._forks:
                self._undo.append(_Undo(kind, key, old, self.nodes.slots.get(key) if kind == "Node" else None))
            self._write(kind, key, old, new)
        return old

    def _write(self, kind: str, key: str, old: Any, new: Any) -> None:
        self.version += 1
        if kind == "Pod":
            if old is not None:
                self._move_pod(old, -1)
            if new is not None:
                self._move_pod(new, 1)
            return
        if kind == "Node":
            self._write_node(key, new)
        elif new is None:
            del self._objects[kind][key]
        else:
            self._objects.setdefault(kind, {})[key] = new
        for index in list(self._indexes.values()):
            if kind in index.kinds:
                index.replace(old, new)

    def _move_pod(self, pod: PodInfo, delta: int) -> None:
        node = pod.node or pod.nominated
        pods, by_node = (self.pods, self._by_node) if pod.node else (self.nominees.pods, self.nominees.by_node)
        if delta > 0:
            pods[pod.key] = by_node.setdefault(node, {})[pod.key] = pod
        else:
            del pods[pod.key], by_node[node][pod.key]
            if not by_node[node]:
                del by_node[node]
        if (slot := self.nodes.slots.get(node)) is not None:
            self._count(pod, slot, delta)

    def _count(self, pod: PodInfo, slot: int, delta: int) -> None:
        if not pod.node:
            self.nominees.count(pod, slot, delta)
            return
        self.usage.count(pod, slot, delta)
        for index in self._pod_counters:
            index.count(pod, slot, delta)

    def _count_all(self, slot: int, delta: int) -> None:
        node = self.nodes.names[slot]
        for pod in (*self.pods_on(node), *self.nominees.on(node)):
            self._count(pod, slot, delta)

    def _write_node(self, name: str, node: Node | None) -> None:
        slot, end = self.nodes.slots.get(name), len(self.nodes)
        if slot is None:
            self._fill(end, node)
            self._count_all(end, 1)
        elif node is not None:
            self._fill(slot, node)
        else:
            self._swap(slot, end - 1)
            self._count_all(end - 1, -1)
            self._fill(end - 1, None)

    def _fill(self, slot: int, node: Node | None) -> None:
        self.nodes.write(slot, node)
        self.usage.write(slot, node)

    def _swap(self, left: int, right: int) -> None:
        if left == right:
            return
        swapped = {left: self.nodes.objects[right], right: self.nodes.objects[left]}
        for slot in swapped:
            self._count_all(slot, -1)
        for slot, node in swapped.items():
            self._fill(slot, node)
        for slot in swapped:
            self._count_all(slot, 1)


def namespace_labels(name: str, namespace: Namespace | None) -> Mapping[str, str]:
    # The API server gives every namespace this label, and files often leave their namespaces out.
    return {"kubernetes.io/metadata.name": name, **(namespace.metadata.labels if namespace else {})}


def holds_room(pod: PodInfo) -> bool:
    return bool(pod.node or pod.nominated) and not pod.finished


def in_loading_order(records: Iterable[Record]) -> list[Record]:
    """Nodes first, shuffled by name: any run of slots is then a fair sample, whatever order they were listed in."""
    return sorted(records, key=lambda each: zlib.crc32(each.key.encode()) if each.kind == "Node" else 1 << 32)
