"""Judges a whole tree of pod groups alone, against the cluster as given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from berth.planner.gangs.deciding import plan_tree
from berth.planner.plan import Decision
from berth.planner.tree import Branch
from berth.plugins.profile import Profiles
from berth.queue.forest import Forest
from berth.queue.outline import Outline, outline_of
from berth.queue.readiness import existing, hold_of, sort_out
from berth.state.cluster import Cluster


@dataclass(eq=False)
class TreeExplanation:
    outline: Outline
    decision: Decision
    held: dict[str, str]
    """Why pods are not tried at all, by their keys."""

    @cached_property
    def placements(self) -> dict[str, str]:
        return {each.pod: each.node for each in self.decision.placements}

    @cached_property
    def messages(self) -> dict[str, str]:
        return self.held | {each.pod: each.text for each in self.decision.refusals}

    @cached_property
    def nominations(self) -> dict[str, str]:
        """Where members would go once the victims have left."""
        return {each.pod: each.nominated for each in self.decision.refusals if each.nominated}

    def as_json(self) -> dict[str, Any]:
        victims = sorted(self.decision.victims)
        preemption = {"nodes": self.nominations, "victims": victims} if victims else None
        return self.outline.as_json() | {"placements": self.placements, "preemption": preemption}


def explain_tree(top: str, forest: Forest, profiles: Profiles, cluster: Cluster) -> TreeExplanation:
    root, hold = hold_of(forest, top)
    pods = [pod for key in forest.keys_under(top) for pod in forest.members(key).unbound.values()]
    tree, held = sort_out(forest, root, hold, pods, profiles)
    plan = plan_tree(tree, profiles, cluster) if tree else None
    decision = plan.decision if plan else Decision(top)

    def labels_of(name: str) -> dict[str, str]:
        node = cluster.nodes.get(name)
        return node.metadata.labels if node else {}

    outline = outline_of(forest, top, {each.pod: each.node for each in decision.placements}, labels_of)
    groups = {each.group.key: each for each in outline.walk()}
    for refusal in decision.refusals if plan and not plan.shortfalls else ():
        if member := forest.pod(refusal.pod):
            groups[member.group].why = f"No room for more: {refusal.message}"
    for _, why in held:
        groups.get(why.group, outline).why = why.message
    if root and not hold:
        _mark_incomplete(root, forest, groups)
    for shortfall in plan.shortfalls if plan else ():
        groups[shortfall.group].short_by, groups[shortfall.group].why = shortfall.short_by, shortfall.message
    return TreeExplanation(outline, decision, {pod.key: why.message for pod, why in held})


def _mark_incomplete(root: Branch, forest: Forest, groups: dict[str, Outline]) -> None:
    members = existing(forest, root)
    for branch in root.walk():
        if groups[branch.group.key].why:
            groups[branch.group.key].short_by = branch.lacks(members) or None
