"""The owner of bindings, with every order of events that a control plane can bring."""

import json
import random

import pytest

from berth.multicluster.bindings import APPLIED_PLACEMENT
from berth.multicluster.live.promises import LONGEST_PROMISE, SUMMARY_LAG
from berth.queue.entry import Pool
from tests.multicluster.builders import DUPLICATED, DYNAMIC, LATER, binding, cluster, static
from tests.multicluster.plane import Plane

BACKOFF = 10


def burst(count=20):
    return [binding(1, name=f"w{number:02}") for number in range(count)]


def test_a_result_is_one_order_and_then_nothing_moves():
    plane = Plane(cluster("a", 2), cluster("b", 6), binding(4))
    plane.advance()
    assert len(plane.orders) == 1
    plane.settle(3600)
    web = plane.objects["web"]
    assert (plane.shares(), plane.reason(), plane.patches) == ({"a": 1, "b": 3}, "Success", 2)
    assert web["status"]["schedulerObservedGeneration"] == web["metadata"]["generation"] == 2
    assert json.loads(web["metadata"]["annotations"][APPLIED_PLACEMENT]) == {"replicaScheduling": DYNAMIC}
    assert len(plane.owner.queue) == 0
    plane.restart()
    assert plane.settle(3600).patches == 2


@pytest.mark.parametrize(
    "change",
    [
        {"spec": {"schedulerName": ""}},
        {"spec": {"suspension": {"scheduling": True}}},
        {"spec": {"placement": None}},
        {"meta": {"labels": {}}},
        {"meta": {"deletionTimestamp": LATER}},
    ],
)
def test_a_binding_that_is_not_berths_to_divide_is_not_touched(change):
    assert Plane(cluster("a"), binding(1, **change)).settle(3600).patches == 0


def test_it_follows_replicas_placement_and_a_trigger():
    plane = Plane(cluster("a"), cluster("b"), binding(4)).settle()
    plane.edit("web", spec={"replicas": 6})
    assert plane.settle().shares() == {"a": 3, "b": 3}
    plane.edit("web", spec={"placement": {"clusterAffinity": {"exclude": ["a"]}}})
    assert plane.settle().shares() == {"b": 6}
    plane.edit("web", spec={"placement": {"clusterAffinity": None}})
    assert plane.settle(LONGEST_PROMISE).shares() == {"b": 6}
    plane.edit("web", spec={"rescheduleTriggeredAt": "2030-01-01T00:00:00Z"})
    assert plane.settle().shares() == {"a": 3, "b": 3}


def test_an_edit_that_moves_nothing_is_acknowledged():
    plane = Plane(cluster("a"), binding(1)).settle()
    before = plane.objects["web"]["status"]
    plane.edit("web", spec={"conflictResolution": "Overwrite"})
    assert plane.settle(5).objects["web"]["status"] == before | {"schedulerObservedGeneration": 3}


@pytest.mark.parametrize(
    "leave", [Plane.delete, lambda plane, name: plane.edit(name, metadata={"deletionTimestamp": LATER})]
)
def test_replicas_leave_with_their_cluster(leave):
    plane = Plane(cluster("a"), cluster("b"), binding(4)).settle()
    leave(plane, "a")
    assert plane.settle().shares() == {"b": 4}


def test_a_new_cluster_gets_what_goes_everywhere_and_nothing_else():
    everywhere = binding(2, DUPLICATED, name="agent"), binding(0, name="settings", cpu=None)
    plane = Plane(cluster("a"), binding(4), *everywhere).settle()
    plane.create(cluster("b"))
    plane.settle()
    assert [plane.shares(name) for name in ("web", "agent", "settings")] == [
        {"a": 4},
        {"a": 2, "b": 2},
        {"a": 0, "b": 0},
    ]


def test_room_goes_by_priority_and_then_age():
    young, urgent = {"creationTimestamp": LATER}, {"schedulePriority": {"priority": 5}}
    waiting = binding(1, name="1", meta=young), binding(1, name="2"), binding(1, name="3", meta=young, spec=urgent)
    plane = Plane(cluster("a", 0), *waiting).settle(60)
    for cpu, name in enumerate("321", start=1):
        plane.report("a", allocatable={"cpu": str(cpu)})
        assert (plane.settle(BACKOFF).shares(name), plane.totals()) == ({"a": 1}, {"a": cpu})


def test_a_binding_that_has_failed_often_keeps_its_turn():
    plane = Plane(cluster("a", 0), binding(1, spec={"schedulePriority": {"priority": 5}})).settle()
    for memory in range(1, 6):
        plane.report("a", allocatable={"memory": str(memory)})
        plane.settle(BACKOFF if memory < 5 else 0)
    plane.create(binding(1, name="newcomer"))
    plane.settle(2).report("a", allocatable={"cpu": "1"})
    assert plane.settle().totals() == plane.shares() == {"a": 1}


def test_frequent_summaries_cause_one_round_of_retries_a_second():
    plane = Plane(cluster("a", 0), binding(1)).settle()
    for memory in range(1, 101):
        plane.report("a", allocatable={"memory": str(memory)})
        plane.settle(0.125)
    assert plane.owner.outcomes == {"Unschedulable": 14}


def test_a_parked_binding_wakes_only_for_what_may_help():
    nowhere = binding(1, name="nowhere", clusterAffinity={"labelSelector": {"matchLabels": {"new": "yes"}}})
    plane = Plane(cluster("a", 4), binding(9), nowhere).settle(60)
    assert (plane.reason(), plane.reason("nowhere")) == ("Unschedulable", "NoClusterFit")
    plane.owner.outcomes.clear()
    plane.report("a", allocated={"cpu": "1"})
    assert not plane.settle(BACKOFF).owner.outcomes
    plane.report("a", allocatable={"cpu": "11"})
    assert plane.settle(BACKOFF).owner.outcomes == {"Success": 1}
    plane.edit("a", metadata={"labels": {"new": "yes"}})
    assert plane.settle(BACKOFF).shares("nowhere") == {"a": 1}


def test_room_that_appears_while_a_failure_is_written_is_not_missed():
    plane = Plane(cluster("a", 0), binding(1))
    plane.advance()
    plane.report("a", allocatable={"cpu": "1"})
    plane.see()
    plane.advance()
    assert plane.settle(BACKOFF).shares() == {"a": 1}


def test_a_burst_does_not_overfill_while_summaries_lag():  # karmada#1385
    plane = Plane(cluster("a", 2), cluster("b", 2))
    for each in burst():
        plane.create(each)
        plane.report("a", allocated={"memory": str(plane.patches)})
        plane.settle(3)
    assert plane.totals() == {"a": 2, "b": 2}
    plane.restart()
    assert plane.settle(60).totals() == {"a": 2, "b": 2}


def test_room_that_a_summary_shows_is_not_counted_twice():
    plane = Plane(cluster("a", 2), *burst()).settle(BACKOFF)
    plane.report("a", allocated={"cpu": "1"}, allocating={"cpu": "1"})
    assert plane.settle(BACKOFF).totals() == {"a": 2}
    plane.report("a", allocatable={"cpu": "5"})
    assert plane.settle(BACKOFF).totals() == {"a": 5}


def test_small_changes_in_use_do_not_wear_a_promise_down():
    plane = Plane(cluster("a", 2), *burst()).settle()
    for cpu in ("500m", "0") * 5:
        plane.report("a", allocated={"cpu": cpu})
        plane.settle(BACKOFF)
    assert plane.totals() == {"a": 2}


@pytest.mark.parametrize(
    ("report", "lasts"),
    [
        ({"status": {"replicas": 2}}, SUMMARY_LAG),
        ({"health": "Healthy", "status": ["odd"]}, SUMMARY_LAG),
        ({"health": "Healthy", "status": {"replicas": 1}}, LONGEST_PROMISE),
        ({"applied": False}, LONGEST_PROMISE),
    ],
)
def test_a_promise_ends_once_the_summary_must_know(report, lasts):
    plane = Plane(cluster("a", 2), binding(2), binding(1, name="z")).settle()
    plane.edit("web", status={"aggregatedStatus": [{"clusterName": "a", **report}]})
    assert plane.settle(lasts - 1).shares("z") == {}
    assert plane.settle(BACKOFF).shares("z") == {"a": 1}


@pytest.mark.parametrize(("age", "promised"), [(1, 10), (SUMMARY_LAG, 3), (LONGEST_PROMISE, 0)])
def test_a_successor_counts_what_may_not_be_shown_yet(age, promised):
    plane = Plane(cluster("a"), binding(10)).settle()
    plane.edit("web", status={"aggregatedStatus": [{"clusterName": "a", "status": {"replicas": 7}}]})
    plane.settle(age).restart()
    assert plane.owner.clusters.promises.replicas == promised


def test_a_successor_finishes_a_half_written_result():
    plane = Plane(cluster("a", 2), binding(2), binding(1, name="z"))
    plane.advance()
    plane.edit("web", **plane.orders[0].main)
    plane.orders.clear()
    plane.restart()
    assert (plane.settle().reason(), plane.totals()) == ("Success", {"a": 2})


def test_room_that_was_only_promised_is_handed_on():
    plane = Plane(cluster("a", 2), *burst(3)).settle()
    plane.delete("w00")
    assert plane.settle(BACKOFF).shares("w02") == {"a": 1}


def test_clusters_that_a_bindings_author_listed_are_in_the_summary_already():
    plane = Plane(cluster("a", 4, summary={"allocated": {"cpu": "2"}}), binding(3, held={"a": 1}))
    plane.create(binding(1, held={"a": 1}, name="later"))
    assert plane.settle().totals() == {"a": 4}


def test_another_schedulers_new_replicas_count_too():
    plane = Plane(cluster("a", 2), binding(2, name="theirs", spec={"schedulerName": "other"})).settle()
    plane.edit("theirs", spec={"clusters": [{"name": "a", "replicas": 2}]})
    plane.create(binding(1))
    assert plane.settle().reason() == "Unschedulable"


@pytest.mark.parametrize("first", [Plane.see, Plane.hear])
def test_a_stale_patch_is_made_again_from_the_newer_binding(first):
    plane = Plane(cluster("a", 3), binding(2))
    plane.advance()
    plane.edit("web", spec={"replicas": 3})
    plane.land(plane.orders.pop())
    first(plane)
    plane.advance()
    assert (plane.settle().shares(), plane.reason()) == ({"a": 3}, "Success")


@pytest.mark.parametrize("first", [Plane.see, Plane.hear])
def test_a_status_patch_that_lost_a_race_is_made_again(first):
    plane = Plane(cluster("a", 2), binding(2))
    plane.advance()
    plane.land(plane.orders.pop(), between=lambda: plane.edit("web", metadata={"labels": {"edited": "yes"}}))
    first(plane)
    assert (plane.settle().shares(), plane.reason()) == ({"a": 2}, "Success")


def test_a_lost_order_keeps_its_room_and_is_sent_again():
    plane = Plane(cluster("a", 1), *burst(2))
    for _ in range(40):
        plane.advance()
        lost = [order for order in plane.orders if order.main]
        assert [order.key for order in lost] == ["default/w00"]
        plane.orders.clear()
        plane.now += 15
    assert plane.settle().totals() == plane.shares("w00") == {"a": 1}


@pytest.mark.parametrize(
    ("status", "message", "reason"),
    [(403, "FederatedResourceQuota(default/q) exceeded", "QuotaExceeded"), (422, "invalid", "SchedulerError")],
)
def test_a_refused_result_is_reported_and_tried_again_after_a_backoff(status, message, reason):
    plane = Plane(cluster("a", 1), binding(1))
    plane.advance()
    plane.refuse(plane.orders.pop(), status, message)
    assert (plane.settle().shares(), plane.reason()) == ({}, reason)
    assert plane.owner.queue.pool_of("default/web") is Pool.BACKOFF
    assert (plane.settle(BACKOFF).shares(), plane.reason()) == ({"a": 1}, "Success")


def test_a_field_that_berth_lacks_is_refused_by_name():
    plane = Plane(cluster("a"), binding(1, workloadAffinity={"affinity": {"groupByLabelKey": "app"}})).settle()
    assert (plane.shares(), plane.reason()) == ({}, "SchedulerError")
    assert "placement.workloadAffinity" in plane.objects["web"]["status"]["conditions"][0]["message"]


def test_a_pause_holds_every_write():
    plane = Plane(cluster("a"), binding(1))
    plane.owner.paused = True
    assert plane.settle(3600).patches == 0
    plane.owner.paused = False
    assert plane.settle().shares() == {"a": 1}


def test_unsettled_results_are_capped():
    plane = Plane(cluster("a"), *burst(), max_unsettled=3)
    plane.advance()
    plane.advance()
    assert len(plane.orders) == 3
    assert plane.owner.next_wake() > plane.now
    assert plane.settle().totals() == {"a": 20}


@pytest.mark.parametrize("seed", range(40))
def test_in_any_order_of_events_nothing_is_overfilled_or_lost(seed):
    dice, room = random.Random(seed), {"a": 5, "b": 9}
    plane = Plane(*(cluster(name, cpu) for name, cpu in room.items()))
    names = [f"w{number}" for number in range(8)]

    def change():
        name = dice.choice(names)
        if name not in plane.objects:
            plane.create(binding(dice.randint(1, 4), name=name))
        else:
            edits = {"spec": {"replicas": dice.randint(0, 5)}}, {"metadata": {"labels": {"x": str(dice.random())}}}
            dice.choice([lambda: plane.edit(name, **dice.choice(edits))] * 4 + [lambda: plane.delete(name)])()

    def land():
        if plane.orders:
            order = plane.orders.pop(dice.randrange(len(plane.orders)))
            plane.orders += [order] * (dice.random() < 0.1)
            if dice.random() > 0.1:
                plane.land(order, dice.choice([change, list, list]))

    for _ in range(200):
        dice.choice([change, land, land, plane.hear, plane.advance, lambda: plane.see(dice.randint(1, 4))])()
        plane.now += 0.2
        assert all(count <= room[name] for name, count in plane.totals().items())
    plane.settle(60)
    free = sum(room.values()) - plane.totals().total()
    for name in plane.objects.keys() & names:
        lacking = plane.objects[name]["spec"]["replicas"] - sum(plane.shares(name).values())
        assert (lacking == 0, plane.reason(name)) in [(True, "Success"), (False, "Unschedulable")]
        assert lacking == 0 or lacking > free
    assert plane.owner.clusters.promises.replicas == plane.totals().total()


def test_static_weights_ignore_room_here_too():
    assert Plane(cluster("a", 0), cluster("b", 0), binding(3, static(("a", 2), ("b", 1)))).settle().shares() == {
        "a": 2,
        "b": 1,
    }
