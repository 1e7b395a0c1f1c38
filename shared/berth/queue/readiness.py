"""Whether a tree of the forest can be tried, and what of it goes to the queue."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from berth.api.groups import MAX_DEPTH, Group, title_of
from berth.planner.plan import GATED, SCHEDULER_ERROR, UNSUPPORTED, WAITING
from berth.planner.tree import Branch, Tree
from berth.plugins.profile import Profiles
from berth.queue.forest import Forest, Traits
from berth.state.pod_info import PodInfo
from berth.words import counted

MAX_MEMBERS = 10_000
"""The most that are planned and bound as one. The journal of unsettled binds holds about three times as many."""


class Hold(NamedTuple):
    """Why pods are not tried."""

    group: str
    reason: str
    message: str


def hold_of(forest: Forest, top: str) -> tuple[Branch | None, Hold | None]:
    """The tree, if it can be built, and what holds all of it whichever members it has."""
    if hold := _structural_hold(forest, top):
        return None, hold
    root = forest.branch(top)
    return root, _rule_hold(forest, root)


def sort_out(
    forest: Forest,
    root: Branch | None,
    hold: Hold | None,
    pods: list[PodInfo],
    profiles: Profiles,
    resumes: bool = False,
) -> tuple[Tree | None, list[tuple[PodInfo, Hold]]]:
    """A tree's pending pods, as the unit that can be tried and those that are held."""
    held = {pod: Hold(pod.group, GATED, why) for pod in pods if (why := _gate(pod, profiles))}
    tree = None
    if root and not hold and pods:
        members = existing(forest, root)
        for pod in held:
            members[pod.group][pod.role] -= 1
        holds = {each.group.key: why for branch, why in _incomplete(root, members) for each in branch.walk()}
        held |= {pod: holds[pod.group] for pod in pods if pod.group in holds and pod not in held}
        if ready := [pod for pod in pods if pod not in held]:
            tree, hold = _tree_for(forest, root, ready, resumes)
    if hold:
        tried = set(tree.pods if tree else ())
        held |= {pod: hold for pod in pods if pod not in held and pod not in tried}
    return tree, list(held.items())


def _gate(pod: PodInfo, profiles: Profiles) -> str:
    return next(filter(None, (plugin.gate(pod) for plugin in profiles.of(pod).gates)), "")


def _structural_hold(forest: Forest, top: str) -> Hold | None:
    """A tree that has one of these cannot be built."""
    group = forest.groups.get(top)
    if group is None:
        return Hold(top, WAITING, f"waiting for {title_of(top)}, which does not exist")
    if group.parent:
        return Hold(top, SCHEDULER_ERROR, f"{group.title} is its own ancestor: the parents form a cycle")
    for depth, _ in enumerate(forest.levels(top), 1):
        if depth > MAX_DEPTH:
            return Hold(top, SCHEDULER_ERROR, f"the tree of {group.title} is deeper than {MAX_DEPTH} levels")
    return None


def _rule_hold(forest: Forest, root: Branch) -> Hold | None:
    """A group that is invalid or has a rule that Berth lacks, or members that disagree."""
    groups = [branch.group for branch in root.walk()]
    for group in groups:
        if group.invalid:
            return Hold(group.key, SCHEDULER_ERROR, f"{group.title} is invalid: {group.invalid}")
        if group.unsupported:
            return Hold(group.key, UNSUPPORTED, f"{group.title} has a rule that Berth lacks: {group.unsupported}")
    why = _disagreement(root.group, traits_in(forest, root))
    if len(workloads := {group.workload for group in groups} - {""}) > 1:
        why = f"groups of several Workloads ({_listed(workloads)})"
    return Hold(root.group.key, SCHEDULER_ERROR, f"{root.group.title} has {why}") if why else None


def traits_in(forest: Forest, root: Branch) -> set[Traits]:
    return {traits for branch in root.walk() for traits in forest.members(branch.group.key).traits}


def _disagreement(root: Group, traits: set[Traits]) -> str:
    if len(names := {each.scheduler_name for each in traits}) > 1:
        return f"members with different scheduler names ({_listed(names)})"
    if not root.uniform:
        return ""
    priorities = {each.priority for each in traits}
    if root.priority is not None and priorities - {root.priority}:
        return f"priority {root.priority}, and members with another ({_listed(priorities - {root.priority})})"
    if len(priorities) > 1:
        return f"members with different priorities ({_listed(priorities)})"
    return "members with different preemption policies" if len({each.may_preempt for each in traits}) > 1 else ""


def _listed(values: Iterable[object]) -> str:
    return ", ".join(sorted(map(str, values))[:4])


def existing(forest: Forest, root: Branch) -> dict[str, Counter[str]]:
    """The members that are bound or could be, as `Branch.is_met` takes them."""
    members = {branch.group.key: forest.members(branch.group.key) for branch in root.walk()}
    return {key: each.bound_roles + each.unbound_roles for key, each in members.items() if each}


def bound(forest: Forest, root: Branch) -> dict[str, Counter[str]]:
    return {branch.group.key: forest.members(branch.group.key).bound_roles for branch in root.walk()}


def _incomplete(branch: Branch, members: Mapping[str, Counter[str]]) -> Iterator[tuple[Branch, Hold]]:
    """The highest groups for which too few members exist. The message has no running count, so it seldom changes."""
    if branch.is_met(members):
        for child in branch.children:
            yield from _incomplete(child, members)
        return
    lacking = branch
    while lacking.group.composite and len(lacking.children) >= lacking.group.minimum:
        lacking = next(child for child in lacking.children if not child.is_met(members))
    group = lacking.group
    wanted = counted(group.minimum, "child group" if group.composite else "member", commas=False)
    if roles := ", ".join(f"{count} of role {role}" for role, count in group.role_minimums.items()):
        wanted += f" ({roles})"
    yield branch, Hold(group.key, WAITING, f"waiting for {group.title} to have {wanted}")


def _tree_for(forest: Forest, root: Branch, pods: list[PodInfo], resumes: bool) -> tuple[Tree | None, Hold | None]:
    """The unit for these pending members. Past the limit on its size, surplus members are left for later."""
    group, traits = root.group, traits_in(forest, root)
    pods = sorted(pods, key=lambda pod: (pod.created, pod.key))
    rest = None
    if len(pods) > MAX_MEMBERS:
        needed = _needed(root, pods, bound(forest, root))
        if len(needed) > MAX_MEMBERS:
            message = f"{group.title} needs {len(needed)} pods at once, and Berth places at most {MAX_MEMBERS}"
            return None, Hold(group.key, UNSUPPORTED, message)
        pods = sorted(pods, key=lambda pod: pod.key not in needed)[:MAX_MEMBERS]
        rest = Hold(group.key, WAITING, f"waiting its turn: {group.title} has more than {MAX_MEMBERS} pending pods")
    tree = Tree.model_construct(
        key=group.key,
        priority=min(each.priority for each in traits),
        created=group.created or pods[0].created,
        pods=tuple(pods),
        root=root,
        may_preempt=group.may_preempt and all(each.may_preempt for each in traits),
        resumes=resumes,
    )
    return tree, rest


def _needed(root: Branch, pods: list[PodInfo], running: Mapping[str, Counter[str]]) -> set[str]:
    """The keys of a small set of members that meets the minimums."""
    by_group: dict[str, list[PodInfo]] = {}
    for pod in pods:
        by_group.setdefault(pod.group, []).append(pod)

    def needed_by(branch: Branch) -> list[str]:
        key, lacks = branch.group.key, branch.lacks(running)
        if branch.group.composite:
            options = sorted(filter(None, map(needed_by, branch.children)), key=len)
            return [each for option in options[:lacks] for each in option]
        roles = Counter(branch.roles_lacking(running[key]))
        for_roles: list[str] = []
        others: list[str] = []
        for pod in by_group.get(key, ()):
            roles[pod.role] -= 1
            (for_roles if roles[pod.role] >= 0 else others).append(pod.key)
        return (for_roles + others)[:lacks]

    return set(needed_by(root))
