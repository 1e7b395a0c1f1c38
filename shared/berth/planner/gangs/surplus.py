"""Once every minimum is met: the children that were not needed, each whole, and then members beyond the minimums."""

from collections.abc import Iterator

from berth.planner.gangs.board import Board
from berth.planner.gangs.parts import Batch, Part
from berth.planner.gangs.search import Search
from berth.state.arrays import Nodes, size_of, slots_of
from berth.state.columns import ABSENT

Line = tuple[Part, ...]
"""A group with its ancestors, from the root down."""


def lines_under(line: Line) -> Iterator[Line]:
    """Those of the groups whose minimum is met, as are their ancestors'."""
    yield line
    for child in line[-1].children:
        if child.is_met:
            yield from lines_under((*line, child))


def nodes_for(line: Line, board: Board) -> Nodes:
    """Where the last group may grow. Where no member pins a key yet, that is any node which has the key."""
    nodes = board.nodes
    for part in line:
        if key := part.branch.group.topology_key:
            codes, pins = board.cluster.nodes.domains(key).codes[nodes], board.pins(part)
            pinned = board.cluster.nodes.label(key).among(each for each in pins if each and len(pins) == 1)
            nodes = slots_of(nodes)[pinned[codes] if pins else codes != ABSENT]
    return nodes


def place_surplus(board: Board) -> None:
    search = Search(board)
    for line in lines_under((board.root,)):
        waiting = [child for child in line[-1].open_children if not child.is_met]
        nodes = nodes_for(line, board) if waiting else board.nodes
        for child in sorted(waiting, key=search.hardness, reverse=True):
            if _unpinned(line, board):
                _in_a_new_domain(line, child, board, search)
                nodes = nodes_for(line, board)
            else:
                search.meet(child, nodes, quick=len(waiting) > 8)
    for line in lines_under((board.root,)):
        batches = [batch for batch in line[-1].batches if batch.left]
        # Members that want others near them get a second turn, once those others are placed.
        for batch in batches + [each for each in batches if each.likeness.dependent]:
            _grow(line, batch, board)


def _unpinned(line: Line, board: Board) -> list[Part]:
    """The groups that have met their minimum by members that have succeeded, and so have no domain yet."""
    keyed = (part for part in line if part.branch.group.topology_key)
    return [part for part in keyed if next(board.running.members_of(part.branch), None) is None]


def _in_a_new_domain(line: Line, child: Part, board: Board, search: Search) -> None:
    nodes = slots_of(nodes_for(line, board))
    domains: dict[tuple[int, ...], list[int]] = {}
    keys = [part.branch.group.topology_key for part in _unpinned(line, board)]
    columns = [board.cluster.nodes.domains(key).codes[nodes].tolist() for key in keys]
    for index, codes in enumerate(zip(*columns, strict=True)):
        domains.setdefault(codes, []).append(index)
    any(search.meet(child, nodes[indexes], quick=True) for indexes in sorted(domains.values(), key=len))


def _grow(line: Line, batch: Batch, board: Board) -> None:
    if batch.left and _unpinned(line, board) and not _fill(batch, batch.placed + 1, line, board):
        return
    _fill(batch, len(batch.pods), line, board)


def _fill(batch: Batch, target: int, line: Line, board: Board) -> bool:
    nodes = nodes_for(line, board)
    return bool(size_of(nodes)) and board.fill(batch, target, nodes)
