"""The counts behind the metrics."""

from hypothesis import given
from hypothesis import strategies as st

from berth.planner.plan import pods_of
from berth.queue.counts import Outcome
from berth.queue.entry import Pool
from tests.queue.helpers import NODE_ADDED, NeedsLabel, Scripted, edited, pod, popped, queue_with, reject, tree

OPEN = {"open": ""}


def gated_queue():
    return queue_with(Scripted("Rule"), gates=[NeedsLabel("open")])


def pending(queue):
    return {str(pool): count for pool, count in queue.stats.pending.items() if count}


def test_pending_pods_are_counted_by_pool():
    queue = gated_queue()
    reject(queue, pod("long-parked", labels=OPEN), "Rule")
    reject(queue, tree("gang", pod("a", labels=OPEN), pod("b", labels=OPEN)), "Rule", now=5)
    queue.add(pod("gated"), 5)
    queue.add(pod("deleted"), 5)
    assert pending(queue) == {"unschedulable": 3, "gated": 2}
    queue.notify(NODE_ADDED, 5)
    assert pending(queue) == {"active": 1, "backoff": 2, "gated": 2}
    assert [unit.key for unit in queue.units(Pool.BACKOFF)] == ["default/gang"]
    queue.flush(6)
    queue.delete("default/deleted")
    queue.update(pod("gated", labels=OPEN), 6)
    assert pending(queue) == {"active": 4}


def test_arrivals_are_counted_by_pool_and_cause():
    queue, info = gated_queue(), pod("p", labels=OPEN)
    queue.add(pod("p"), 0)
    queue.update(edited(pod("p")), 0)
    reject(queue, info, "Rule")
    queue.notify(NODE_ADDED, 0)
    reject(queue, info, "Rule", now=1)
    popped(queue, 301)
    queue.back_off(info.key, 301)
    queue.activate([info.key], 301)
    assert queue.stats.incoming == {
        ("gated", "UnschedulablePodAdd"): 1,
        ("active", "UnschedulablePodUpdate"): 1,
        ("unschedulable", "ScheduleAttemptFailure"): 2,
        ("backoff", "NodeAdd"): 1,
        ("active", "BackoffComplete"): 1,
        ("active", "UnschedulableTimeout"): 1,
        ("backoff", "ScheduleAttemptFailure"): 1,
        ("active", "ForceActivate"): 1,
    }


def committed(queue, now):
    (unit,) = queue.pop(1, now)
    queue.done(unit.key, now)
    assert unit.key not in queue
    return queue.stats.outcomes.pop()


def test_attempts_and_waiting_run_from_the_first_queueing_through_edits():
    queue, info = gated_queue(), pod("p", labels=OPEN)
    queue.add(info, 10)
    assert committed(queue, 12) == Outcome(pods=1, attempts=1, waited=2)
    reject(queue, info, "Rule", now=100)
    queue.flush(400)
    queue.update(edited(info), 401)
    assert committed(queue, 402) == Outcome(pods=1, attempts=2, waited=302)


def test_time_behind_a_gate_is_not_waiting():
    queue = gated_queue()
    queue.add(pod("p"), 0)
    queue.update(pod("p", labels=OPEN), 60)
    assert committed(queue, 61) == Outcome(pods=1, attempts=1, waited=1)


_UNITS = [
    pod("a", labels=OPEN),
    pod("a"),
    pod("b", labels=OPEN, priority=1),
    edited(pod("b", labels=OPEN, priority=1)),
    tree("c", pod("x", labels=OPEN)),
    tree("c", pod("x", labels=OPEN), pod("y", 2, labels=OPEN)),
]
_STEPS = {
    "update": lambda queue, unit, now: queue.update(unit, now),
    "refused": lambda queue, unit, now: queue.add(unit, now, failures=2),
    "delete": lambda queue, unit, now: queue.delete(unit.key),
    "activate": lambda queue, unit, now: queue.activate([unit.key], now),
    "pop": lambda queue, unit, now: queue.pop(3, now),
    "park": lambda queue, unit, now: queue.park(unit.key, ["Rule"], now),
    "retry": lambda queue, unit, now: queue.retry(unit.key, now),
    "error": lambda queue, unit, now: queue.back_off(unit.key, now),
    "event": lambda queue, unit, now: queue.notify(NODE_ADDED, now),
}


@given(st.lists(st.tuples(st.sampled_from(sorted(_STEPS)), st.sampled_from(_UNITS)), min_size=60, max_size=100))
def test_no_sequence_of_calls_loses_a_unit_or_miscounts_one(steps):
    queue, expected = gated_queue(), {}
    for index, (step, unit) in enumerate(steps):
        _STEPS[step](queue, unit, index / 3)
        if step in ("update", "refused"):
            expected[unit.key] = unit
        elif step == "delete":
            expected.pop(unit.key, None)
    assert queue.stats.pending == {pool: sum(len(pods_of(unit)) for unit in queue.units(pool)) for pool in Pool}
    found = [*queue.units(Pool.IN_FLIGHT), *queue.pop(100, 1000), *queue.units(Pool.GATED)]
    assert sorted(map(id, found)) == sorted(map(id, expected.values()))
