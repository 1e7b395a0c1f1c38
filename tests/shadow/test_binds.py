"""Which binds the judge refuses, and which it puts down to the order of landing or to a lagging view."""

import random

import pytest

from berth.plugins.config import default_profiles
from berth.whatif.simulate import simulate
from tests.benchmarks import workloads
from tests.shadow.helpers import Stage, on
from tests.support.builders import ZONE, apart, key, near, node, pod, records, spread, taint, term, thing

WEB, DB = {"app": "web"}, {"app": "db"}
ZONES = [node(zone, zone=zone) for zone in "abc"]


def even(name, **more):
    return pod(name, labels=WEB, topologySpreadConstraints=[spread(WEB)], **more)


def port(name):
    made = pod(name)
    made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return made


def test_a_refusal_gives_every_rule_that_the_bind_breaks():
    bad = pod("bad", 8)
    stage = Stage(node("n1", 4, taints=[taint("x")]), bad).show(on(bad, "n1")).wait(2.5)
    assert [each.text for each in stage.findings] == [
        "default/bad was bound to n1, and Berth would have refused: node(s) had untolerated taint(s), Insufficient cpu"
    ]


def test_a_bind_to_no_node_is_refused_and_a_pod_born_on_a_node_is_no_bind():
    lost = pod("lost")
    stage = Stage(node("n1", 1), lost).show(on(lost, "nowhere"), pod("static", 8, node="n1"))
    assert stage.results() == {"lost": "refused"}
    assert stage.findings[0].reason == "the node does not exist"


@pytest.mark.parametrize(
    "make",
    [lambda name: pod(name, 3), port, lambda name: pod(name, labels=WEB, affinity=apart(term(WEB)))],
    ids=["room", "port", "anti-affinity"],
)
def test_pods_that_cannot_be_together_have_no_alibi_in_any_order(make):
    first, second, third = make("first"), make("second"), make("third")
    stage = Stage(*ZONES, first, second, third).show(on(first, "a"), on(second, "a"), on(third, "b"))
    stage.delete(first)  # too late to have been seen
    assert stage.results() == {"first": "agreed", "second": "refused", "third": "agreed"}


def test_a_spread_bind_may_land_ahead_of_those_decided_before_it():
    pods = [even(name) for name in ("a1", "a2", "a3", "b1", "c1")]
    stage = Stage(*ZONES, *pods)
    for each in pods:
        stage.show(on(each, each["metadata"]["name"][0])).wait(1)
    assert stage.results() == {"a1": "agreed", "a2": "raced", "a3": "refused", "b1": "agreed", "c1": "agreed"}


def test_pods_made_after_a_skewed_bind_do_not_excuse_it():
    a2, b1, c1 = even("a2"), even("b1"), even("c1")
    stage = Stage(*ZONES, even("a1", node="a"), a2).show(on(a2, "a"), b1, c1, on(b1, "b"), on(c1, "c"))
    assert stage.results()["a2"] == "refused"


def test_binds_that_come_much_later_do_not_excuse_it():
    a2, b1, c1 = even("a2"), even("b1"), even("c1")
    stage = Stage(*ZONES, even("a1", node="a"), a2, b1, c1).show(on(a2, "a")).wait(11).show(on(b1, "b"), on(c1, "c"))
    assert stage.results()["a2"] == "refused"


def test_a_chain_of_affinities_may_land_backwards():
    db = pod("db", labels=DB)
    web = pod("web", labels=WEB, affinity=near(term(DB)))
    proxy = pod("proxy", affinity=near(term(WEB)))
    stage = Stage(*ZONES, db, web, proxy).show(on(proxy, "a"), on(web, "a")).wait(5).show(on(db, "a"))
    assert stage.results() == {"proxy": "raced", "web": "raced", "db": "agreed"}


def test_two_pods_that_only_want_each_other_do_not_excuse_each_other():
    db, web = pod("db", labels=DB, affinity=near(term(WEB))), pod("web", labels=WEB, affinity=near(term(DB)))
    assert Stage(*ZONES, db, web).show(on(db, "a"), on(web, "a")).results()["db"] == "refused"


def test_a_bind_may_land_behind_one_that_was_decided_after_it():
    ruled, free = even("ruled"), pod("free", labels=WEB)
    assert Stage(*ZONES, ruled, free).show(on(free, "a"), on(ruled, "a")).results()["ruled"] == "raced"


@pytest.mark.parametrize(("delay", "result"), [(1, "raced"), (11, "refused")])
def test_a_peer_may_leave_between_the_decision_and_the_bind(delay, result):
    db, web = pod("db", labels=DB, node="a"), pod("web", affinity=near(term(DB, ZONE)))
    assert Stage(*ZONES, db, web).delete(db).wait(delay).show(on(web, "a")).results()["web"] == result


def test_a_peer_that_left_before_the_pod_was_made_is_no_excuse():
    db, web = pod("db", labels=DB, node="a"), pod("web", affinity=near(term(DB, ZONE)))
    assert Stage(*ZONES, db).delete(db).show(web, on(web, "a")).results() == {"web": "refused"}


@pytest.mark.parametrize(("delay", "result"), [(1, "raced"), (3, "refused")])
def test_either_watch_of_nodes_may_lag(delay, result):
    web = pod("web")
    cordoned = Stage(node("n1"), web).show(node("n1", unschedulable=True)).wait(delay).show(on(web, "n1"))
    unheard_of = Stage(web).show(on(web, "n1")).wait(delay).show(node("n1"))
    assert cordoned.results() == unheard_of.results() == {"web": result}


def test_peers_that_wait_for_their_volumes_count_where_they_are_going():
    def waiting(zone):
        selected = {"annotations": {"volume.kubernetes.io/selected-node": zone}}
        claim = thing("v1", "PersistentVolumeClaim", zone, "default", metadata=selected, spec={"storageClassName": "s"})
        return claim, even(zone, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": zone}}])

    disks = thing("storage.k8s.io/v1", "StorageClass", "s", provisioner="x", volumeBindingMode="WaitForFirstConsumer")
    a2 = even("a2")
    stage = Stage(*ZONES, disks, even("a1", node="a"), a2, *waiting("b"), *waiting("c")).show(on(a2, "a"))
    assert stage.wait(30).results() == {"a2": "raced"}


def test_a_bind_seen_in_a_new_listing_is_not_held_against_its_scheduler():
    old, new = pod("old", 3, node="a"), pod("new", 3)
    assert Stage(*ZONES, old, new).show(on(new, "a"), in_order=False).delete(old).results() == {"new": "unjudged"}


def test_at_the_end_only_what_may_still_have_had_an_alibi_stays_unjudged():
    skewed, big = even("skewed"), pod("big", 9)
    stage = Stage(*ZONES, even("a1", node="a"), even("slow"), skewed, big).show(on(skewed, "a"), on(big, "b"))
    assert [each.result for each in stage.judge.finish()] == ["unjudged", "refused"]


def test_scheduler_names_narrow_what_is_judged_and_not_what_counts():
    ours, theirs = pod("ours", 3), pod("theirs", 9, scheduler="other")
    stage = Stage(*ZONES, ours, theirs, names=["berth"]).show(on(theirs, "a"), on(ours, "a"))
    assert stage.results() == {"ours": "refused"}


@pytest.mark.parametrize("kind", ["mixed", "spread", "anti-affinity"])
@pytest.mark.parametrize("seed", range(3))
def test_sound_decisions_pass_in_any_order_and_a_bad_one_among_them_does_not(kind, seed):
    dice, workload = random.Random(seed), workloads.build(kind, 200, 150, seed)
    homes = simulate(records(*workload.objects), default_profiles()).placements
    binds = [on(each, homes[key(each)]) for each in workload.pending]
    bad = pod("bad", 200)
    binds.append(on(bad, "node-00000"))
    dice.shuffle(binds)
    stage = Stage(*workload.objects, bad)
    for each in binds:
        stage.show(each).wait(0.25 * (dice.random() < 0.1))
    results = stage.results()
    assert len(results) == len(binds)
    on_its_node = {each["metadata"]["name"] for each in binds if each["spec"]["nodeName"] == "node-00000"}
    assert results["bad"] == "refused"
    assert {name for name, result in results.items() if result not in ("agreed", "raced")} <= on_its_node
