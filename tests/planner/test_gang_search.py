"""The search's quality and its bound."""

from berth.planner.gangs import search
from berth.planner.gangs.board import Board
from berth.plugins.config import default_profiles
from berth.queue.forest import Forest
from berth.queue.readiness import hold_of, sort_out
from berth.state.cluster import Cluster
from tests.planner.small_trees import compare
from tests.support.builders import node, records
from tests.support.gangs import RACK, composite, gang, group, member


def searched(*objects):
    given = records(*objects)
    forest, cluster = Forest.of(given), Cluster(given)
    (top,) = forest.tops()
    pods = [each for each in given if each.kind == "Pod"]
    tree, _ = sort_out(forest, *hold_of(forest, top), pods, default_profiles())
    board = Board(tree, default_profiles(), cluster, cluster.nodes.all)
    with cluster.trial():
        return search.Search(board).meet(board.root, board.nodes), board


def test_against_exhaustive_search_no_answer_is_invalid_and_hardly_any_is_missed():
    tally = compare(range(500))
    assert tally.feasible > 200
    assert tally.found >= 0.99 * tally.feasible
    assert tally.found_by_upstream < 0.9 * tally.feasible


def test_a_puzzle_with_no_answer_is_given_up_within_the_bound():
    # The totals fit, and any two members do. But three never share a node, and no bound sees that.
    pods = [member(f"p{index}", "g", f"{3400 + index}m") for index in range(41)]
    machines = [node(f"n{index}", f"{10_000 + index}m") for index in range(20)]
    found, board = searched(*machines, group("g", 41), *pods)
    assert not found and not board.moves and not board.cluster.pods
    assert board.steps <= 2 * search.GREEDY_STEPS + search.THOROUGH_STEPS + 3 * search.STEPS_PER_MEMBER * 50


def test_alike_members_that_cannot_fit_are_refused_by_counting():
    found, board = searched(*(node(f"n{index}", 3) for index in range(100)), *gang("g", 101, 2))
    assert (found, board.steps) == (False, 1)


def test_alike_members_are_not_scored_one_by_one(monkeypatch):
    passes, ranked = [], Board.ranked
    monkeypatch.setattr(Board, "ranked", lambda *args: passes.append(1) or ranked(*args))
    pods = [member(f"p{index}", "g", labels={"index": str(index)}) for index in range(256)]
    found, board = searched(*(node(f"n{index}") for index in range(300)), group("g", 256), *pods)
    assert found and len(board.moves) == 256
    assert len(passes) == 9


def test_many_children_each_find_a_rack_without_going_back():
    machines = [
        node(f"n{rack}-{index}", 1, labels={RACK: str(rack)}) for rack in range(60) for index in range(2 + rack % 2)
    ]
    children = [each for index in range(60) for each in gang(f"c{index}", 2 + index // 30, parent="top", key=RACK)]
    found, board = searched(*machines, composite("top", 60), *children)
    assert found
    assert board.steps < 60 * 7
