"""Preemption for a whole tree, planned once. Nobody is evicted unless every minimum then fits.

The tree is tried within ever wider limits, and the first that lets it fit decides. So victims stay within their
budgets if they can; then have as low a priority as they can; then break no gang if they can.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from berth.planner.gangs.board import Move
from berth.planner.gangs.clearing import Candidates, ClearingBoard, Eviction, Limits
from berth.planner.gangs.rules import place_all
from berth.planner.gangs.search import Search
from berth.planner.gangs.shortfall import resource_shortfall
from berth.planner.gangs.surplus import place_surplus
from berth.planner.plan import Placement
from berth.planner.tree import Tree
from berth.planner.victims import Priorities
from berth.plugins.node_resources_fit import room_for
from berth.plugins.profile import Profiles
from berth.state.arrays import one
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_PRIORITY_STEPS = 8


class TreePreemption(NamedTuple):
    placements: tuple[Placement, ...]
    """In an order in which the filters accept them."""
    victims: tuple[str, ...]


class _Attempt(NamedTuple):
    rooms: list[tuple[PodInfo, str]]
    evictions: list[Eviction]
    """Those that could not be reprieved."""


def preempt_for(tree: Tree, profiles: Profiles, cluster: Cluster) -> TreePreemption | None:
    """Room for the tree's minimums or, if it has them, for more members. Nothing is changed."""
    if not cluster.index(Priorities).any_below(tree.priority):
        return None
    candidates = Candidates(tree.priority, cluster)

    def attempt(limits: Limits, quick: bool = True, gone: list[Eviction] | None = None) -> _Attempt | None:
        with cluster.trial():
            return _attempt(ClearingBoard(tree, profiles, cluster, candidates, limits), quick, gone or [])

    *narrower, widest = _ever_wider(candidates)
    last_resort = attempt(widest, quick=False)
    if last_resort is None:
        return None
    found, limits = next(((each, limits) for limits in narrower if (each := attempt(limits))), (last_resort, widest))
    if broken := {each.broken for each in found.evictions if each.broken}:
        # With those gangs gone anyway, pods that were evicted before them may not have to be.
        gone = [each for each in found.evictions if each.candidate.gang in broken]
        if len(gone) < len(found.evictions):
            again = attempt(limits._replace(breaks_gangs=False), gone=gone)
            found = min(filter(None, (found, again)), key=lambda each: sum(len(one.pods) for one in each.evictions))
    victims = sorted({pod.key for eviction in found.evictions for pod in eviction.pods})
    with cluster.trial():
        for key in victims:
            cluster.remove_pod(key)
        placements = place_all(found.rooms, profiles, cluster)
    return TreePreemption(placements, tuple(victims)) if placements else None


def _ever_wider(candidates: Candidates) -> Iterator[Limits]:
    rungs = candidates.rungs
    priorities = np.unique(rungs.priority[rungs.present])
    if len(priorities) > _PRIORITY_STEPS:
        priorities = priorities[np.linspace(0, len(priorities) - 1, _PRIORITY_STEPS).astype(int)]
    if not len(priorities) or (candidates.leaving * rungs.present).any():
        yield Limits(False, -np.inf, False)
    for overdraws in (False, True) if (rungs.violates * rungs.present).any() else (False,):
        for priority in priorities.tolist():
            for breaks in (False, True) if (candidates.gang * rungs.present).any() else (False,):
                yield Limits(overdraws, priority, breaks)


def _attempt(board: ClearingBoard, quick: bool, gone: list[Eviction]) -> _Attempt | None:
    board.clear_first([pod for eviction in gone for pod in eviction.pods])
    if not board.root.lacks:
        place_surplus(board)
    elif not resource_shortfall(board):
        Search(board).meet(board.root, board.nodes, quick)
    if not board.moves:
        return None
    rooms = [(move.pod, move.placement.node) for move in board.moves]
    return _Attempt(rooms, _not_reprieved(board, gone + board.evictions))


def _not_reprieved(board: ClearingBoard, evictions: list[Eviction]) -> list[Eviction]:
    """Put back whichever victims still fit: those over a budget first, then by priority, gangs ahead of lone pods."""
    cluster = board.cluster
    moves_on: dict[str, dict[object, Move]] = {}
    for move in board.moves:
        moves_on.setdefault(move.placement.node, {})[move.batch.likeness] = move
    kept: list[Eviction] = []
    broken = set()
    for eviction in sorted(evictions, key=_importance):
        if eviction.candidate.gang not in broken:
            cluster.fork()
            for pod in eviction.pods:
                cluster.apply(pod)
            near = [move for node in {pod.node for pod in eviction.pods} for move in moves_on.get(node, {}).values()]
            if all(_has_room(move, cluster) for move in near) and not board.is_rival(eviction):
                cluster.commit()
                continue
            cluster.revert()
        kept.append(eviction)
        if eviction.broken and eviction.broken.goes_whole:
            broken.add(eviction.broken)
    return kept


def _importance(eviction: Eviction) -> tuple[bool, int, bool]:
    gang = eviction.candidate.gang
    priority = gang.priority if gang and gang.goes_whole else eviction.candidate.pod.priority
    return not (eviction.candidate.violates or (gang and gang.violations)), -priority, not eviction.broken


def _has_room(move: Move, cluster: Cluster) -> bool:
    needs = move.batch.likeness.needs
    return all(room_for(move.pod, cluster, resource, one(move.slot))[0] >= 0 for resource, _ in needs)
