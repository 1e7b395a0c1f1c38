"""Which pending pods the judge reports."""

from tests.shadow.helpers import Stage, on
from tests.support.builders import node, pod
from tests.support.gangs import gang


def left(stage):
    return sorted(each.pod.partition("/")[2] for each in stage.only("left_pending"))


def test_a_pod_that_fits_is_reported_once_with_its_schedulers_words():
    said = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}]}
    stage = Stage(node("n1"), pod("web", 1, status=said), pod("big", 9)).wait(14)
    assert not stage.findings
    assert [each.text for each in stage.wait(60).findings] == [
        "default/web is left pending, and Berth would have placed it on n1: it has fitted for 15 s, and berth says 'no'"
    ]
    assert stage.judge.neglect.standing == 1
    assert stage.delete(pod("web")).wait(3).judge.neglect.standing == 0


def test_the_time_counts_from_when_there_was_room():
    old = pod("old", 4, node="n1")
    stage = Stage(node("n1"), old, pod("web", 1)).wait(60).delete(old).wait(12)
    assert not left(stage.show(old).wait(3).delete(old).wait(12))
    assert left(stage.wait(6)) == ["web"]


def test_of_pods_that_want_the_same_room_only_those_that_would_get_it_are_reported():
    assert left(Stage(node("n1"), pod("low", 3), pod("high", 3, priority=5)).wait(20)) == ["high"]


def test_gated_pods_nominees_and_their_room_are_left_alone():
    nominee = pod("nominee", 3, status={"nominatedNodeName": "n1"})
    assert not left(Stage(node("n1"), nominee, pod("web", 3), pod("gated", schedulingGates=[{"name": "x"}])).wait(60))


def test_a_backlog_is_no_neglect_but_a_pod_that_newer_ones_keep_passing_is():
    backlog = [pod(f"old-{i}") for i in range(40)]
    stage = Stage(node("n1"), pod("forgotten"), *backlog)
    for each in backlog:
        stage.show(on(each, "n1")).wait(1)
    urgent, ordinary = pod("urgent", priority=5), pod("ordinary")
    assert not left(stage.show(urgent, on(urgent, "n1")).wait(2))
    assert left(stage.show(ordinary, on(ordinary, "n1")).wait(2)) == ["forgotten"]


def test_a_gang_is_reported_only_if_all_of_it_fits():
    stage = Stage(node("n1", 4), *gang("large", 5), *gang("small", 2)).wait(20)
    assert left(stage) == ["small-0", "small-1"]


def test_nothing_is_said_while_a_watch_is_broken():
    assert not left(Stage(node("n1"), pod("web")).wait(2).show(in_order=False).wait(60))
