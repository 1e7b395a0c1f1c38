"""The Services and disruption budgets that select a pod."""

from typing import Any

from berth.api.selectors import Selector, compile_selector
from berth.api.surroundings import PodDisruptionBudget, Service
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery


class _Selecting(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.selectors: dict[str, Selector] = {}
        self._keys: SelectorIndex[str] = SelectorIndex()

    def selector_of(self, obj: Any) -> Selector | None:
        raise NotImplementedError

    def replace(self, old: Any, new: Any) -> None:
        if old is not None and self.selectors.pop(old.key, None) is not None:
            self._keys.remove(old.key)
        if new is not None and (selector := self.selector_of(new)) is not None:
            self.selectors[new.key] = selector
            self._keys.add(new.key, PodQuery(selector, frozenset((new.metadata.namespace,))))

    def selecting(self, pod: PodInfo) -> list[str]:
        """The keys of the objects that select the pod."""
        if not self._keys:
            return []
        keys = self._keys.candidates(pod.shape.namespace, pod.labels)
        return [key for key in keys if self.selectors[key].matches(pod.labels)]


class Services(_Selecting):
    kinds = ("Service",)

    def selector_of(self, obj: Service) -> Selector | None:
        return Selector.of(obj.spec.selector) if obj.spec.selector else None


class Budgets(_Selecting):
    kinds = ("PodDisruptionBudget",)

    def selector_of(self, obj: PodDisruptionBudget) -> Selector:
        return compile_selector(obj.spec.selector)
