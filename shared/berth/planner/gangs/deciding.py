"""Turns a tree into a decision: every minimum and then what else fits; or a preemption; or the reasons why not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from berth.planner.gangs.board import Board
from berth.planner.gangs.parts import Part
from berth.planner.gangs.preempting import preempt_for
from berth.planner.gangs.rules import keeps_rules, place_all
from berth.planner.gangs.search import Search
from berth.planner.gangs.shortfall import Shortfall, diagnose, rejection_text, resource_shortfall
from berth.planner.gangs.surplus import lines_under, nodes_for, place_surplus
from berth.planner.plan import UNSCHEDULABLE, Decision, Placement, Refusal
from berth.planner.tree import Tree
from berth.plugins.node_affinity import NodeAffinity
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.plugins.profile import Profiles
from berth.state.arrays import Nodes
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_NEVER = "not eligible due to preemptionPolicy=Never."
_AWAITS_VICTIMS = "not eligible due to terminating pods on the nominated nodes."
_NO_USE = "evicting pods of lower priority would not make room."


@dataclass
class TreePlan:
    decision: Decision
    shortfalls: tuple[Shortfall, ...] = ()
    """The groups that were left without their minimum."""


def plan_tree(
    tree: Tree,
    profiles: Profiles,
    cluster: Cluster,
    nodes: Nodes | None = None,
    may_preempt: bool = True,
    victims_leave_at_once: bool = False,
) -> TreePlan:
    """The cluster is left as it was found."""
    with cluster.trial():
        for pod in tree.pods:
            if pod.key in cluster.nominees.pods:
                cluster.remove_pod(pod.key)  # the room that is kept for one member is the whole tree's
        plan = _in_free_room(tree, profiles, cluster, cluster.nodes.all if nodes is None else nodes)
        decision = plan.decision
        if awaited := _awaited_room(tree, decision, profiles, cluster):
            plan.decision = _nominating(decision, awaited, _AWAITS_VICTIMS)
        elif may_preempt and not decision.placements and profiles.of(tree.pods[0]).preempts:
            plan.decision = _by_preemption(tree, decision, profiles, cluster, victims_leave_at_once)
        return plan


def _in_free_room(tree: Tree, profiles: Profiles, cluster: Cluster, nodes: Nodes) -> TreePlan:
    kept = _take_kept_room(tree, profiles, cluster)
    if kept:
        taken = {placement.pod for placement in kept}
        tree = tree.model_copy(update={"pods": tuple(pod for pod in tree.pods if pod.key not in taken)})
        if not tree.pods:
            return TreePlan(Decision(tree.key, kept))
    board = Board(tree, profiles, cluster, nodes)
    plugins: tuple[str, ...] = ()  # room on any node adds to `minResources`, so every event may help
    shortfall = resource_shortfall(board)
    if shortfall is None:
        if Search(board).meet(board.root, nodes):
            place_surplus(board)
            placements = kept + tuple(move.placement for move in board.moves)
            shortfalls, refusals = _leftovers(board)
            return TreePlan(Decision(tree.key, placements, refusals), shortfalls)
        shortfall = diagnose(board, board.root, nodes)
        plugins = _waking(board)
    refusals = tuple(Refusal(pod.key, shortfall.message, plugins, shortfall.reason) for pod in tree.pods)
    return TreePlan(Decision(tree.key, refusals=refusals), (shortfall,))


def _awaited_room(tree: Tree, decision: Decision, profiles: Profiles, cluster: Cluster) -> tuple[Placement, ...]:
    """The nominations of the members that were refused, if all of those hold once the victims have left."""
    refused = {refusal.pod for refusal in decision.refusals}
    rooms = [(pod, pod.nominated) for pod in tree.pods if pod.nominated and pod.key in refused]
    leaving = [pod.key for node in {node for _, node in rooms} for pod in cluster.pods_on(node) if pod.terminating]
    if not leaving or not keeps_rules(tree.root, rooms, cluster):
        return ()
    with cluster.trial():
        for key in leaving:
            cluster.remove_pod(key)
        return place_all(rooms, profiles, cluster)


def _by_preemption(tree: Tree, refused: Decision, profiles: Profiles, cluster: Cluster, at_once: bool) -> Decision:
    if not any(refusal.reason == UNSCHEDULABLE for refusal in refused.refusals):
        return refused
    found = preempt_for(tree, profiles, cluster) if tree.may_preempt else None
    if found is None:
        return _nominating(refused, (), _NO_USE if tree.may_preempt else _NEVER)
    # With no victims, it only needed the right to evict to have its `minResources`.
    if at_once or not found.victims:
        return Decision(tree.key, found.placements, (), found.victims)
    return replace(_nominating(refused, found.placements, ""), victims=found.victims)


def _nominating(decision: Decision, rooms: tuple[Placement, ...], why: str) -> Decision:
    """The nominees come first, in the order of `rooms`, in which the owner may check them again."""
    refusals = {refusal.pod: refusal._replace(preemption=why) for refusal in decision.refusals}
    nominees = [refusals.pop(room.pod)._replace(nominated=room.node) for room in rooms]
    return replace(decision, refusals=(*nominees, *refusals.values()))


def _take_kept_room(tree: Tree, profiles: Profiles, cluster: Cluster) -> tuple[Placement, ...]:
    """Place the nominated members on their nodes, if all of them fit there and that keeps the tree's rules."""
    rooms = [(pod, pod.nominated) for pod in tree.pods if pod.nominated]
    if not rooms or not keeps_rules(tree.root, rooms, cluster):
        return ()
    cluster.fork()
    placements = place_all(rooms, profiles, cluster)
    if placements:
        cluster.commit()
    else:
        cluster.revert()
    return placements


def _waking(board: Board) -> tuple[str, ...]:
    """The plugins whose events may help. Members also stand in each other's way, which more room always eases."""
    plugins = board.rejected_by | {NodeResourcesFit.name}
    for likeness in board.likenesses:
        plugins.update(plugin.name for plugin in likeness.profile.filters if plugin.couples(likeness.sample))
    if any(part.branch.group.topology_key for part in board.root.walk()):
        plugins.add(NodeAffinity.name)  # it hears of changes to nodes' labels
    return tuple(sorted(plugins))


def _leftovers(board: Board) -> tuple[tuple[Shortfall, ...], tuple[Refusal, ...]]:
    """Why each member that was not placed is left, in a tree that has its minimum."""
    if len(board.moves) == len(board.tree.pods):
        return (), ()
    shortfalls, refusals = [], []
    for line in lines_under((board.root,)):
        unmet = [child for child in line[-1].children if not child.is_met and any(_pending_under(child))]
        batches = [batch for batch in line[-1].batches if batch.left]
        nodes = nodes_for(line, board) if unmet or batches else board.nodes
        for child in unmet:
            shortfalls.append(shortfall := diagnose(board, child, nodes))
            refusals += [Refusal(pod.key, shortfall.message, (), shortfall.reason) for pod in _pending_under(child)]
        for batch in batches:
            verdict = board.judge(batch, nodes)
            board.rejected_by.update(verdict.refusal().plugins)
            message = rejection_text(verdict, nodes)
            refusals += [Refusal(pod.key, message, (), verdict.reason) for pod in batch.pods[batch.placed :]]
    plugins = _waking(board)
    return tuple(shortfalls), tuple(refusal._replace(plugins=plugins) for refusal in refusals)


def _pending_under(part: Part) -> Iterator[PodInfo]:
    return (pod for each in part.walk() for batch in each.batches for pod in batch.pods)
