"""Backoff, and the flush of leftovers."""

import pytest

from berth.queue.entry import Pool
from berth.queue.priority_queue import LEFTOVER_PORTION, backoff_seconds
from tests.queue.helpers import ANYTHING, Scripted, pod, popped, queue_with, reject


@pytest.mark.parametrize(
    ("backoff", "waits"), [((1, 10), [1, 2, 4, 8, 10, 10, 10]), ((2, 20), [2, 4, 8, 16, 20]), ((3, 3), [3, 3])]
)
def test_backoff_doubles_up_to_its_cap(backoff, waits):
    queue, info, now = queue_with(Scripted("Rule"), backoff=backoff), pod("p"), 0
    for wait in waits:
        reject(queue, info, "Rule", now=now)
        queue.notify(ANYTHING, now)
        assert queue.next_wake() == now + wait
        queue.flush(now + wait - 0.001)
        assert (queue.backing_off_count, queue.active_count) == (1, 0)
        now += wait
        queue.flush(now)
        assert (queue.backing_off_count, queue.active_count) == (0, 1)


@pytest.mark.parametrize(
    ("attempts", "longest"), [(16, 32), (32, 2**31 - 1), (64, 2**63 - 1), (1025, 10), (10**18, 2**63)]
)
def test_backoff_is_safe_at_any_count(attempts, longest):
    assert backoff_seconds(attempts, 1, longest) == longest


def test_an_error_is_retried_after_backoff_with_no_event():
    queue = queue_with()
    queue.add(pod("p"), 0)
    popped(queue)
    queue.back_off("default/p", 3)
    assert (popped(queue, 3.9), popped(queue, 4)) == ([], ["p"])


def test_a_pod_whose_bind_was_refused_backs_off_by_its_failures():
    queue = queue_with()
    queue.add(pod("p"), 10, failures=3)
    assert (popped(queue, 13.9), popped(queue, 14)) == ([], ["p"])


def test_backoffs_end_in_their_own_order_and_not_by_priority():
    queue = queue_with()
    queue.add(pod("high", priority=9), 0, failures=3)
    queue.add(pod("low"), 0, failures=1)
    assert (popped(queue, 1), queue.next_wake()) == (["low"], 4)


@pytest.mark.parametrize("options", [{}, {"leftover_flush": 30}])
def test_leftovers_are_tried_again_by_priority_and_then_by_time(options):
    queue, limit = queue_with(Scripted("Rule"), **options), options.get("leftover_flush", 300)
    for now, info in enumerate([pod("older"), pod("newer"), pod("high", priority=9)]):
        reject(queue, info, "Rule", now=now)
    reject(queue, pod("recent"), "Rule", now=20)
    assert (queue.next_wake(), popped(queue, limit - 0.1)) == (limit, [])
    assert popped(queue, limit + 2) == ["high", "older", "newer"]
    assert queue.next_wake() == limit + 20


def test_a_leftover_still_serves_its_backoff():
    queue = queue_with(Scripted("Rule"), backoff=(60, 60), leftover_flush=30)
    reject(queue, pod("p"), "Rule")
    queue.flush(30)
    assert (queue.pool_of("default/p"), queue.next_wake()) == (Pool.BACKOFF, 60)


def test_a_flood_of_leftovers_comes_in_portions_between_which_new_pods_go():
    queue, total = queue_with(Scripted("Rule")), 5 * LEFTOVER_PORTION
    for index in range(total):
        reject(queue, pod(f"left-{index}"), "Rule")
    queue.add(pod("new"), 300)
    tried = popped(queue, 300)
    assert tried.index("new") == LEFTOVER_PORTION
    assert popped(queue, 300) == []
    while (now := queue.next_wake()) is not None:
        tried += popped(queue, now)
        assert now <= 304
    assert len(set(tried)) == total + 1
