"""InterPodAffinity: a pod's rules about other pods, and theirs about it."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from berth.api.meta import Model
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import MAX_SCORE, Leaving, Plugin, Quota, Rejection, extremes, first_only
from berth.state.arrays import Mask, Nodes, Scores, size_of
from berth.state.cluster import Cluster
from berth.state.counts import PodCounts, Selection, TermHolders, query_matches
from berth.state.pod_info import PodInfo
from berth.state.shape import PodQuery, PodTerm
from berth.state.tally import Counted

_TOO_FAR = "node(s) didn't match pod affinity rules"
_TOO_NEAR = "node(s) didn't match pod anti-affinity rules"
_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"


class InterPodAffinityArgs(Model):
    hard_pod_affinity_weight: Annotated[int, Field(ge=0, le=100)] = 1
    ignore_preferred_terms_of_existing_pods: bool = False


def _required(pod: PodInfo, attracts: bool) -> list[PodTerm]:
    return [term for term in pod.shape.rules.pod_terms if term.weight is None and term.attracts == attracts]


def _matching_all(terms: Iterable[PodTerm]) -> Selection:
    return Selection(tuple(term.query for term in terms))


def _selected(cluster: Cluster, *terms: PodTerm) -> Counted:
    return cluster.index(PodCounts).of(_matching_all(terms))


def _repelling(pod: PodInfo, cluster: Cluster) -> list[tuple[PodTerm, Counted]]:
    """The placed pods' required anti-affinity terms that select this pod."""
    return [
        each for each in cluster.index(TermHolders).matching(pod) if each[0].weight is None and not each[0].attracts
    ]


def _near(tally: Counted, key: str, cluster: Cluster, nodes: Nodes) -> Mask:
    """The nodes that share a domain with one of the tallied pods."""
    domains = cluster.nodes.domains(key)
    return (tally.by_domain(domains) > 0).take(domains.codes[nodes])


def _near_any(tallies: Iterable[tuple[Counted, str]], cluster: Cluster, nodes: Nodes) -> Mask:
    near = np.zeros(size_of(nodes), bool)
    for tally, key in tallies:
        if tally:
            near |= _near(tally, key, cluster, nodes)
    return near


def _too_far(pod: PodInfo, terms: list[PodTerm], cluster: Cluster, nodes: Nodes) -> Mask:
    peers = _selected(cluster, *terms)
    topologies = [cluster.nodes.domains(term.topology_key) for term in terms]
    # The first of a set of pods that want each other has nobody to join, and may start wherever the keys are.
    is_first = not any(peers.by_domain(domains).any() for domains in topologies)
    may_start = is_first and _matching_all(terms).includes(pod, cluster)
    far = np.zeros(size_of(nodes), bool)
    for term, domains in zip(terms, topologies, strict=True):
        far |= domains.keyless[nodes] if may_start else ~_near(peers, term.topology_key, cluster, nodes)
    return far


def _too_far_without(pod: PodInfo, terms: list[PodTerm], cluster: Cluster, nodes: Nodes, leaving: Leaving) -> Mask:
    """`_too_far`, for each node once its own candidates are gone."""
    peers = _selected(cluster, *terms)
    gone, size = leaving(peers), size_of(nodes)
    keyless, alone, is_first = np.zeros(size, bool), np.zeros(size, bool), np.ones(size, bool)
    for term in terms:
        domains = cluster.nodes.domains(term.topology_key)
        counts = peers.by_domain(domains)
        keyless |= domains.keyless[nodes]
        alone |= counts.take(domains.codes[nodes]) <= gone
        is_first &= counts.sum() <= gone
    return keyless | (alone & ~(is_first & _matching_all(terms).includes(pod, cluster)))


def _lacks_peers(pod: PodInfo, cluster: Cluster) -> bool:
    """Whether it fits no node until a peer comes. A group's member may find one among the other members."""
    wanted = _required(pod, attracts=True)
    if not wanted or pod.group:
        return False
    return not _selected(cluster, *wanted) and not _matching_all(wanted).includes(pod, cluster)


class InterPodAffinity(Plugin):
    name = "InterPodAffinity"
    Args = InterPodAffinityArgs
    events = on(
        Node=Action.ADD | Action.DELETE | Action.LABELS,
        Pod=Action.ADD | Action.DELETE | Action.LABELS,
        Namespace=Action.ANY,
    )

    def __init__(self, args: InterPodAffinityArgs) -> None:
        self._hard_weight = args.hard_pod_affinity_weight
        self._only_own_wishes = args.ignore_preferred_terms_of_existing_pods

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        rejections = []
        if terms := _required(pod, attracts=True):
            rejections.append(Rejection(_TOO_FAR, _too_far(pod, terms, cluster, nodes)))
        if terms := _required(pod, attracts=False):
            near = _near_any(((_selected(cluster, term), term.topology_key) for term in terms), cluster, nodes)
            rejections.append(Rejection(_TOO_NEAR, near, curable=True))
        if theirs := _repelling(pod, cluster):
            near = _near_any(((tally, term.topology_key) for term, tally in theirs), cluster, nodes)
            rejections.append(Rejection(_REPELLED, near, curable=True))
        return first_only(rejections)

    def quotas(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, leaving: Leaving) -> Iterator[Quota | Rejection]:
        if terms := _required(pod, attracts=True):
            yield Rejection(_TOO_FAR, _too_far_without(pod, terms, cluster, nodes, leaving))
        own = [(term, _selected(cluster, term)) for term in _required(pod, attracts=False)]
        for reason, shunned in ((_TOO_NEAR, own), (_REPELLED, _repelling(pod, cluster))):
            for term, tally in shunned:
                domains = cluster.nodes.domains(term.topology_key)
                yield Quota(
                    reason, tally, -tally.by_domain(domains).take(domains.codes[nodes]), ~domains.keyless[nodes]
                )

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        wishes = [term for term in pod.shape.rules.pod_terms if term.weight is not None]
        if self._only_own_wishes and not wishes:
            return 0
        pulls: list[tuple[PodTerm, Counted]] = [(term, _selected(cluster, term)) for term in wishes]
        pulls += cluster.index(TermHolders).matching(pod)
        by_key: dict[str, Scores] = {}
        for term, tally in pulls:
            if tally and (weight := self._weight(term)):
                pull = tally.by_domain(cluster.nodes.domains(term.topology_key)) * weight
                by_key[term.topology_key] = by_key[term.topology_key] + pull if term.topology_key in by_key else pull
        if not by_key:
            return 0
        raw, *others = (pull.take(cluster.nodes.domains(key).codes[nodes]) for key, pull in by_key.items())
        for other in others:
            raw += other
        least, most = extremes(raw, feasible)
        if least == most:
            return 0
        raw -= least
        raw /= most - least
        raw *= MAX_SCORE
        return np.floor(raw, out=raw)

    def _weight(self, term: PodTerm) -> int:
        if term.weight is None:
            return self._hard_weight if term.attracts else 0
        return term.weight if term.attracts else -term.weight

    def couples(self, pod: PodInfo) -> bool:
        return any(term.weight is None for term in pod.shape.rules.pod_terms)

    def queries(self, pod: PodInfo, cluster: Cluster) -> list[PodQuery]:
        return [term.query for term in pod.shape.rules.pod_terms if term.weight is None]

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterator[PodInfo]:
        if terms := _required(pod, attracts=True):
            yield from _selected(cluster, *terms).pods
        for term in _required(pod, attracts=False):
            yield from _selected(cluster, term).pods
        for _, holders in _repelling(pod, cluster):
            yield from holders.pods

    def concerns(self, event: Event, cluster: Cluster) -> bool:
        # A node's going matters only through the pods that it takes out of their domains.
        return event.kind != "Node" or event.new is not None or bool(cluster.pods_on(event.node))

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        if event.kind != "Pod":
            return Wake.SKIP if _lacks_peers(pod, cluster) else Wake.AFTER_BACKOFF
        wanted = _required(pod, attracts=True)
        for peer in (event.old, event.new):
            # A peer's leaving helps too: once the last is gone, the pod may start afresh anywhere.
            if isinstance(peer, PodInfo) and wanted and _matching_all(wanted).includes(peer, cluster):
                return Wake.AFTER_BACKOFF
        if isinstance(event.old, PodInfo):
            for holder, other in ((pod, event.old), (event.old, pod)):
                if any(query_matches(term.query, other, cluster) for term in _required(holder, attracts=False)):
                    return Wake.AFTER_BACKOFF
        return Wake.SKIP

    def hint_key(self, pod: PodInfo) -> Hashable:
        own_peer = all(term.query.selector.matches(pod.labels) for term in _required(pod, attracts=True))
        return pod.shape.namespace, pod.shape.rules.pod_terms, own_peer, bool(pod.group)

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        return not _lacks_peers(pod, cluster)
