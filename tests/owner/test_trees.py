"""Trees in the owner: admission, commits, failed binds and the groups' status."""

from dataclasses import replace
from itertools import permutations

import pytest

from berth.owner import trees
from berth.owner.messages import Failure
from berth.queue import readiness
from tests.owner.rig import Rig, told
from tests.support.builders import node, owned_by, pod
from tests.support.gangs import RACK, composite, gang, group, member, members, running_gang
from tests.support.storage import DRIVER, claim, mounts, storage_class

HIGH = {"priority": 100}
JOB = {"metadata": owned_by("Job", "job", "batch/v1")}
GROUP = "podgroups.scheduling.berth.dev/default/g"


def nodes(count, cpu=1):
    return [node(f"n{index}", cpu) for index in range(count)]


def only(kind, orders):
    return [order for order in orders if order.kind == kind]


def names(kind, orders):
    return sorted(order.pod.key.removeprefix("default/") for order in only(kind, orders))


def statuses(orders):
    return {order.key.removeprefix("default/"): order.status["status"] for order in only("Patch", orders)}


def settled_statuses(rig):
    """Carry orders out until the delay for status writes has passed."""
    orders = []
    for after in (0, 0, trees.PATIENCE, trees.STATUS_DELAY):
        orders += (more := rig.run(after))
        rig.carry_out(more)
    return statuses(orders)


def refuse(rig, bind):
    """The API server denies a bind, and the commitment is withdrawn."""
    rig.owner.receive_failure(Failure(order=bind, status=403, message="denied"), rig.now)
    rig.carry_out(only("Withdraw", rig.run()))


def half_bound(*more, **spec):
    """A gang of three on three nodes, of which the last bind was denied."""
    rig = Rig(*nodes(3), *gang("g", 3, **spec), *more)
    *landed, denied = only("Bind", rig.run())
    rig.carry_out(landed)
    refuse(rig, denied)
    return rig, denied


def test_members_that_arrive_together_build_their_tree_once(monkeypatch):
    built, build = [], readiness._tree_for
    monkeypatch.setattr(readiness, "_tree_for", lambda *args: built.append(1) or build(*args))
    rig = Rig(*nodes(50), group("g", 2))
    for each in members("g", 50):
        rig.put(each)
    assert len(rig.tasks()[0].units[0].pods) == 50
    assert len(built) == 1


def test_an_incomplete_gang_is_told_so_only_after_a_while_and_never_as_unschedulable():
    rig = Rig(*nodes(1), group("g", 3), *members("g", 2))
    assert rig.run() == []
    reports = only("Report", orders := rig.run(after=trees.PATIENCE))
    assert [each.reason for each in reports] == ["WaitingForGroup"] * 2
    rig.carry_out(orders)
    rig.put(member("last", "g"))
    assert [each.reason for each in only("Report", rig.run())] == ["Unschedulable"] * 3


def test_held_members_are_told_once_however_slowly_the_reports_show():
    rig = Rig(group("g", 9), *members("g", 5))
    rig.run()
    for report in only("Report", rig.run(after=trees.PATIENCE)):
        rig.carry_out([report])
        assert rig.run() == []


def test_a_missing_ancestor_holds_the_tree_until_it_arrives():
    rig = Rig(*nodes(2), *gang("g", 2, parent="top"))
    assert rig.run() == []
    rig.put(composite("top", 1))
    assert names("Bind", rig.run()) == ["g-0", "g-1"]


def test_with_composite_groups_off_every_pod_group_is_a_root():
    rig = Rig(*nodes(2), composite("top", 2), *gang("g", 2, parent="top"), composite_groups=False)
    assert names("Bind", rig.run()) == ["g-0", "g-1"]


WAKERS = {
    "a pod leaves": lambda rig: rig.delete("Pod", "default/filler"),
    "a node joins": lambda rig: rig.put(node("new", 1, labels={RACK: "a"})),
    "a node joins the rack": lambda rig: rig.put(node("other", 1, labels={RACK: "a"})),
    "the minimum falls": lambda rig: rig.put(group("g", 1, key=RACK)),
}


@pytest.mark.parametrize("event", WAKERS)
def test_a_parked_tree_is_woken_by_what_may_help_it(event):
    machines = [node(name, 1, labels={RACK: rack}) for name, rack in (("n0", "a"), ("n1", "a"), ("other", "b"))]
    rig = Rig(*machines, pod("filler", 1, node="n1"), *gang("g", 2, key=RACK))
    rig.carry_out(rig.run())
    rig.now += 20
    assert rig.plans() == []
    WAKERS[event](rig)
    assert names("Bind", rig.run())


STALE = {
    "the minimum rises": lambda rig: rig.put(group("g", 4, key=RACK)),
    "a running member goes": lambda rig: rig.delete("Pod", "default/old"),
    "a pending member goes": lambda rig: rig.delete("Pod", "default/g-1"),
    "a node leaves the rack": lambda rig: rig.put(node("n2", 1, labels={RACK: "b"})),
    "another pod takes a node": lambda rig: rig.put(pod("foreign", 1, node="n2")),
    "the group is deleted": lambda rig: rig.delete("Group", GROUP),
    "the group gets a parent": lambda rig: rig.put(group("g", 3, key=RACK, parent="top")),
}


@pytest.mark.parametrize("change", STALE)
def test_a_plan_made_from_a_stale_view_binds_no_member(change):
    machines = [node(f"n{index}", 1, labels={RACK: "a"}) for index in range(3)]
    rig = Rig(*machines, group("g", 3, key=RACK), member("old", "g", node="n0"), *members("g", 2))
    plans = rig.plans()
    assert len(plans[0].decisions[0].placements) == 2
    STALE[change](rig)
    rig.commit(plans)
    assert names("Bind", rig.run()) == []


def test_gangs_planned_side_by_side_commit_whole():
    gangs = [each for index in range(12) for each in gang(f"g{index:02}", 3)]
    rig = Rig(*nodes(16), *gangs, workers=2, batch_size=9)
    binds = only("Bind", rig.run())
    assert len({bind.node for bind in binds}) == len(binds) == 15
    assert len({bind.pod.key.rpartition("-")[0] for bind in binds}) == 5


def test_room_is_kept_for_the_whole_tree_while_its_victims_leave():
    rig = Rig(*nodes(3), pod("v0", 1, node="n0"), pod("v1", 1, node="n1"), *gang("g", 3, **HIGH))
    orders = rig.run()
    assert names("Evict", orders) == ["v0", "v1"]
    assert sorted(each.nominated for each in only("Report", orders)) == ["n0", "n1", "n2"]
    rig.carry_out(only("Report", orders))
    rig.put(pod("rival", 1, **HIGH))
    rig.delete("Pod", "default/v0")
    orders = rig.run(after=11)
    assert names("Bind", orders) == names("Evict", orders) == []
    rig.delete("Pod", "default/v1")
    assert names("Bind", rig.run()) == ["g-0", "g-1", "g-2"]


def test_a_tree_that_loses_a_member_gives_up_the_room_kept_for_it():
    rig = Rig(*nodes(2), pod("v", 1, node="n0"), *gang("g", 2, **HIGH))
    rig.run()
    rig.put(pod("lone", 1))
    assert names("Bind", rig.run()) == []
    rig.delete("Pod", "default/g-1")
    assert told(only("Bind", rig.run(after=2))) == ["Bind lone n1"]


def test_a_victim_gang_that_grows_under_the_plan_is_not_left_in_part():
    rig = Rig(*nodes(2), node("n2", 0), *running_gang("v", ["n0", "n1"], whole=True), pod("urgent", 1, **HIGH))
    plans = rig.plans()
    rig.put(member("v-late", "v", "0", node="n2"))
    rig.commit(plans)
    assert names("Evict", rig.run()) == ["v-0", "v-1", "v-late"]


def test_after_a_failed_bind_the_member_keeps_its_room_and_is_bound_again():
    rig, denied = half_bound()
    rig.put(pod("rival", 1))
    assert names("Bind", rig.run()) == []
    assert told(only("Bind", rig.run(after=2))) == told([denied])


def test_when_every_bind_fails_no_room_is_kept_and_no_member_binds_alone():
    rig = Rig(*nodes(2), *gang("g", 2))
    for bind in only("Bind", rig.run()):
        rig.owner.receive_failure(Failure(order=bind, status=403, message="denied"), rig.now)
    first, second = only("Withdraw", rig.run())
    rig.carry_out([first])
    assert names("Bind", rig.run(after=5)) == []
    rig.carry_out([second])
    rig.put(pod("lone", 1))
    assert names("Bind", rig.run()) == ["lone"]


@pytest.mark.parametrize("with_journal", [True, False])
def test_a_successor_finishes_a_half_bound_gang_before_an_older_pod(with_journal):
    rig = Rig(*nodes(3), *gang("g", 3))
    landed, *lost = only("Bind", rig.run())
    rig.carry_out([landed])
    rig.put(pod("a-older", 1))
    successor = Rig()
    successor.world = rig.world
    successor.owner.load(rig.world.records(), rig.journal if with_journal else (), 0)
    assert names("Bind", successor.run()) == names("Bind", lost)


def keep_refusing(rig, seconds):
    orders = []
    for _ in range(seconds // 10):
        orders += (more := rig.run(after=10))
        for bind in only("Bind", more):
            if bind.pod.key.startswith("default/g-"):
                refuse(rig, bind)
    return orders


def test_a_first_placement_that_stays_half_bound_is_undone():
    rig, _ = half_bound(**JOB)
    assert names("Evict", keep_refusing(rig, 110)) == []
    evictions = only("Evict", keep_refusing(rig, 20))
    assert names("Evict", evictions) == ["g-0", "g-1"]
    assert evictions[0].message == "PodGroup default/g was still short of its minimum after 120 seconds"
    rig.carry_out(evictions)
    rig.put(*(pod(f"lone-{index}", 1) for index in range(3)))
    assert len(only("Bind", rig.run(after=2))) == 3


def test_an_undoing_that_overdraws_the_cap_on_evictions_holds_back_no_pod_that_evicts_nobody():
    rig = Rig(*nodes(3), *gang("g", 3, **JOB), max_evictions_per_minute=1)
    *landed, denied = only("Bind", rig.run())
    rig.carry_out(landed)
    refuse(rig, denied)
    assert len(only("Evict", rig.run(after=121))) == 2
    rig.put(node("roomy", 2), pod("lone", 2))
    assert "lone" in names("Bind", rig.run())


def test_an_undoing_whose_eviction_is_refused_is_tried_again():
    rig, _ = half_bound(**JOB)
    refused, carried_out = only("Evict", keep_refusing(rig, 130))
    rig.carry_out([carried_out])
    rig.owner.receive_failure(Failure(order=refused, status=403, message="denied"), rig.now)
    assert names("Evict", rig.run() + rig.run(after=121)) == names("Evict", [refused])


def test_a_bind_that_outruns_the_undoing_is_undone_too():
    rig = Rig(*nodes(3), *gang("g", 3, **JOB))
    first, late, _ = only("Bind", rig.run())
    rig.carry_out([first])
    orders = rig.run() + rig.run(after=121)
    rig.carry_out([late, *only("Evict", orders)])
    rig.delete("Pod", "default/g-2")
    assert names("Evict", rig.run() + rig.run(after=121)) == names("Bind", [late])


@pytest.mark.parametrize("order", list(permutations("abc")), ids="".join)
def test_trees_and_lone_pods_of_one_age_go_in_the_order_given(order):
    units = {"a": gang("a", 2), "b": gang("b", 2, api="volcano"), "c": [pod("c-0", 2)]}
    rig = Rig(node("n", 2), *(each for name in order for each in units[name]))
    assert {name[0] for name in names("Bind", rig.run())} == {order[0]}


@pytest.mark.parametrize("removed", [True, False])
def test_a_tree_is_tried_again_when_the_node_that_pins_its_domain_is_removed_or_relabelled(removed):
    racks = [node(name, 1, labels={RACK: name}) for name in ("old", "new")]
    rig = Rig(*racks, group("g", 1, key=RACK), member("running", "g", node="old"), member("waiting", "g"))
    assert names("Bind", rig.run()) == []
    if removed:
        rig.delete("Node", "old")
    else:
        rig.put(node("old", 1, labels={RACK: "new"}))
    assert names("Bind", rig.run(after=11)) == ["waiting"]


@pytest.mark.parametrize("restarted", [False, True])
def test_members_pin_their_parents_domain_only_while_their_own_group_exists(restarted):
    """Only the group names the parent, so an owner that starts without it cannot know more. Both must agree."""
    racks = [node(name, cpu, labels={RACK: name}) for name, cpu in (("old", 1), ("new", 2))]
    child, running = running_gang("g", ["old"], parent="top")
    others = [*racks, composite("top", 1, key=RACK), running, *gang("sibling", 1, parent="top")]
    rig = Rig(*others, child)
    assert names("Bind", rig.run()) == []
    if restarted:
        rig = Rig(*others)
    else:
        rig.delete("Group", GROUP)
    rig.carry_out(orders := rig.run(after=11))
    assert told(only("Bind", orders)) == ["Bind sibling-0 new"]

    rig.put(child, member("late", "sibling"))
    rig.carry_out(orders := rig.run(after=11))
    assert names("Bind", orders) == names("Evict", orders) == []
    assert [each.reason for each in only("Report", orders)] == ["Unschedulable"]
    rig.delete("Pod", "default/g-0")
    assert told(only("Bind", rig.run(after=11))) == ["Bind late new"]


def test_a_child_that_its_parent_can_do_without_is_not_left_half_bound_either():
    rig = Rig(*nodes(3), composite("top", 1), *gang("a", 1, parent="top", **JOB), *gang("g", 2, parent="top", **JOB))
    binds = {bind.pod.key: bind for bind in only("Bind", rig.run())}
    denied = binds.pop("default/g-1")
    rig.carry_out(binds.values())
    refuse(rig, denied)
    rig.put(pod("rival", 1))
    orders = keep_refusing(rig, 110)
    assert "rival" not in names("Bind", orders)
    assert names("Evict", orders + keep_refusing(rig, 20)) == ["g-0"]


def test_members_that_nothing_would_recreate_are_named_and_left():
    rig, _ = half_bound()
    orders = keep_refusing(rig, 150)
    assert names("Evict", orders) == []
    assert "so they are still bound: g-0, g-1." in statuses(orders)["g"]["conditions"][0]["message"]
    rig.put(pod("lone", 1))
    assert names("Bind", rig.run()) == ["lone"]


def test_a_gang_that_has_run_is_never_undone():
    rig = Rig(*nodes(2), *gang("g", 2, **JOB))
    rig.carry_out(rig.run())
    rig.run()
    rig.delete("Pod", "default/g-1")
    rig.put(member("too-large", "g", 9, **JOB))
    assert names("Evict", rig.run() + rig.run(after=1000)) == []


STARTED = {"conditions": [{"type": "PodGroupInitiallyScheduled", "status": "True"}]}
EARLY, LATE = "2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("status", "created", "undone"), [(None, EARLY, True), (STARTED, EARLY, False), (None, LATE, False)]
)
def test_a_new_owner_tells_a_first_placement_from_a_replacement(status, created, undone):
    running = member("bound", "g", node="n0", status={"startTime": EARLY}, **JOB)
    rig = Rig(
        *nodes(1), group("g", 2, status=status), running, member("rest", "g", metadata={"creationTimestamp": created})
    )
    assert names("Evict", rig.run() + rig.run(after=121)) == ["bound"] * undone


def test_nothing_is_undone_while_the_owner_is_paused():
    rig, _ = half_bound(**JOB)
    rig.owner.paused = True
    assert names("Evict", rig.run(after=1000)) == []


def test_the_native_condition_is_false_with_the_reason_and_then_true_for_good():
    rig = Rig(*nodes(1), composite("top", 1), *gang("g", 2, parent="top"))
    (condition,) = settled_statuses(rig)["g"]["conditions"]
    assert (condition["type"], condition["status"], condition["reason"]) == (
        "PodGroupInitiallyScheduled",
        "False",
        "Unschedulable",
    )
    assert "is 1 member short" in condition["message"]
    rig.put(node("more", 1))
    found = settled_statuses(rig)
    assert [(each["type"], each["status"]) for name in ("top", "g") for each in found[name]["conditions"]] == [
        ("CompositePodGroupInitiallyScheduled", "True"),
        ("PodGroupInitiallyScheduled", "True"),
    ]
    rig.put(group("g", 2, parent="top", status=found["g"]), composite("top", 1) | {"status": found["top"]})
    rig.delete("Pod", "default/g-0")
    rig.put(member("too-large", "g", 9))
    assert settled_statuses(rig) == {}


def test_a_group_that_is_evicted_whole_is_marked_and_keeps_its_other_conditions():
    victim = [group("v", 2, whole=True, status=STARTED), *running_gang("v", ["n0", "n1"])[1:]]
    conditions = settled_statuses(Rig(*nodes(2), *victim, pod("urgent", 1, **HIGH)))["v"]["conditions"]
    assert [(each["type"], each["status"]) for each in conditions] == [
        ("PodGroupInitiallyScheduled", "True"),
        ("DisruptionTarget", "True"),
    ]


@pytest.mark.parametrize(("answers_to", "admitted"), [("volcano", True), ("berth", False)])
def test_an_empty_volcano_group_is_admitted_at_once_by_whoever_answers_to_volcano(answers_to, admitted):
    rig = Rig(group("g", 2, "volcano", queue="research"), scheduler_names=frozenset({answers_to}))
    found = statuses(rig.run())
    assert list(found) == ["g"] * admitted
    if admitted:
        assert found["g"]["phase"] == "Inqueue"
        assert found["g"]["conditions"][0]["message"] == "Berth does not enforce queue research"


@pytest.mark.parametrize(
    ("api", "phases"),
    [("volcano", ["Inqueue", "Running", "Completed"]), ("coscheduling", ["Scheduling", "Running", "Finished"])],
)
def test_a_phase_follows_the_gang_from_waiting_to_its_end(api, phases):
    rig = Rig(*nodes(1), *gang("g", 2, api=api))
    seen = [settled_statuses(rig)["g"]["phase"]]
    rig.put(node("more", 1))
    seen.append(settled_statuses(rig)["g"]["phase"])
    for name in ("g-0", "g-1"):
        rig.change(name, finished="Succeeded")
    assert [*seen, settled_statuses(rig)["g"]["phase"]] == phases


@pytest.mark.parametrize("api", ["berth", "coscheduling", "volcano"])
def test_another_schedulers_group_is_never_written_to(api):
    objects = [*running_gang("g", ["n0"], api=api, scheduler="other"), *gang("h", 2, api=api, scheduler="other")]
    rig = Rig(*nodes(3), *objects, scheduler_names=frozenset({"berth", "volcano"}))
    assert rig.run() + rig.run(after=10) + rig.run(after=1000) == []


def test_a_status_that_does_not_show_is_sent_again_but_not_for_ever():
    rig = Rig(group("g", 2, "volcano"))
    assert len(only("Patch", [order for _ in range(40) for order in rig.run(after=10)])) == 3


def test_a_pod_that_joins_or_leaves_a_group_is_queued_as_what_it_is_now():
    rig = Rig(group("g", 2), pod("joins", 1), member("leaves", "g"), member("stays", "g"))
    rig.run()
    rig.change("joins", group=GROUP)
    rig._show([replace(rig.world.objects["Pod", "default/leaves"], group="")])
    rig.put(*nodes(3))
    assert names("Bind", rig.run(after=11)) == ["joins", "leaves", "stays"]


def with_claims():
    pods = [member(f"g-{index}", "g", volumes=mounts(f"c{index}")) for index in range(2)]
    storage = [storage_class("dynamic", DRIVER), *(claim(f"c{index}", of="dynamic") for index in range(2))]
    rig = Rig(*nodes(4), *storage, group("g", 3), *pods, member("plain", "g"))
    orders = rig.run()
    assert {order.kind for order in orders} == {"PrepareVolumes"}
    return rig, orders


def test_no_member_binds_until_every_members_claims_are_bound():
    rig, (first, second) = with_claims()
    rig.carry_out([first])
    rig.put(member("surplus", "g"))
    assert names("Bind", rig.run()) == []
    rig.carry_out([second])
    assert names("Bind", rig.run()) == ["g-0", "g-1", "plain", "surplus"]


def test_a_claim_that_fails_frees_the_room_of_the_whole_gang():
    rig, _ = with_claims()
    rig.delete("PersistentVolumeClaim", "default/c1")
    withdrawals = only("Withdraw", rig.run())
    assert names("Withdraw", withdrawals) == ["g-0", "g-1", "plain"]
    for each in withdrawals:
        rig.carry_out([each])
        assert names("Bind", rig.run(after=2)) == []
    assert not rig.owner.cluster.pods and not rig.owner.cluster.nominees
