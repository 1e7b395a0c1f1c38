"""Finds, from a pod's labels, the few selectors that may match it."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, TypeVar

from berth.state.shape import PodQuery

Item = TypeVar("Item", bound=Hashable)

_Anchor = tuple[str | None, str | None, str | None]  # a namespace, a label and its value; None stands for any


class SelectorIndex(Generic[Item]):
    """Each item is filed under one label that its query needs, so a lookup reads one bucket for each label."""

    def __init__(self) -> None:
        self._buckets: dict[_Anchor, dict[Item, None]] = {}
        self._anchors: dict[Item, list[_Anchor]] = {}
        self._across_namespaces: set[Item] = set()
        self._by_key_alone: set[Item] = set()

    def __bool__(self) -> bool:
        return bool(self._anchors)

    def add(self, item: Item, query: PodQuery) -> None:
        namespace = None
        if query.namespace_selector is None and len(query.namespaces) == 1:
            (namespace,) = query.namespaces
        else:
            self._across_namespaces.add(item)
        choices: list[list[_Anchor]] = [
            [(namespace, each.key, value) for value in each.values] for each in query.selector if each.operator == "In"
        ]
        if not choices:
            choices = [[(namespace, each.key, None)] for each in query.selector if each.operator == "Exists"]
        # The emptiest buckets are those of the label that tells applications apart.
        anchors: list[_Anchor] = min(choices, key=self._crowding, default=[(namespace, None, None)])
        self._anchors[item] = anchors
        if any(key is not None and value is None for _, key, value in anchors):
            self._by_key_alone.add(item)
        for anchor in anchors:
            self._buckets.setdefault(anchor, {})[item] = None

    def _crowding(self, anchors: list[_Anchor]) -> int:
        return sum(1 + len(self._buckets.get(anchor, ())) for anchor in anchors)

    def remove(self, item: Item) -> None:
        self._across_namespaces.discard(item)
        self._by_key_alone.discard(item)
        for anchor in self._anchors.pop(item):
            del self._buckets[anchor][item]
            if not self._buckets[anchor]:
                del self._buckets[anchor]

    def candidates(self, namespace: str, labels: Mapping[str, str]) -> Iterator[Item]:
        """Every item whose query matches, once, among some that do not."""
        buckets = self._buckets
        for scope in (namespace, None) if self._across_namespaces else (namespace,):
            yield from buckets.get((scope, None, None), ())
            for key, value in labels.items():
                yield from buckets.get((scope, key, value), ())
                if self._by_key_alone:
                    yield from buckets.get((scope, key, None), ())
