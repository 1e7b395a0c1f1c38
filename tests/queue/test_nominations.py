"""The nominator, which is part of the cluster state, and what the owner keeps in it."""

from dataclasses import replace

from berth.queue.entry import Pool
from berth.state.cluster import Cluster
from berth.state.records import Deleted
from tests.queue.helpers import record
from tests.queue.live import Live
from tests.support.builders import node, pod, records


def nominee(name, to, cpu=1, **more):
    return pod(name, cpu, status={"nominatedNodeName": to}, **more)


def gone(name):
    return Deleted(of_kind="Pod", key=f"default/{name}")


def nominated(cluster):
    return {name: sorted(each.name for each in cluster.nominees.on(name)) for name in cluster.nominees.by_node}


def test_nominations_are_rebuilt_from_status_whoever_made_them():
    live = Live(node("n1"), nominee("ours", "n1"), nominee("theirs", "n1", scheduler="other"), pod("plain"))
    assert nominated(live.cluster) == {"n1": ["ours", "theirs"]}
    assert live.cluster.nominees.on("n2") == []
    assert "default/theirs" not in live.queue


def test_a_nomination_lasts_while_its_pod_is_in_flight():
    live = Live(node("n1"), nominee("p", "n1"))
    live.step()
    assert (live.queue.pool_of("default/p"), nominated(live.cluster)) == (Pool.IN_FLIGHT, {"n1": ["p"]})


def test_the_list_for_a_node_is_the_callers_own():
    cluster = Cluster(records(node("n1"), nominee("p", "n1")))
    cluster.nominees.on("n1").clear()
    assert nominated(cluster) == {"n1": ["p"]}


def test_a_nomination_is_made_moved_and_cleared_by_updates():
    live = Live(node("n1"), node("n2"), nominee("steady", "n1", scheduler="other"))
    for update, expected in [
        (pod("p", scheduler="other"), {"n1": ["steady"]}),
        (nominee("p", "n1", scheduler="other"), {"n1": ["p", "steady"]}),
        (nominee("p", "n2", scheduler="other"), {"n1": ["steady"], "n2": ["p"]}),
        (pod("p", scheduler="other"), {"n1": ["steady"]}),
    ]:
        live.change(update)
        assert nominated(live.cluster) == expected


def test_deleting_or_binding_a_pod_ends_its_nomination():
    live = Live(node("n1"), node("n2"), nominee("deleted", "n1"), nominee("bound", "n1"))
    live.change(gone("deleted"))
    assert nominated(live.cluster) == {"n1": ["bound"]}
    live.change(nominee("bound", "n1", node="n2"))
    assert nominated(live.cluster) == {}


def preempting():
    """A plan to preempt for `urgent` is made, and not yet committed."""
    live = Live(node("n1"), node("tiny", 1), pod("victim", 4, node="n1"), pod("urgent", 3, priority=9))
    live.step()
    return live


def test_the_owners_nomination_outlives_an_update_that_does_not_show_it_yet():
    live = preempting()
    live.owner.advance(0)
    assert nominated(live.cluster) == {"n1": ["urgent"]}
    live.change(replace(record(pod("urgent", 3, priority=9, labels={"new": "label"})), version="2"))
    assert nominated(live.cluster) == {"n1": ["urgent"]}
    live.change(gone("urgent"))
    assert nominated(live.cluster) == {}


def test_a_pod_that_was_deleted_or_bound_meanwhile_is_not_nominated():
    for meanwhile in (gone("urgent"), pod("urgent", 3, priority=9, node="tiny")):
        live = preempting()
        live.change(meanwhile)
        live.step()
        assert (nominated(live.cluster), live.pod("victim").node) == ({}, "n1")


def test_the_nominated_node_is_tried_first():
    live = Live(node("roomy", 64), node("tight", 2), nominee("p", "tight")).settle()
    assert (live.pod("p").node, nominated(live.cluster)) == ("tight", {})


def test_a_nominees_room_is_kept_from_its_equals_until_it_goes():
    live = Live(node("n1", 4), nominee("first", "n1", 3, scheduler="other"), pod("second", 2)).settle()
    assert live.pod("second").node == ""
    live.change(gone("first"))
    assert live.settle().pod("second").node == "n1"


def test_a_stale_nomination_is_cleared_in_the_api_too():
    live = Live(node("n1", 4), nominee("p", "n1", 9), nominee("q", "removed", 9)).settle()
    assert (live.pod("p").nominated, live.pod("q").nominated, nominated(live.cluster)) == ("", "", {})
