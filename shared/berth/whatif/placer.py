"""Places pods and gangs in a sandbox, with the scheduler's own planner and no preemption."""

from collections.abc import Callable, Iterable

from berth.planner.gangs.deciding import plan_tree
from berth.planner.placing import best_slot, placement_on
from berth.planner.plan import Unit
from berth.planner.tree import Tree
from berth.planner.verdict import Verdict, judge
from berth.plugins.profile import Profile, Profiles
from berth.state.arrays import Slots
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.whatif.gangs import units_of
from berth.whatif.sandbox import Sandbox

Choice = Callable[[Verdict, Profile, Cluster], int]
"""Picks the slot of one of a verdict's feasible nodes."""
Reasons = dict[str, str]
"""By pod, why it has no place."""


class Placer:
    def __init__(self, sandbox: Sandbox, choose: Choice = best_slot, profiles: Profiles | None = None) -> None:
        self._sandbox, self._choose = sandbox, choose
        self._cluster, self._profiles = sandbox.cluster, profiles or sandbox.profiles
        self.tried_first: Slots | None = None
        """A few nodes that spare a look at all the others whenever one of them takes the pod."""
        self._refused: tuple[int, PodInfo, str] | None = None

    def units(self, pods: Iterable[PodInfo]) -> tuple[list[Unit], Reasons]:
        return units_of(pods, self._sandbox.forest, self._profiles)

    def place(self, unit: Unit) -> Reasons:
        """Place it if it fits. A gang's members beyond its minimum may be left over."""
        if isinstance(unit, Tree):
            return self._place_tree(unit)
        # Until something changes, a replica of the pod that was just refused gets its answer.
        if (last := self._refused) and last[0] == self._cluster.version and _are_twins(last[1], unit):
            return {unit.key: last[2]}
        profile = self._profiles.of(unit)
        verdict = judge(unit, profile, self._cluster, self.tried_first)
        if not verdict.fits and self.tried_first is not None:
            verdict = judge(unit, profile, self._cluster)
        if not verdict.fits:
            self._refused = (self._cluster.version, unit, verdict.message())
            return {unit.key: self._refused[2]}
        slot = self._choose(verdict, profile, self._cluster)
        self._sandbox.put(unit, placement_on(unit, profile, self._cluster, slot))
        return {}

    def _place_tree(self, tree: Tree) -> Reasons:
        decision = plan_tree(tree, self._profiles, self._cluster, may_preempt=False).decision
        pods = {pod.key: pod for pod in tree.pods}
        for placement in decision.placements:
            self._sandbox.put(pods[placement.pod], placement)
        return {refusal.pod: refusal.message for refusal in decision.refusals}

    def place_all(self, pods: Iterable[PodInfo], all_or_none: bool = False) -> Reasons:
        """A pod with rules about others is tried again after those behind it, as the queue would wake it.

        With `all_or_none` it stops at the first pod that is sure to fail, for a caller that then reverts.
        """
        units, reasons = self.units(pods)
        progress = True
        while units and progress:
            progress, again = False, []
            for unit in units:
                refused = self.place(unit)
                reasons |= refused
                if not refused:
                    progress = True
                    reasons.pop(unit.key, None)
                elif isinstance(unit, PodInfo) and self._profiles.of(unit).couples(unit):
                    again.append(unit)
                elif all_or_none:
                    return refused
            units = list(again)
        return reasons


def _are_twins(left: PodInfo, right: PodInfo) -> bool:
    is_plain = not (left.claims or left.nominated or right.nominated)
    return is_plain and left.scheduler_name == right.scheduler_name and left.schedules_like(right)
