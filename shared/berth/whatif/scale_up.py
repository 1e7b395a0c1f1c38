"""For each node template, how many new nodes the pending pods and gangs need.

As in the cluster autoscaler, the largest pods go first, each to the first node that takes it, and a node is added
when none does. A gang gets the fewest further nodes with which it is placed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from berth.api.quantity import CPU, MEMORY, amounts
from berth.planner.plan import Unit, pods_of
from berth.planner.tree import Tree
from berth.planner.verdict import Verdict, judge
from berth.plugins.profile import Profile
from berth.state.arrays import one, slot_at
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted
from berth.whatif.node_templates import NodeTemplate
from berth.whatif.placer import Placer, Reasons
from berth.whatif.sandbox import Sandbox

MOST_NODES = 1000


@dataclass
class Option:
    """What nodes of one template alone would do."""

    template: NodeTemplate
    nodes: list[str] = field(default_factory=list)
    placements: dict[str, str] = field(default_factory=dict)
    unplaced: Reasons = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {"nodes": len(self.nodes), "placements": self.placements, "unplaced": self.unplaced}


@dataclass
class ScaleUp:
    options: list[Option]
    """The one that places the most pods first; of equals, the one that adds the least CPU."""
    fit_already: dict[str, str]
    """The pending pods that need no new node, and where they go."""
    unhelped: Reasons
    """The pods that no template helps, and why they are pending now."""

    def as_json(self) -> dict[str, Any]:
        templates = {option.template.name: option.as_json() for option in self.options}
        return {"templates": templates, "unhelped": self.unhelped, "fitAlready": self.fit_already}


def scale_up(sandbox: Sandbox, templates: Sequence[NodeTemplate], most: int = MOST_NODES) -> ScaleUp:
    """The sandbox must be `settled`. It is left as it was."""
    options = []
    for template in templates:
        with sandbox.cluster.trial():
            options.append(grow(sandbox, template, most))
    options.sort(key=lambda each: (len(each.unplaced), len(each.nodes) * _offered(each.template).get(CPU, 0)))
    pending = sandbox.simulation.pending
    unhelped = {key: why for key, why in pending.items() if all(key in each.unplaced for each in options)}
    return ScaleUp(options, sandbox.simulation.placements, unhelped)


def grow(sandbox: Sandbox, template: NodeTemplate, most: int = MOST_NODES) -> Option:
    """Add the nodes to the sandbox, and place its waiting pods."""
    return _Growth(sandbox, template, most).run()


def _offered(template: NodeTemplate) -> dict[str, int]:
    return amounts(template.node.allocatable)


def _first_fit(verdict: Verdict, profile: Profile, cluster: Cluster) -> int:
    """New nodes have the last slots, so this fills the cluster's own, and then the new ones in turn."""
    return slot_at(verdict.nodes, int(verdict.feasible.argmax()))


class _Growth:
    def __init__(self, sandbox: Sandbox, template: NodeTemplate, most: int) -> None:
        self._sandbox, self._cluster, self._template, self._most = sandbox, sandbox.cluster, template, most
        self._placer = Placer(sandbox, _first_fit)
        self._first_new = len(sandbox.cluster.nodes)
        self._offered = _offered(template)

    @property
    def _added(self) -> int:
        return len(self._cluster.nodes) - self._first_new

    def _add(self, number: int) -> None:
        for _ in range(number):
            for record in self._template.records(self._added + 1):
                self._cluster.apply(record)

    def _is_unused(self, name: str) -> bool:
        return len(self._cluster.pods_on(name)) == len(self._template.daemons)

    def _order(self, unit: Unit) -> tuple[int, float, str]:
        """By priority, so that a limit on nodes falls on the least urgent; then by the share of a node."""
        asked = [dict(pod.shape.requests.real) for pod in pods_of(unit)]
        size = sum(each.get(name, 0) / max(self._offered.get(name, 0), 1) for each in asked for name in (CPU, MEMORY))
        return -unit.priority, -size, unit.key

    def run(self) -> Option:
        cluster, waiting = self._cluster, [replace(pod, nominated="") for pod in self._sandbox.waiting]
        units, unplaced = self._placer.units(waiting)
        units.sort(key=self._order)
        progress = True
        while units and progress:
            progress, again = False, []
            for unit in units:
                refused = self._place_gang(unit) if isinstance(unit, Tree) else self._place_pod(unit)
                unplaced |= refused
                progress |= not refused
                # Pods behind it may be the peers that it waits for.
                if refused and isinstance(unit, PodInfo) and self._sandbox.profiles.of(unit).couples(unit):
                    again.append(unit)
            units = list(again)
        for name in reversed(cluster.nodes.names[self._first_new :]):
            if self._is_unused(name):
                for pod in list(cluster.pods_on(name)):
                    cluster.remove_pod(pod.key)
                cluster.apply(Deleted(of_kind="Node", key=name))
        placements = {key: cluster.pods[key].node for key in sorted(pod.key for pod in waiting) if key in cluster.pods}
        unplaced = {key: why for key, why in sorted(unplaced.items()) if key not in placements}
        return Option(self._template, cluster.nodes.names[self._first_new :], placements, unplaced)

    def _place_pod(self, pod: PodInfo) -> Reasons:
        if not self._placer.place(pod):
            return {}
        # A node that a pod refused is left for the next, since adding one empties the caches derived from nodes.
        if not (self._added and self._is_unused(self._cluster.nodes.names[-1])):
            if self._added >= self._most:
                return {pod.key: f"it fits on none of the {self._most:,} new nodes allowed"}
            self._add(1)
            if not self._placer.place(pod):
                return {}
        verdict = judge(pod, self._sandbox.profiles.of(pod), self._cluster, one(len(self._cluster.nodes) - 1))
        reasons = [rejection.reason for _, rejection in verdict.first_failures()]
        return {pod.key: verdict.veto or f"a new node refuses it: {', '.join(reasons) or verdict.unseen_reason}"}

    def _place_gang(self, tree: Tree) -> Reasons:
        def left_over(nodes: int) -> Reasons:
            with self._cluster.trial():
                self._add(nodes)
                return self._placer.place(tree)

        low, high = 0, min(len(tree.pods), self._most - self._added)
        best = left_over(high)
        if len(best) == len(tree.pods):
            return best
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if len(left_over(middle)) <= len(best) else (middle + 1, high)
        self._add(high)
        return self._placer.place(tree)
