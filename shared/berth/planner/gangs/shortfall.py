"""Why a tree does not fit: the group that falls short, by how much, and what keeps its next member out."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from berth.api.groups import Group, title_of
from berth.api.quantity import format_amount
from berth.planner.gangs.board import Board
from berth.planner.gangs.domains import Survey
from berth.planner.gangs.parts import Batch, Part
from berth.planner.gangs.search import Search
from berth.planner.plan import UNSCHEDULABLE, WAITING
from berth.planner.verdict import Verdict, unavailable
from berth.state.arrays import Nodes, size_of
from berth.words import counted

OUTSIDE = "node(s) were outside the group's topology domain"


class Shortfall(NamedTuple):
    group: str
    """Its key."""
    short_by: int
    """Members, or for a composite child groups."""
    why: str
    reason: str = UNSCHEDULABLE

    @property
    def message(self) -> str:
        return f"{title_of(self.group)} {self.why}"


def rejection_text(verdict: Verdict, nodes: Nodes) -> str:
    """The filters' summary for a member that was held to these nodes."""
    outside = verdict.cluster_size - size_of(nodes)
    if verdict.veto is not None or verdict.narrowed_by or not outside:
        return verdict.message()
    return unavailable(verdict.cluster_size, verdict.reasons() + Counter({OUTSIDE: outside}))


def resource_shortfall(board: Board) -> Shortfall | None:
    """A group starts only if the cluster as a whole has its `minResources` to spare."""
    group, cluster = board.root.branch.group, board.cluster
    if not group.min_resources or not board.root.lacks:
        return None
    owed = board.running.owed(board.tree.priority)
    open_nodes = cluster.nodes.where(cluster.nodes.column("cordoned", lambda node: node.spec.unschedulable), _is_open)
    for resource, amount in board.running.yet_to_take(group).items():
        room = board.room(board.tree.pods[0], resource, cluster.nodes.all)
        free = max(int(np.maximum(room, 0)[open_nodes].sum(dtype=object)) - owed[resource], 0)
        if free < amount:
            promised = ", after what other groups have been promised" if owed[resource] else ""
            wanted, spare = format_amount(resource, amount), format_amount(resource, free)
            why = f"needs {wanted} of {resource} for its minResources, and the cluster has {spare} free{promised}."
            return Shortfall(group.key, board.root.lacks, why)
    return None


def _is_open(cordoned: bool | None) -> bool:
    return not cordoned


def diagnose(board: Board, part: Part, nodes: Nodes) -> Shortfall:
    """For a group whose minimum the search could not meet. It is given its best domain, and filled until it fails."""
    group = part.branch.group
    if not part.is_complete:
        why = "waits for more members: some are being evicted, or are on nodes that do not exist."
        return Shortfall(group.key, part.lacks, why, WAITING)
    if key := group.topology_key:
        best = next(Survey(board, part, nodes, key).best_first(even_if_short=True), None)
        if best is None:
            return Shortfall(group.key, part.lacks, _no_domain(board, part, key))
        nodes = best
    with board.trial():
        found = _in_children(board, part, nodes) if group.composite else _in_members(board, part, nodes)
    return found or Shortfall(group.key, part.lacks, "found no way to fit within the search's bound.")


def _no_domain(board: Board, part: Part, key: str) -> str:
    if board.pins(part):
        return f"cannot stay in one {key}: its running members are in several, or on a node without that label."
    return f"must stay in one {key}, and no node that it may use has that label."


def _in_children(board: Board, part: Part, nodes: Nodes) -> Shortfall | None:
    search, met, first = Search(board), 0, None
    for child in sorted(part.open_children, key=search.hardness, reverse=len(part.open_children) > part.lacks):
        if search.meet(child, nodes, quick=True):
            met += 1
        elif first is None:
            first = diagnose(board, child, nodes)
    if met >= part.lacks or first is None:
        return None
    group = part.branch.group
    have = group.minimum - part.lacks + met
    whole = f"{group.title} needs {counted(group.minimum, 'group', commas=False)}, and has room for {have}."
    return first._replace(why=f"{first.why} {whole}")


def _in_members(board: Board, part: Part, nodes: Nodes) -> Shortfall | None:
    group = part.branch.group
    hardest_first = sorted(part.batches, key=lambda each: (each.likeness.dependent, board.supply[each.likeness]))
    stuck: list[Batch] = []
    roles_short = {}
    for role, count in part.roles_lacking.items():
        if short := _top_up(board, [each for each in hardest_first if each.role == role], count, nodes, stuck):
            roles_short[role] = short
    short = max(_top_up(board, hardest_first, part.lacks, nodes, stuck), sum(roles_short.values()))
    if not short or not stuck:
        return None
    verdicts = [board.judge(batch, nodes) for batch in stuck if batch.left]
    verdict = next((each for each in verdicts if not each.fits), None)
    if verdict is None:
        return None
    board.rejected_by.update(verdict.refusal().plugins)
    why = f"{_short_by(group, short, roles_short)}. For the next: {rejection_text(verdict, nodes)}"
    return Shortfall(group.key, short, why, verdict.reason)


def _top_up(board: Board, batches: list[Batch], target: int, nodes: Nodes, stuck: list[Batch]) -> int:
    """Place as many as fit, up to `target` in all. Returns how many are missing."""
    missing = target - sum(batch.placed for batch in batches)
    for batch in batches:
        before = batch.placed
        if not board.fill(batch, before + min(missing, batch.left), nodes, tight=True):
            stuck.append(batch)
        missing -= batch.placed - before
    return max(missing, 0)


def _short_by(group: Group, short: int, roles_short: dict[str, int]) -> str:
    roles = ", ".join(f"{count} of role {role}" for role, count in roles_short.items())
    where = f" in one {group.topology_key}" if group.topology_key else ""
    room = f"it needs {group.minimum}{where}, and has room for {group.minimum - short}"
    return f"is {counted(short, 'member', commas=False)} short{f' ({roles})' if roles else ''}: {room}"
