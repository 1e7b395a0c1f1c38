"""Splits a round of units into batches that can be planned side by side with few collisions."""

from collections.abc import Hashable, Sequence

from berth.planner.plan import Unit, pods_of
from berth.plugins.profile import Profiles
from berth.state.cluster import Cluster
from berth.state.counts import query_matches
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery


def partition(units: Sequence[Unit], parts: int, cluster: Cluster, profiles: Profiles) -> list[list[Unit]]:
    """Up to `parts` batches of like size, each in the round's order. Units that a hard rule links stay together."""
    leaders = list(range(len(units)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first_with: dict[Hashable, int] = {}

    def link(index: int, shared: Hashable) -> None:
        leaders[leader(index)] = leader(first_with.setdefault(shared, index))

    queries: SelectorIndex[PodQuery] = SelectorIndex()
    for index, unit in enumerate(units):
        for pod in pods_of(unit):
            for claim in pod.claims:
                link(index, claim.key)
            for query in (query for plugin in profiles.of(pod).linkers for query in plugin.queries(pod, cluster)):
                if query not in first_with:
                    queries.add(query, query)
                link(index, query)
    for index, unit in enumerate(units) if queries else ():
        for pod in pods_of(unit):
            for query in queries.candidates(pod.namespace, pod.labels):
                if query_matches(query, pod, cluster):
                    link(index, query)

    linked: dict[int, list[int]] = {}
    for index in range(len(units)):
        linked.setdefault(leader(index), []).append(index)
    batches: list[list[int]] = [[] for _ in range(parts)]
    for members in sorted(linked.values(), key=len, reverse=True):
        min(batches, key=len).extend(members)
    return [[units[index] for index in sorted(batch)] for batch in batches if batch]
