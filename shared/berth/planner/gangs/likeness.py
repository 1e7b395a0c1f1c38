"""Sorts a tree's members into those that are alike, so that room is counted once for each sort."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from berth.api.meta import HOSTNAME
from berth.planner.verdict import judge
from berth.plugins.inter_pod_affinity import InterPodAffinity
from berth.plugins.interface import Plugin, Rejection
from berth.plugins.node_ports import NodePorts
from berth.plugins.profile import Profiles
from berth.state.arrays import Mask, Nodes, slots_of
from berth.state.cluster import Cluster
from berth.state.counts import TermHolders, query_matches
from berth.state.pod_info import PodInfo
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery


def sort_members(pods: Sequence[PodInfo], profiles: Profiles, cluster: Cluster) -> list[list[PodInfo]]:
    """Labels that no rule reads, such as a Job's completion index, set no pods apart."""
    samples = {pod.shape: pod for pod in pods}.values()
    queries = (query for pod in samples for each in profiles.of(pod).linkers for query in each.queries(pod, cluster))
    read = sorted({requirement.key for query in queries for requirement in query.selector})
    holders = cluster.index(TermHolders)
    sorts: dict[Hashable, list[PodInfo]] = {}
    for pod in pods:
        selected_by = frozenset(term for term, _ in holders.matching(pod) if term.weight is None)
        labels = tuple(map(pod.labels.get, read)), selected_by, frozenset(pod.annotations.items())
        sorts.setdefault((pod.shape, pod.priority, pod.pinned, pod.claims, pod.unreadable, labels), []).append(pod)
    return list(sorts.values())


class Likeness:
    """What holds for all members of one sort. It only steers and bounds the search: the filters judge every pod."""

    def __init__(self, sample: PodInfo, profiles: Profiles, cluster: Cluster) -> None:
        self.sample = sample
        self.profile = profile = profiles.of(sample)
        self.fit = profile.fit
        self.needs = self.fit.needs(sample) if self.fit else ()
        self.couples = profile.couples(sample)
        self.one_per_node = _one_per_node(sample, profile.filters, cluster)
        self.helped_by_members: set[Plugin] = set()
        """The filters that may accept a node only once other members are placed."""
        self.allowed: Mask = np.zeros(0, bool)
        """By slot, where nothing but resources and other members can keep it out."""
        self.rejected_by: set[str] = set()

    @property
    def dependent(self) -> bool:
        return bool(self.helped_by_members)

    def survey(self, cluster: Cluster, nodes: Nodes, may_clear: Callable[[Plugin], bool]) -> None:
        verdict = judge(self.sample, self.profile, cluster, nodes)
        allowed = np.ones(len(verdict.feasible), bool)
        for plugin, rejection in verdict.rejections:
            if rejection.nodes.any():
                self.rejected_by.add(plugin.name)
                if plugin is not self.fit and not self._may_lift(plugin, rejection):
                    allowed &= ~rejection.nodes | (rejection.curable if may_clear(plugin) else False)
        self.rejected_by.update(verdict.narrowed_by)
        self.allowed = np.zeros(len(cluster.nodes), bool)
        self.allowed[slots_of(verdict.nodes)] = allowed

    def _may_lift(self, plugin: Plugin, rejection: Rejection) -> bool:
        repels = isinstance(plugin, InterPodAffinity) and rejection.curable is True
        return plugin in self.helped_by_members and not repels


def _one_per_node(pod: PodInfo, filters: Iterable[Plugin], cluster: Cluster) -> bool:
    names = {plugin.name for plugin in filters}
    if pod.shape.rules.host_ports and NodePorts.name in names:
        return True
    return (
        InterPodAffinity.name in names
        and any(
            term.topology_key == HOSTNAME
            and term.weight is None
            and not term.attracts
            and query_matches(term.query, pod, cluster)
            for term in pod.shape.rules.pod_terms
        )
        and cluster.nodes.domains(HOSTNAME).all_keyed
    )


def link(likenesses: Sequence[Likeness], cluster: Cluster) -> None:
    """Find the sorts whose affinity or spread counts members of the same tree."""
    askers: dict[PodQuery, list[tuple[Likeness, Plugin]]] = {}
    index: SelectorIndex[PodQuery] = SelectorIndex()
    for each in likenesses:
        for plugin in each.profile.linkers:
            for query in _helpful_queries(plugin, each.sample, cluster):
                if query not in askers:
                    index.add(query, query)
                askers.setdefault(query, []).append((each, plugin))
    for pod in (each.sample for each in likenesses) if askers else ():
        for query in index.candidates(pod.namespace, pod.labels):
            if query in askers and query_matches(query, pod, cluster):
                for asker, plugin in askers.pop(query):
                    asker.helped_by_members.add(plugin)


def _helpful_queries(plugin: Plugin, pod: PodInfo, cluster: Cluster) -> Iterable[PodQuery]:
    if isinstance(plugin, InterPodAffinity):
        return [term.query for term in pod.shape.rules.pod_terms if term.weight is None and term.attracts]
    return plugin.queries(pod, cluster)
