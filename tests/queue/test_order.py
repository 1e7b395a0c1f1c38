"""What is popped, and when."""

from dataclasses import replace

import pytest

from berth.queue.entry import Pool
from tests.queue.helpers import ANYTHING, Scripted, edited, pod, popped, queue_with, reject, tree


def filled(*units, **options):
    queue = queue_with(Scripted("Rule"), **options)
    for unit in units:
        queue.add(unit, 0)
    return queue


def test_higher_priority_goes_first():
    queue = filled(pod("middle", priority=5), pod("low", priority=-1), pod("high", priority=9))
    assert queue.peek().name == "high"
    assert popped(queue) == ["high", "middle", "low"]


def test_equal_priorities_go_by_the_time_of_queueing():
    queue = filled()
    queue.add(pod("later"), 2)
    queue.add(pod("earlier"), 1)
    assert popped(queue, 3) == ["earlier", "later"]


def test_pods_listed_at_one_moment_go_by_age_and_then_as_listed():
    young, old = replace(pod("young"), created=20), replace(pod("old"), created=10)
    assert popped(filled(young, replace(pod("also"), created=20), old)) == ["old", "young", "also"]


def test_the_order_can_be_replaced():
    queue = filled(pod("high", priority=9), pod("low"), sort_key=lambda entry: entry.unit.priority)
    assert popped(queue) == ["low", "high"]


def test_an_empty_queue_gives_nothing_until_a_pod_comes():
    queue = filled()
    assert (queue.peek(), queue.pop(5, 0), queue.next_wake()) == (None, [], None)
    queue.add(pod("a"), 0)
    assert popped(queue) == ["a"]
    assert queue.pool_of("default/a") is Pool.IN_FLIGHT
    assert popped(queue) == []


def test_a_batch_stops_at_its_limit_or_at_another_priority():
    queue = filled(*(pod(f"p{index}", priority=-(index // 3)) for index in range(5)))
    assert popped(queue, limit=0) == []
    assert popped(queue, limit=2) == ["p0", "p1"]
    assert [unit.name for unit in queue.pop(10, 0, same_priority=True)] == ["p2"]
    assert queue.active_count == 2


def test_the_limit_counts_members_and_a_larger_tree_comes_alone():
    large = tree("large", *(pod(f"l{index}") for index in range(5)))
    queue = filled(pod("a"), tree("small", pod("s0"), pod("s1")), large, pod("b"))
    assert [popped(queue, limit=4) for _ in range(3)] == [["a", "small"], ["large"], ["b"]]


def test_a_closed_queue_hands_out_nothing_but_takes_units_back():
    queue = filled(pod("a"), pod("b"))
    assert popped(queue, limit=1) == ["a"]
    queue.close()
    queue.retry("default/a", 0)
    assert (queue.peek(), popped(queue), len(queue)) == (None, [], 2)


def test_a_pod_that_was_just_tried_goes_behind_its_equals():
    queue = filled(pod("a"), pod("b"), pod("c"))
    assert popped(queue, 1, limit=1) == ["a"]
    queue.park("default/a", ["Rule"], 1)
    queue.notify(ANYTHING, 5)
    assert popped(queue, 5) == ["b", "c", "a"]


def test_a_pod_that_keeps_failing_does_not_block_a_newer_one():
    queue = filled()
    reject(queue, pod("stuck"), "Rule")
    queue.notify(ANYTHING, 5)
    assert popped(queue, 5) == ["stuck"]
    queue.add(replace(pod("newer"), created=6), 6)
    queue.park("default/stuck", ["Rule"], 7)
    queue.notify(ANYTHING, 20)
    assert popped(queue, 20) == ["newer", "stuck"]


def test_a_high_priority_pod_in_backoff_lets_lower_ones_by():
    queue = filled(pod("low"), pod("high", priority=9))
    assert popped(queue, limit=1) == ["high"]
    queue.park("default/high", ["Rule"], 0)
    queue.notify(ANYTHING, 0)
    assert popped(queue) == ["low"]


def test_a_pod_that_lost_a_race_gets_its_place_back_at_no_cost():
    queue = filled(pod("a"), pod("b"), pod("c"))
    popped(queue, limit=2)
    queue.retry("default/b", 5)
    queue.retry("default/a", 5)
    assert popped(queue, 5) == ["a", "b", "c"]
    queue.done("default/a", 5)
    assert queue.stats.outcomes[0].attempts == 1


def test_an_edit_keeps_an_active_pod_in_its_place():
    first = pod("first")
    queue = filled(first, pod("second"))
    queue.update(edited(first), 9)
    assert popped(queue, 9) == ["first", "second"]


def test_a_tree_moves_up_when_its_priority_rises():
    member = pod("member")
    queue = filled(pod("a", priority=1), tree("gang", member))
    queue.update(tree("gang", member, priority=2), 1)
    assert popped(queue, 1) == ["gang", "a"]


@pytest.mark.parametrize("deleted", [1, 60, 99])
def test_the_order_survives_many_deletions(deleted):
    queue = filled(*(pod(f"p{index}", priority=index) for index in range(100)))
    gone = {index * 37 % 100 for index in range(deleted)}
    for index in gone:
        queue.delete(f"default/p{index}")
    assert popped(queue) == [f"p{index}" for index in reversed(range(100)) if index not in gone]
