"""Pods are updated, deleted, activated and gated, wherever they are."""

from dataclasses import replace

import pytest

from berth.queue.entry import Pool
from tests.queue.helpers import ANYTHING, NeedsLabel, Scripted, World, edited, pod, popped, queue_with, reject, tree

KEY = "default/p"
WAITING = [Pool.ACTIVE, Pool.BACKOFF, Pool.UNSCHEDULABLE, Pool.IN_FLIGHT]


def holding(unit, pool):
    queue = queue_with(Scripted("Rule"))
    queue.add(unit, 0)
    if pool is not Pool.ACTIVE:
        queue.pop(1, 0)
    if pool is Pool.BACKOFF:
        queue.back_off(unit.key, 0)
    if pool is Pool.UNSCHEDULABLE:
        queue.park(unit.key, ["Rule"], 0)
    assert queue.pool_of(unit.key) is pool
    return queue


def test_an_update_adds_a_pod_that_is_not_there():
    queue = queue_with()
    queue.update(pod("p"), 0)
    assert popped(queue) == ["p"]


@pytest.mark.parametrize("pool", WAITING)
def test_a_change_of_status_is_stored_and_moves_nothing(pool):
    queue = holding(pod("p"), pool)
    reported = replace(pod("p"), version="2", nominated="n1", reported=("Unschedulable", "no room"))
    queue.update(reported, 5)
    assert (queue.pool_of(KEY), queue.get(KEY), len(queue)) == (pool, reported, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": {"a": "b"}},
        {"metadata": {"annotations": {"read-by-no-plugin": "x"}}},
        {"tolerations": [{"operator": "Exists"}]},
        {"metadata": {"generation": 2}},
    ],
)
@pytest.mark.parametrize(("now", "pool"), [(0.5, Pool.BACKOFF), (1, Pool.ACTIVE)])
def test_an_edit_wakes_a_parked_pod_once_its_backoff_is_over(change, now, pool):
    queue = holding(pod("p"), Pool.UNSCHEDULABLE)
    new = pod("p", **change)
    queue.update(new, now)
    assert queue.pool_of(KEY) is pool
    assert queue.pop(1, 1) == [new]


def test_an_edit_does_not_shorten_a_backoff():
    queue = holding(pod("p"), Pool.BACKOFF)
    queue.update(edited(pod("p")), 0.5)
    assert (queue.pool_of(KEY), queue.next_wake()) == (Pool.BACKOFF, 1)


def test_an_edit_in_flight_wakes_the_pod_on_its_return_and_only_once():
    queue = holding(pod("p"), Pool.IN_FLIGHT)
    queue.update(edited(pod("p")), 0)
    assert popped(queue) == []
    queue.park(KEY, ["Rule"], 0)
    assert popped(queue, 1) == ["p"]
    queue.park(KEY, ["Rule"], 1)
    assert queue.pool_of(KEY) is Pool.UNSCHEDULABLE


@pytest.mark.parametrize("pool", WAITING)
def test_a_new_uid_is_a_new_pod_that_owes_nothing_to_the_old(pool):
    queue = holding(pod("p"), pool)
    queue.update(replace(pod("p"), uid="second"), 0)
    queue.park(KEY, ["Rule"], 0)
    queue.done(KEY, 0)
    assert [unit.uid for unit in queue.pop(5, 0)] == ["second"]


@pytest.mark.parametrize("pool", WAITING)
def test_a_deleted_pod_never_comes_back(pool):
    queue = holding(pod("p"), pool)
    queue.delete(KEY)
    queue.delete("default/never-seen")
    for late in (queue.retry, queue.back_off, queue.done):
        late(KEY, 0)
    queue.park(KEY, ["Rule"], 0)
    queue.notify(ANYTHING, 0)
    assert (KEY in queue, queue.get(KEY), queue.next_wake(), popped(queue, 1000)) == (False, None, None, [])
    assert not any(queue.stats.pending.values())


@pytest.mark.parametrize("pool", [Pool.ACTIVE, Pool.BACKOFF, Pool.UNSCHEDULABLE])
def test_activation_skips_the_backoff_and_ignores_strangers(pool):
    queue = holding(pod("p"), pool)
    queue.activate([KEY, "default/stranger"], 0)
    assert popped(queue) == ["p"]


def test_activation_in_flight_takes_effect_on_return():
    queue = holding(pod("p"), Pool.IN_FLIGHT)
    queue.activate([KEY], 0)
    assert popped(queue) == []
    queue.park(KEY, ["Rule"], 0)
    assert popped(queue) == ["p"]


def test_a_tree_is_woken_by_a_new_or_edited_member_but_not_by_a_report():
    first, second = pod("first"), pod("second")
    for members, pool in [
        ((replace(second, reported=("Unschedulable", "x")), replace(first, version="9")), Pool.UNSCHEDULABLE),
        ((first, edited(second)), Pool.ACTIVE),
        ((first, replace(second, uid="again")), Pool.ACTIVE),
        ((first, pod("third")), Pool.ACTIVE),
        ((first,), Pool.ACTIVE),
    ]:
        queue = holding(tree("p", first, second), Pool.UNSCHEDULABLE)
        queue.update(tree("p", *members), 5)
        assert (queue.pool_of(KEY), queue.stats.pending[pool]) == (pool, len(members))


@pytest.mark.parametrize(
    ("gates", "labels", "message"),
    [("", "", None), ("ab", "", "no a"), ("ab", "a", "no b"), ("ab", "ab", None)],
)
def test_a_pod_must_pass_every_gate(gates, labels, message):
    queue = queue_with(gates=map(NeedsLabel, gates))
    info = pod("p", labels=dict.fromkeys(labels, ""))
    queue.add(info, 0)
    queue.update(edited(info), 0)
    assert queue.gate_message(KEY) == message
    assert popped(queue) == ([] if message else ["p"])


def test_only_an_edit_lifts_a_scheduling_gate():
    queue = World().queue
    queue.add(pod("p", schedulingGates=[{"name": "quota"}, {"name": "review"}]), 0)
    queue.notify(ANYTHING, 1)
    queue.activate([KEY], 1)
    assert (popped(queue, 1000), queue.next_wake()) == ([], None)
    queue.update(pod("p", schedulingGates=[{"name": "review"}]), 1000)
    assert queue.gate_message(KEY) == "waiting for scheduling gates: [review]"
    queue.update(pod("p"), 1000)
    assert popped(queue, 1000) == ["p"]


def test_a_gate_that_closes_again_holds_the_pod():
    queue = queue_with(Scripted("Rule"), gates=[NeedsLabel("a")])
    reject(queue, pod("p", labels={"a": ""}), "Rule")
    queue.update(pod("p"), 5)
    assert queue.pool_of(KEY) is Pool.GATED


def test_a_gate_that_fails_holds_its_pod_and_says_why():
    class Broken(NeedsLabel):
        def gate(self, pod):
            return pod.labels["missing"]

    queue = queue_with(gates=[Broken("Quota")])
    queue.add(pod("p"), 0)
    assert queue.gate_message(KEY) == "Quota failed: KeyError: 'missing'"
