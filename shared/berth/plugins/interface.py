"""What a plugin is. The built-in rules and users' own have this one interface.

A plugin judges many nodes in one call. `nodes` indexes the cluster's columns, and every array that a plugin
returns has one entry for each node in `nodes`. A plugin keeps no state about the cluster: it reads columns and
counts, which the cluster keeps current.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from berth.api.meta import Model
from berth.plugins.events import WILDCARD, Action, Event, Wake
from berth.state.arrays import Mask, Nodes, Scores, one
from berth.state.cluster import Cluster
from berth.state.counts import query_matches
from berth.state.pod_info import PodInfo, VolumeChoice
from berth.state.requests import Amounts
from berth.state.shape import PodQuery
from berth.state.tally import Counted

MAX_SCORE = 100


class Rejection(NamedTuple):
    reason: str
    nodes: Mask
    """True where the pod cannot go."""
    curable: bool | Mask = False
    """Where evicting pods from the node might help."""


class Quota(NamedTuple):
    """A rule read as a resource: a node passes while there are not too many of some pods around it."""

    reason: str
    pods: Counted
    room: Scores
    """How many more each node could bear. Below zero where the rule rejects it."""
    counts: Mask | bool = True
    """Where a node's own pods are among those that take up its room."""


Leaving = Callable[[Counted], Scores]
"""How many of some pods would leave each node, were all its candidates evicted."""


def first_only(rejections: Iterable[Rejection]) -> Iterator[Rejection]:
    """For a rule that reports only the first of its checks that a node fails."""
    seen: Mask | None = None
    for rejection in rejections:
        yield rejection if seen is None else rejection._replace(nodes=rejection.nodes & ~seen)
        seen = rejection.nodes if seen is None else seen | rejection.nodes


def extremes(raw: Scores, feasible: Mask) -> tuple[float, float]:
    """The least and the most of the feasible nodes' raw scores. There must be a feasible node."""
    lowest, highest = raw.argmin(), raw.argmax()
    # Picking the feasible ones out costs several times as much as these passes, and is seldom needed.
    if any(not feasible[at] and not np.count_nonzero((raw == raw[at]) & feasible) for at in (lowest, highest)):
        raw = raw[feasible]
        lowest, highest = raw.argmin(), raw.argmax()
    return raw.item(lowest), raw.item(highest)


def share_of_best(raw: Scores, feasible: Mask) -> Scores | float:
    """Scale raw scores of zero or more so that the best feasible node gets 100."""
    best = (raw * feasible).max()
    return np.floor(raw * MAX_SCORE / best) if best else 0


class Veto(Exception):
    """The pod fits nowhere, for a cause that has nothing to do with any one node."""


class NoArgs(Model):
    pass


class Plugin:
    """Override the hooks that the rule needs. A profile calls only those that are overridden."""

    name: ClassVar[str]
    Args: ClassVar[type[Model]] = NoArgs
    """Its `pluginConfig` arguments. An instance is passed to the constructor."""
    annotations: ClassVar[frozenset[str]] = frozenset()
    """The annotations that it reads. The informer drops all others."""
    events: ClassVar[Mapping[str, Action]] = {WILDCARD: Action.ANY}
    """By kind, the changes that can undo its rejection."""
    node_local: ClassVar[bool] = False
    """Whether its verdict on a node depends on nothing but that node and the pods on it."""
    scores_by_load: ClassVar[bool] = False
    """Whether its score depends on nothing but the pod's requests, the node's resources and the requests on it."""

    def __init_subclass__(cls) -> None:
        if "score" in vars(cls):  # The promise was made for the score that this one replaces.
            cls.scores_by_load = vars(cls).get("scores_by_load", False)

    def __init__(self, args: Model) -> None:
        pass

    def gate(self, pod: PodInfo) -> str | None:
        """PreEnqueue: why the pod may not be queued yet. It waits until it is edited."""
        return None

    def unsupported(self, pod: PodInfo, cluster: Cluster) -> str | None:
        """A rule of the pod that Berth cannot judge, named. The pod stays pending, and is not `Unschedulable`."""
        return None

    def prefilter(self, pod: PodInfo, cluster: Cluster) -> Collection[str] | None:
        """The names of the only nodes worth judging, or None for all. May raise `Veto`."""
        return None

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        """Where the pod cannot go, and why. A node in several rejections gets all their reasons."""
        return ()

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        """Whole numbers from 0 to 100, or one number for all nodes. Any finite value will do where not `feasible`."""
        return 0

    def reserve(self, pod: PodInfo, cluster: Cluster, slot: int) -> tuple[VolumeChoice, ...]:
        """The volumes that the pod takes if it goes to this node."""
        return ()

    def needs(self, pod: PodInfo) -> Amounts:
        """What must be free on a node for the filter to pass. The queue sieves many parked pods with it at once."""
        return ()

    def couples(self, pod: PodInfo) -> bool:
        """Whether this pod brings a hard rule by which the filter ties it to other pods.

        Two pods of which neither couples must affect each other through their requests alone.
        """
        return not self.node_local

    def heeds(self, pod: PodInfo, other: PodInfo, cluster: Cluster) -> bool:
        """Whether `other`, put on a node, could change the filter's verdict there by more than its requests."""
        if type(self).queries is Plugin.queries:
            return self.couples(pod) or self.couples(other)
        pairs = ((pod, other), (other, pod))
        return any(query_matches(query, seen, cluster) for by, seen in pairs for query in self.queries(by, cluster))

    def queries(self, pod: PodInfo, cluster: Cluster) -> Iterable[PodQuery]:
        """The sets of pods that the filter counts for this pod. Pods so linked are planned in one batch.

        A plugin that has this hook is asked for a `hint` about another pod only where either's queries select the
        other. The queue then tells labels apart by itself, so `hint_key` need not hold them for that.
        """
        return ()

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterable[PodInfo]:
        """The placed pods whose eviction could change the filter's verdict on their node."""
        return cluster.pods.values() if self.couples(pod) else ()

    def quotas(
        self, pod: PodInfo, cluster: Cluster, nodes: Nodes, leaving: Leaving
    ) -> Iterable[Quota | Rejection] | None:
        """The filter's checks, in order, in a form that lets preemption judge all nodes at once.

        A rejection is of the nodes that fail even with all their own candidates gone. With None, each node that
        has one of the `rivals` gets a dry run.
        """
        return None

    def concerns(self, event: Event, cluster: Cluster) -> bool | str:
        """Asked once, before any `hint`: whether the event may help any pod; or only those with the claim so named."""
        return True

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        """Whether one of `events` may have undone the rejection. `cluster` is as of the event, or later."""
        if self.node_local and event.node and not self.accepts(pod, cluster, event.node):
            return Wake.SKIP
        return Wake.AFTER_BACKOFF

    def hint_key(self, pod: PodInfo) -> Hashable:
        """Pods with equal keys get equal answers from `hint` and `accepts`, so the queue asks for one of them."""
        metadata = frozenset(pod.labels.items()), frozenset(pod.annotations.items()), pod.controller
        return pod.shape, metadata, pod.claims, pod.pinned, pod.priority, pod.may_preempt

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        """Whether the filter passes on one node, or might after a preemption there. If unsure, say yes.

        The queue asks a plugin that is not `node_local` only if it has a hook of its own here.
        """
        slot = cluster.nodes.slots.get(node)
        if slot is None:
            return False
        rejections = [each for each in self.filter(pod, cluster, one(slot)) if each.nodes[0]]
        if not rejections:
            return True
        curable = all(each.curable if isinstance(each.curable, bool) else each.curable[0] for each in rejections)
        return curable and pod.may_preempt and any(each.priority < pod.priority for each in cluster.pods_on(node))
