"""Which pods stay with their node, and what stops the others from being evicted. These are the autoscaler's rules."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from berth.api.node import Node
from berth.api.surroundings import PodDisruptionBudget
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.selecting import Budgets
from berth.whatif.blocker_kinds import Blocker

MIRROR = "kubernetes.io/config.mirror"
DAEMON_SET_POD = "cluster-autoscaler.kubernetes.io/daemonset-pod"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"

ANNOTATIONS = frozenset({MIRROR, DAEMON_SET_POD, SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED, DO_NOT_DISRUPT})
"""Records must keep these for a drain or a scale-down."""


def belongs_to_node(pod: PodInfo) -> str | None:
    """For a pod that each such node runs a copy of, what kind it is."""
    owner = pod.controller and pod.controller.kind
    if owner == "Node" or MIRROR in pod.annotations:
        return "mirror pod"
    return "DaemonSet pod" if owner == "DaemonSet" or pod.annotations.get(DAEMON_SET_POD) == "true" else None


def needs_no_place(pod: PodInfo) -> str | None:
    return belongs_to_node(pod) or ("terminating" if pod.terminating else None)


def _undisruptable(annotations: Mapping[str, str]) -> bool:
    return annotations.get(DO_NOT_DISRUPT, "false") != "false"


class Evictions:
    """Judges pods in turn, and keeps count of the disruption budgets that they spend.

    With `gradual`, each eviction is taken to wait for the replacement of the one before, which refills the budget.
    """

    def __init__(self, cluster: Cluster, ignored: Collection[Blocker] = (), gradual: bool = False) -> None:
        self._cluster, self._ignored, self._gradual = cluster, frozenset(ignored), gradual
        self._budgets = cluster.index(Budgets)
        self._spent: Counter[str] = Counter()

    def keeps(self, node: Node) -> str | None:
        """Why no autoscaler would remove the node."""
        annotations = node.metadata.annotations
        if Blocker.ANNOTATION in self._ignored:
            return None
        if annotations.get(SCALE_DOWN_DISABLED) == "true":
            return f"it is annotated {SCALE_DOWN_DISABLED}"
        return f"it is annotated {DO_NOT_DISRUPT}" if _undisruptable(annotations) else None

    def blocker(self, pod: PodInfo) -> str | None:
        for kind, why in self._blockers(pod):
            if kind not in self._ignored:
                return why
        return None

    def spend(self, pods: Iterable[PodInfo], units: int = 1) -> None:
        """Count the pods as evicted. -1 takes that back."""
        for pod in () if self._gradual else pods:
            for key in self._budgets.selecting(pod):
                self._spent[key] += units

    def spend_all(self, pods: Iterable[PodInfo]) -> str | None:
        """Of pods that may each be evicted alone, count all as evicted, or else none and say which is too many."""
        covered = [] if self._gradual else list(filter(self._budgets.selecting, pods))
        for done, pod in enumerate(covered):
            if why := self.blocker(pod):
                self.spend(covered[:done], -1)
                return f"pod {pod.key}: {why}"
            self.spend([pod])
        return None

    def _blockers(self, pod: PodInfo) -> Iterator[tuple[Blocker, str]]:
        annotations = pod.annotations
        if _undisruptable(annotations) and not pod.terminating:
            yield Blocker.ANNOTATION, f"it is annotated {DO_NOT_DISRUPT}"
        if needs_no_place(pod):
            return
        if (node := self._cluster.nodes.get(pod.node)) and _undisruptable(node.metadata.annotations):
            yield Blocker.ANNOTATION, f"its node is annotated {DO_NOT_DISRUPT}"
        if annotations.get(SAFE_TO_EVICT) == "true":
            return
        if pod.controller is None:
            yield Blocker.NO_CONTROLLER, "it has no controller to replace it"
        budgets = self._budgets.selecting(pod)
        if pod.namespace == "kube-system" and not budgets:
            yield Blocker.KUBE_SYSTEM, "it is in kube-system and has no disruption budget"
        if annotations.get(SAFE_TO_EVICT) == "false":
            yield Blocker.ANNOTATION, f"it is annotated {SAFE_TO_EVICT}: false"
        if pod.local_volumes:
            safe = annotations.get(SAFE_VOLUMES, "").split(",")
            if lost := [name for name in pod.local_volumes if name not in safe]:
                yield Blocker.LOCAL_STORAGE, f"it has local storage: {', '.join(lost)}"
        for key in budgets:
            allowed = self._cluster.objects(PodDisruptionBudget)[key].status.disruptions_allowed
            if allowed < 1:
                yield Blocker.BUDGET, f"disruption budget {key} allows no disruption"
            elif self._spent[key] >= allowed:
                yield Blocker.BUDGET, f"disruption budget {key} allows only {allowed} at once, and that is used up"
        if len(budgets) > 1:
            yield Blocker.BUDGET, f"the Eviction API refuses a pod with several budgets: {', '.join(sorted(budgets))}"
