"""Which events wake a parked unit, and what it costs to find out."""

from dataclasses import replace

import pytest

from berth.planner.verdict import judge
from berth.plugins.config import profiles_from
from berth.plugins.events import WILDCARD, Action, Event, Wake
from berth.plugins.inter_pod_affinity import InterPodAffinity
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.plugins.profile import Profile, Profiles
from berth.plugins.volume_restrictions import VolumeRestrictions
from berth.queue.entry import Pool
from berth.queue.priority_queue import PriorityQueue
from berth.state.cluster import Cluster
from berth.state.records import Deleted
from tests.queue.helpers import ANYTHING, NODE_ADDED, POD_ADDED, Scripted, World, pod, popped, queue_with, reject, tree
from tests.support import builders as make
from tests.support.builders import GPU, ZONE, node

KEY = "default/p"
SKIP, LATER, NOW = Wake


def after(event, *plugins, rejecting=None, now=0):
    queue = queue_with(*plugins)
    reject(queue, pod("p"), *([each.name for each in plugins] if rejecting is None else rejecting))
    queue.notify(event, now)
    return queue.pool_of(KEY)


@pytest.mark.parametrize(
    ("answers", "now", "pool"),
    [
        ([SKIP], 5, Pool.UNSCHEDULABLE),
        ([LATER], 0, Pool.BACKOFF),
        ([LATER], 1, Pool.ACTIVE),
        ([NOW], 0, Pool.ACTIVE),
        ([LATER, SKIP], 0, Pool.BACKOFF),
        ([SKIP, LATER, NOW], 0, Pool.ACTIVE),
        ([NOW, LATER, SKIP], 0, Pool.ACTIVE),
    ],
)
def test_the_strongest_answer_decides(answers, now, pool):
    plugins = [Scripted(f"Rule{index}", answer) for index, answer in enumerate(answers)]
    assert after(NODE_ADDED, *plugins, now=now) is pool


def test_nobody_is_asked_after_the_strongest_possible_answer():
    plugins = [Scripted("A", LATER), Scripted("B", NOW), Scripted("C", LATER)]
    after(NODE_ADDED, *plugins)
    assert [len(each.asked) for each in plugins] == [1, 1, 0]


def test_only_the_plugins_that_rejected_the_pod_are_asked():
    bystander = Scripted("Bystander", NOW)
    assert after(NODE_ADDED, Scripted("Rule", SKIP), bystander, rejecting=["Rule"]) is Pool.UNSCHEDULABLE
    assert not bystander.asked


@pytest.mark.parametrize(
    ("declared", "event", "heard"),
    [
        ({"Pod": Action.ADD}, NODE_ADDED, False),
        ({"Node": Action.ADD}, Event("Node", Action.LABELS), False),
        ({"Node": Action.TAINTS}, Event("Node", Action.LABELS), False),
        ({"Node": Action.LABELS}, Event("Node", Action.LABELS | Action.TAINTS), True),
        ({"Node": Action.UPDATE}, Event("Node", Action.LABELS), True),
        ({WILDCARD: Action.DELETE}, Event("Service", Action.DELETE), True),
        ({WILDCARD: Action.DELETE, "Node": Action.ADD}, Event("Service", Action.ADD), False),
    ],
)
def test_a_plugin_hears_only_the_events_that_it_declares(declared, event, heard):
    plugin = Scripted("Rule", NOW, **declared)
    assert after(event, plugin) is (Pool.ACTIVE if heard else Pool.UNSCHEDULABLE)
    assert len(plugin.asked) == heard


def test_a_wildcard_event_wakes_all_unasked_but_respects_backoff():
    plugin = Scripted("Rule", SKIP)
    assert (after(ANYTHING, plugin), after(ANYTHING, plugin, now=1)) == (Pool.BACKOFF, Pool.ACTIVE)
    assert not plugin.asked


@pytest.mark.parametrize("rejecting", [[], ["Rule", "NoPluginOfThatName"]])
def test_any_event_wakes_a_pod_whose_cause_is_unknown(rejecting):
    assert after(POD_ADDED, Scripted("Rule", SKIP), rejecting=rejecting) is Pool.BACKOFF


def test_only_the_latest_rejection_counts():
    queue, info = queue_with(Scripted("First", NOW), Scripted("Second", NOW, Pod=Action.ADD)), pod("p")
    reject(queue, info, "First")
    queue.notify(NODE_ADDED, 0)
    reject(queue, info, "Second")
    queue.notify(NODE_ADDED, 0)
    assert queue.pool_of(KEY) is Pool.UNSCHEDULABLE


def test_each_pod_gets_its_own_profiles_hints():
    eager, deaf = (Profile((), (Scripted("Rule", answer),), ()) for answer in (NOW, SKIP))
    queue = PriorityQueue(Cluster(), Profiles({"eager": eager}, deaf))
    reject(queue, pod("a", scheduler="eager"), "Rule")
    reject(queue, pod("b", scheduler="other"), "Rule")
    queue.notify(NODE_ADDED, 0)
    assert popped(queue) == ["a"]


def test_a_hint_that_fails_wakes_the_pod(caplog):
    class Broken(Scripted):
        def hint(self, pod, event, cluster):
            raise KeyError("oops")

    assert after(NODE_ADDED, Broken("Rule")) is Pool.BACKOFF
    assert "Rule" in caplog.text


def test_a_pod_whose_hint_key_fails_is_woken_by_any_event(caplog):
    class Broken(Scripted):
        def hint_key(self, pod):
            return pod.labels

    assert after(POD_ADDED, Broken("Rule", SKIP)) is Pool.BACKOFF
    assert "unhashable" in caplog.text


def test_a_plugin_is_asked_once_for_each_of_its_own_keys():
    class ByNothing(Scripted):
        def hint_key(self, pod):
            return None

    by_shape, by_nothing = Scripted("ByShape", SKIP), ByNothing("ByNothing", SKIP)
    queue = queue_with(by_shape, by_nothing)
    for index in range(60):
        reject(queue, pod(f"p{index}", 1 + index % 3), "ByShape", "ByNothing")
    queue.notify(NODE_ADDED, 0)
    assert (len(by_shape.asked), len(by_nothing.asked)) == (3, 1)


def parked_in(world, *units):
    """Park each with the plugins that really reject it."""
    for unit in units:
        verdict = judge(unit, world.profiles.of(unit), world.cluster)
        assert not verdict.fits
        reject(world.queue, unit, *verdict.refusal().plugins)
    return world


def woken_by(world, change):
    world.apply(change, 60)
    return sorted(popped(world.queue, 60))


def gone(name):
    return Deleted(of_kind="Pod", key=f"default/{name}")


def test_a_placed_pod_wakes_only_those_that_want_it_near():
    wanting = pod("wanting", affinity=make.near(make.term({"app": "db"}, ZONE)))
    world = parked_in(World(node("n1", zone="a")), wanting, pod("large", 9))
    assert woken_by(world, make.pod("web", node="n1", labels={"app": "web"})) == []
    assert woken_by(world, make.pod("db", node="n1", labels={"app": "db"})) == ["wanting"]


def test_freed_room_wakes_only_the_sizes_that_fit_and_asks_about_no_other(monkeypatch):
    world = World(node("n1", 10), make.pod("small", 3, node="n1"), make.pod("rest", 7, node="n1"))
    parked_in(world, *(pod(f"p{cpu:02}", cpu) for cpu in range(1, 30)), pod("gpu", 1, requests={GPU: 1}))
    asked, accepts = set(), NodeResourcesFit.accepts
    monkeypatch.setattr(NodeResourcesFit, "accepts", lambda *args: asked.add(args[1].name) or accepts(*args))
    assert woken_by(world, gone("small")) == ["p01", "p02", "p03"] == sorted(asked)


def test_an_overdrawn_resource_does_not_hide_room_from_pods_that_ask_for_none_of_it():
    world = World(node("n1", 4, "1Gi"), make.pod("hog", 1, "2Gi", node="n1"), make.pod("old", 3, node="n1"))
    parked_in(world, pod("both", 1, "1Mi"), pod("cpu-only", 1))
    assert woken_by(world, gone("old")) == ["cpu-only"]


def test_an_ignored_resource_does_not_hide_room():
    args = {"name": "NodeResourcesFit", "args": {"ignoredResources": [GPU]}}
    world = World(
        node("n1"), make.pod("old", 4, node="n1"), profiles=profiles_from({"profiles": [{"pluginConfig": [args]}]})
    )
    assert woken_by(parked_in(world, pod("p", 1, requests={GPU: 1})), gone("old")) == ["p"]


def test_room_that_a_preemption_would_complete_wakes_only_those_that_may_preempt():
    world = World(node("n1"), make.pod("high", 2, node="n1", priority=9), make.pod("low", 2, node="n1"))
    polite = pod("polite", 4, priority=5, preemptionPolicy="Never")
    parked_in(world, pod("urgent", 4, priority=5), polite, pod("plain", 4))
    assert woken_by(world, gone("high")) == ["urgent"]


def test_a_node_that_another_rejecting_plugin_refuses_wakes_nobody_until_that_changes():
    taints = [make.taint("node.kubernetes.io/not-ready")]
    world = parked_in(World(node("small", 1), node("tainted", 8, taints=taints)), pod("p", 2))
    assert woken_by(world, node("joining", 8, taints=taints)) == []
    assert woken_by(world, node("also-small", 1)) == []
    assert woken_by(world, node("joining", 8)) == ["p"]


def test_an_event_on_a_useless_node_still_opens_its_zone():
    world = World(
        node("tainted", zone="a", taints=[make.taint("reserved")]),
        node("open", zone="a"),
        make.pod("rival", node="tainted", affinity=make.apart(make.term({"app": "web"}, ZONE))),
    )
    assert woken_by(parked_in(world, pod("p", labels={"app": "web"})), gone("rival")) == ["p"]


def test_the_last_peer_leaving_a_cordoned_node_frees_a_self_affine_pod():
    peer = make.pod("peer", node="old", labels={"app": "web"}, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    world = World(node("old", unschedulable=True), node("new"), peer)
    parked_in(world, pod("p", labels={"app": "web"}, affinity=make.near(make.term({"app": "web"}))))
    assert woken_by(world, gone("peer")) == ["p"]


def test_a_cleared_nomination_frees_its_room():
    nominee = replace(pod("nominee", 3), nominated="n1")
    world = World(node("n1"))
    world.apply(nominee)
    assert woken_by(parked_in(world, pod("p", 2)), replace(nominee, nominated="")) == ["p"]


def test_a_tree_is_woken_through_any_of_its_members():
    world = World(node("n1"))
    members = pod("leader", 1, requests={GPU: 1}), pod("worker", 6), pod("other-worker", 6)
    reject(world.queue, tree("gang", *members), "NodeResourcesFit")
    assert woken_by(world, node("n2", 2)) == []
    assert woken_by(world, node("n3", 8)) == ["gang"]


def test_hints_still_find_their_pods_after_most_others_have_left():
    world = parked_in(World(node("n1", 0)), *(pod(f"p{cpu:02}", cpu) for cpu in range(1, 41)))
    for cpu in range(1, 41):
        if cpu % 10:
            world.queue.delete(f"default/p{cpu:02}")
    assert woken_by(world, node("n2", 25)) == ["p10", "p20"]


def test_a_placed_pod_is_shown_only_to_the_parked_pods_that_a_selector_ties_to_it(monkeypatch):
    keeps_out = make.pod("rival", node="n1", affinity=make.apart(make.term({"index": "7"})))
    world = World(node("n1"), keeps_out)
    wanting = (pod(f"p{index}", affinity=make.near(make.term({"app": f"db{index}"}))) for index in range(20))
    parked_in(world, *wanting, pod("kept-out", labels={"index": "7"}))
    asked, hint = [], InterPodAffinity.hint
    monkeypatch.setattr(InterPodAffinity, "hint", lambda *args: asked.append(args[1].name) or hint(*args))
    assert woken_by(world, make.pod("db", node="n1", labels={"app": "db3"})) == ["p3"]
    assert woken_by(world, gone("rival")) == ["kept-out"]
    assert asked == ["p3", "kept-out"]


@pytest.mark.parametrize("change", [node("n1", unschedulable=True), Deleted(of_kind="Node", key="n1")])
def test_a_nominee_is_woken_when_its_node_is_lost_to_it(change):
    nominee = replace(pod("nominee", 4, priority=9), nominated="n1")
    world = World(node("n1"), make.pod("leaving", 4, node="n1"))
    world.apply(nominee)
    assert woken_by(parked_in(world, nominee, pod("other", 4)), change) == ["nominee"]


@pytest.mark.parametrize(("concerns", "woken"), [(False, ""), (True, "abc"), ("default/b", "b"), ("default/x", "")])
def test_a_plugin_can_narrow_an_event_to_the_users_of_one_claim(concerns, woken):
    plugin = Scripted("Rule", NOW)
    plugin.concerns = lambda event, cluster: concerns
    queue = queue_with(plugin)
    for name in "abc":
        reject(queue, pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}]), "Rule")
    queue.notify(NODE_ADDED, 0)
    assert popped(queue) == list(woken) == [name for name, _ in plugin.asked]


def test_a_claims_arrival_is_shown_only_to_the_pods_that_use_it(monkeypatch):
    def using(name):
        return pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])

    world = parked_in(World(node("n1")), *(using(f"db-{index}") for index in range(20)))
    asked, hint = [], VolumeRestrictions.hint
    monkeypatch.setattr(VolumeRestrictions, "hint", lambda *args: asked.append(args[1].name) or hint(*args))
    claim = make.thing("v1", "PersistentVolumeClaim", "db-7", "default", spec={"accessModes": ["ReadWriteOnce"]})
    assert woken_by(world, claim) == ["db-7"] == asked
