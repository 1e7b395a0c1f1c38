"""Events that come while a unit is being planned."""

import pytest

from berth.plugins.events import Action, Wake
from berth.queue import flights
from berth.queue.entry import Pool
from tests.queue.helpers import ANYTHING, NODE_ADDED, POD_ADDED, VOLUME_ADDED, Scripted, pod, popped, queue_with


def launch(queue, *names):
    for name in names:
        queue.add(pod(name), 0)
    assert popped(queue) == list(names)


@pytest.mark.parametrize(
    ("answers", "event", "pool"),
    [
        ([], POD_ADDED, Pool.BACKOFF),
        ([], None, Pool.UNSCHEDULABLE),
        ([Wake.IMMEDIATELY], None, Pool.UNSCHEDULABLE),
        ([Wake.IMMEDIATELY], POD_ADDED, Pool.UNSCHEDULABLE),
        ([Wake.SKIP], NODE_ADDED, Pool.UNSCHEDULABLE),
        ([Wake.SKIP], ANYTHING, Pool.BACKOFF),
        ([Wake.SKIP, Wake.AFTER_BACKOFF], NODE_ADDED, Pool.BACKOFF),
        ([Wake.SKIP, Wake.AFTER_BACKOFF, Wake.IMMEDIATELY], NODE_ADDED, Pool.ACTIVE),
    ],
)
def test_an_event_in_flight_counts_as_if_it_came_afterwards(answers, event, pool):
    plugins = [Scripted(f"Rule{index}", answer) for index, answer in enumerate(answers)]
    queue = queue_with(*plugins)
    launch(queue, "p")
    if event:
        queue.notify(event, 0)
    queue.park("default/p", [each.name for each in plugins], 0)
    assert (queue.pool_of("default/p"), queue.kept_events) == (pool, 0)


@pytest.mark.parametrize("events", [(NODE_ADDED, POD_ADDED), (POD_ADDED, NODE_ADDED)])
def test_the_strongest_answer_to_any_of_the_events_wins(events):
    queue = queue_with(Scripted("Later"), Scripted("Now", Wake.IMMEDIATELY, Pod=Action.ADD))
    launch(queue, "p")
    for event in events:
        queue.notify(event, 0)
    queue.park("default/p", ["Later", "Now"], 0)
    assert popped(queue) == ["p"]


def test_a_weaker_event_after_the_return_does_not_hide_a_stronger_one_in_flight():
    queue = queue_with(Scripted("Later"), Scripted("Now", Wake.IMMEDIATELY, Pod=Action.ADD))
    launch(queue, "p")
    queue.notify(POD_ADDED, 0)
    queue.park("default/p", ["Later", "Now"], 0)
    queue.notify(NODE_ADDED, 0)
    assert popped(queue) == ["p"]


def test_each_pod_sees_only_the_events_since_it_left():
    queue = queue_with(Scripted("Rule", Wake.IMMEDIATELY))
    queue.notify(ANYTHING, 0)
    launch(queue, "early")
    queue.notify(NODE_ADDED, 0)
    launch(queue, "late")
    queue.notify(POD_ADDED, 0)
    queue.park("default/late", ["Rule"], 0)
    queue.park("default/early", ["Rule"], 0)
    assert popped(queue) == ["early"]


def test_events_are_kept_just_as_long_as_some_flight_needs_them():
    queue = queue_with()
    queue.notify(VOLUME_ADDED, 0)
    assert queue.kept_events == 0
    for name in ("first", "second", "third", "fourth"):
        launch(queue, name)
        queue.notify(NODE_ADDED, 0)
    queue.park("default/second", [], 0)
    assert queue.kept_events == 4
    queue.done("default/first", 0)
    assert queue.kept_events == 2
    queue.delete("default/third")
    assert queue.kept_events == 1
    queue.retry("default/fourth", 0)
    assert queue.kept_events == 0


def test_a_returning_batch_shares_one_question_for_each_event():
    plugin, names = Scripted("Rule", Wake.SKIP), [f"p{index}" for index in range(100)]
    queue = queue_with(plugin)
    launch(queue, *names)
    for event in [NODE_ADDED, POD_ADDED] * 20:
        queue.notify(event, 0)
    for name in names:
        queue.park(f"default/{name}", ["Rule"], 0)
    assert (queue.stats.pending[Pool.UNSCHEDULABLE], len(plugin.asked)) == (100, 20)


def test_a_flight_that_outlasts_the_record_of_events_loses_no_wake_up(monkeypatch):
    monkeypatch.setattr(flights, "MAX_EVENTS", 10)
    queue = queue_with(Scripted("Rule"))
    launch(queue, "p")
    for event in [NODE_ADDED] + [POD_ADDED] * 30:
        queue.notify(event, 0)
        assert queue.kept_events <= 10
    queue.park("default/p", ["Rule"], 0)
    assert queue.pool_of("default/p") is Pool.BACKOFF
