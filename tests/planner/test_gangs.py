"""Placing trees of pod groups, through `simulate`."""

import pytest

from berth.plugins.config import default_profiles, profiles_from
from berth.queue import readiness
from berth.whatif.simulate import simulate
from tests.support.builders import GPU, ZONE, apart, container, near, node, pod, records, spread, taint, term
from tests.support.gangs import APIS, BLOCK, RACK, composite, gang, group, member, members, running_gang


def run(*objects, profiles=None):
    return simulate(records(*objects), profiles or default_profiles())


def placed(*objects):
    return {key.removeprefix("default/"): where for key, where in run(*objects).placements.items()}


def why(*objects):
    result = run(*objects)
    assert not result.placements
    (message,) = set(result.pending.values())
    return message


def nodes(count, cpu=1, **more):
    return [node(f"n{index}", cpu, **more) for index in range(count)]


def racks(**sizes):
    return [node(f"{rack}{index}", 1, labels={RACK: rack}) for rack, size in sizes.items() for index in range(size)]


def racks_used(placements, prefix=""):
    return {where[0] for name, where in placements.items() if name.startswith(prefix)}


@pytest.mark.parametrize("api", APIS)
def test_leaders_that_arrive_first_take_no_room_without_their_workers(api):
    asks = {"requests": {GPU: 1}}
    groups = [group(f"g{index}", 2, api) for index in range(4)]
    pods = [member(f"{role}-{index}", f"g{index}", api=api, **asks) for role in ("lead", "work") for index in range(4)]
    found = placed(*nodes(4, resources={GPU: "1"}), *groups, *pods)
    assert len(found) == 4
    assert all((f"lead-{index}" in found) == (f"work-{index}" in found) for index in range(4))


@pytest.mark.parametrize("api", APIS)
def test_a_gang_that_is_one_short_leaves_its_room_to_an_ordinary_pod(api):
    result = run(
        *nodes(9), *gang("big", 10, api=api), pod("later", 1, metadata={"creationTimestamp": "2030-01-01T00:00:00Z"})
    )
    assert list(result.placements) == ["default/later"]
    assert len(result.pending) == 10


@pytest.mark.parametrize("api", APIS)
def test_a_member_that_has_succeeded_counts_for_a_replacement(api):
    done = member("done", "g", api=api, node="n0", status={"phase": "Succeeded"})
    failed = member("failed", "g", api=api, node="n0", status={"phase": "Failed"})
    rest = [*nodes(2), group("g", 3, api), failed, member("runs", "g", api=api, node="n1"), member("new", "g", api=api)]
    assert placed(done, *rest) == {"new": "n0"}
    assert why(*rest) == "waiting for PodGroup default/g to have 3 members"


def test_a_member_that_is_being_deleted_does_not_count():
    leaving = member("old", "g", node="n0", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})
    assert "waiting for" in why(*nodes(3), group("g", 2), leaving, member("new", "g"))


def test_the_message_says_how_short_the_gang_is_and_why():
    assert why(*nodes(9), node("other", taints=[taint("x")]), *gang("big", 10)).startswith(
        "PodGroup default/big is 1 member short: it needs 10, and has room for 9. "
        "For the next: 0/10 nodes are available: 1 node(s) had untolerated taint"
    )


@pytest.mark.parametrize(("minimum", "expected"), [(None, 3), (2, 3), (3, 3), (4, 0)])
def test_members_beyond_the_minimum_are_placed_as_they_fit(minimum, expected):
    assert len(placed(*nodes(3), group("g", minimum), *members("g", 5))) == expected


def test_one_childs_surplus_does_not_starve_its_siblings_minimum():
    found = placed(*nodes(4), composite("top", 2), *gang("a", 4, minimum=1, parent="top"), *gang("b", 2, parent="top"))
    assert sorted(found) == ["a-0", "a-1", "b-0", "b-1"]


def test_the_hardest_member_is_placed_first():
    objects = [node("large", 4), node("small", 1), group("g", 2), member("a-light", "g", 1), member("b-heavy", "g", 4)]
    assert placed(*objects) == {"a-light": "small", "b-heavy": "large"}


def test_a_packing_that_no_greedy_order_finds():
    sizes = [5, 4, 3, 3, 3, 2]
    pods = [member(f"p{index}", "g", cpu) for index, cpu in enumerate(sizes)]
    assert len(placed(*nodes(2, 10), group("g", 6), *pods)) == 6


def test_children_that_fit_together_are_chosen_over_one_that_fits_alone():
    gpu = {"requests": {GPU: 1}, "parent": "top"}
    children = [
        *gang("a", 1, 2, **gpu),
        *gang("b", 2, 1, parent="top", nodeSelector={"pool": "x"}),
        *gang("c", 1, 1, **gpu),
    ]
    found = placed(node("n", 3, resources={GPU: "1"}, labels={"pool": "x"}), composite("top", 2), *children)
    assert sorted(found) == ["b-0", "b-1", "c-0"]


@pytest.mark.parametrize("minimum", [None, 1])
def test_a_child_that_is_not_needed_is_placed_whole_or_not_at_all(minimum):
    children = [each for name in "abc" for each in gang(name, 2, parent="top")]
    result = run(*nodes(5), composite("top", minimum), *children)
    assert len(result.placements) == 4
    assert len({key.rpartition("-")[0] for key in result.pending}) == 1


def test_a_child_with_too_few_members_waits_while_its_siblings_run():
    result = run(*nodes(5), composite("top", 1), *gang("a", 2, parent="top"), *gang("b", 1, minimum=2, parent="top"))
    assert result.pending == {"default/b-0": "waiting for PodGroup default/b to have 2 members"}


def test_minimums_hold_through_four_levels():
    chain = [composite("l1", 1), composite("l2", 1, parent="l1"), composite("l3", 2, parent="l2")]
    leaves = [*gang("a", 2, parent="l3"), *gang("b", 2, parent="l3")]
    assert len(placed(*nodes(4), *chain, *leaves)) == 4
    assert "is 1 member short" in why(*nodes(3), *chain, *leaves)


def test_a_group_takes_the_tightest_domain_that_holds_it():
    assert racks_used(placed(*racks(a=8, b=2, c=4, d=5), *gang("g", 3, key=RACK))) == {"c"}


def test_the_domain_is_chosen_for_all_members_and_not_for_the_minimum():
    found = placed(*racks(a=1, b=3, c=9, d=4), group("g", None, key=RACK), *members("g", 4))
    assert (len(found), racks_used(found)) == (4, {"d"})


def test_where_no_domain_holds_all_the_roomiest_is_taken():
    found = placed(*racks(a=2, b=3), *gang("g", 5, minimum=2, key=RACK))
    assert (len(found), racks_used(found)) == (3, {"b"})


def test_a_domain_is_judged_by_the_members_own_rules():
    machines = [node("a0", 8, labels={RACK: "a"}), *(node(f"b{index}", 8, labels={RACK: "b"}) for index in range(3))]
    ports = {"containers": [container(ports=[{"containerPort": 1, "hostPort": 1}])]}
    for rule in ({"labels": {"x": "y"}, "affinity": apart(term({"x": "y"}))}, ports):
        assert sorted(placed(*machines, *gang("g", 3, key=RACK, **rule)).values()) == ["b0", "b1", "b2"]


def test_running_members_pin_the_domain():
    objects = [group("g", 2, key=RACK), member("old", "g", node="b0"), member("new", "g")]
    assert racks_used(placed(*racks(a=2, b=9), *objects)) == {"b"}
    assert "1 Insufficient cpu, 2 node(s) were outside" in why(*racks(a=2, b=1), *objects)


def test_running_members_in_two_domains_hold_the_rest():
    running = [member("x", "g", node="a0"), member("y", "g", node="b0")]
    assert "in several" in why(*racks(a=2, b=2), group("g", 3, key=RACK), *running, member("new", "g"))


def test_a_node_without_the_key_is_in_no_domain():
    assert "no node that it may use has that label" in why(*nodes(4), *gang("g", 2, key=RACK))


def test_a_group_whose_members_have_all_succeeded_still_keeps_to_one_domain():
    done = member("done", "g", node="a0", status={"phase": "Succeeded"})
    assert len(racks_used(placed(*racks(a=3, b=3), group("g", 1, key=RACK), done, *members("g", 5)))) == 1
    top = [composite("top", 1, key=RACK), group("g", 1, parent="top"), done]
    assert (
        len(racks_used(placed(*racks(a=3, b=3), *top, *gang("x", 2, parent="top"), *gang("y", 2, parent="top")))) == 1
    )


def test_children_take_racks_inside_their_parents_block():
    layout = {"a": ("x", 4), "b": ("x", 1), "c": ("y", 2), "d": ("y", 3)}
    machines = [
        node(f"{rack}{index}", 1, labels={RACK: rack, BLOCK: block})
        for rack, (block, size) in layout.items()
        for index in range(size)
    ]
    children = [*gang("p", 2, parent="top", key=RACK), *gang("q", 3, parent="top", key=RACK)]
    found = placed(*machines, composite("top", 2, key=BLOCK), *children)
    assert (racks_used(found, "p"), racks_used(found, "q")) == ({"c"}, {"d"})


def test_members_wait_for_the_member_that_they_must_be_near():
    machines = [node(f"n{index}", 2, zone=f"z{index % 2}") for index in range(3)]
    workers = members("g", 3, affinity=near(term({"role": "lead"}, ZONE)))
    found = placed(*machines, group("g", 4), *workers, member("z-lead", "g", labels={"role": "lead"}))
    assert set(found.values()) == {"n0", "n2"}


def test_members_that_share_a_spread_rule_take_turns():
    rule = {"labels": {"app": "x"}, "topologySpreadConstraints": [spread({"app": "x"})]}
    machines = [node("a", 3, zone="a", resources={GPU: "3"}), node("b", 9, zone="b")]
    with_gpu = members("g", 3, requests={GPU: 1}, **rule)
    assert len(placed(*machines, group("g", 6), *with_gpu, *members("g", 3, start=3, **rule))) == 6


def test_members_that_differ_only_in_a_label_that_a_running_pod_repels_are_told_apart():
    guard = pod("guard", node="n0", affinity=apart(term({"index": "1"})))
    pods = [member(f"g-{index}", "g", labels={"index": str(index)}) for index in range(2)]
    assert placed(*nodes(2), guard, group("g", 2), *pods) == {"g-0": "n0", "g-1": "n1"}


def test_the_scoring_strategy_spreads_or_packs_a_gang():
    objects = [*nodes(12, 4), *gang("g", 12)]
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    balance = {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    packing = profiles_from(config | {"profiles": [{"plugins": balance, "pluginConfig": [fit]}]})
    assert len(set(run(*objects).placements.values())) == 12
    assert len(set(run(*objects, profiles=packing).placements.values())) == 3


def volcano_roles(**counts):
    return [
        member(f"{role}-{i}", "g", cpu, "volcano", role=role) for role, (n, cpu) in counts.items() for i in range(n)
    ]


def test_each_role_has_its_own_minimum():
    spec = group("g", 3, "volcano", minTaskMember={"ps": 1})
    assert sorted(placed(node("n", 4), spec, *volcano_roles(ps=(1, 2), worker=(4, 1)))) == [
        "ps-0",
        "worker-0",
        "worker-1",
    ]
    assert "1 member short (1 of role ps)" in why(node("n", 4), spec, *volcano_roles(ps=(1, 5), worker=(4, 1)))
    assert "3 members (1 of role ps)" in why(node("n", 4), spec, *volcano_roles(worker=(4, 1)))


@pytest.mark.parametrize("api", ["coscheduling", "volcano"])
def test_a_driver_starts_only_if_its_executors_would_find_room(api):
    def application(name):
        return [group(name, 1, api, minResources={"cpu": "5"}), member(f"{name}-driver", name, api=api)]

    assert "needs 5 of cpu for its minResources, and the cluster has 4 free" in why(*nodes(4), *application("a"))
    result = run(*nodes(8), *application("a"), *application("b"))
    assert list(result.placements) == ["default/a-driver"]
    assert "has 3 free, after what other groups have been promised" in result.pending["default/b-driver"]
    started = [group("a", 1, api, minResources={"cpu": "5"}), member("driver", "a", api=api, node="n0")]
    assert len(placed(*nodes(3), *started, *members("a", 4, api=api))) == 2


def test_a_gated_member_does_not_make_up_the_minimum():
    gated = member("gated", "g", schedulingGates=[{"name": "example.test/quota"}])
    assert run(*nodes(3), group("g", 2), member("free", "g"), gated).pending == {
        "default/free": "waiting for PodGroup default/g to have 2 members",
        "default/gated": "waiting for scheduling gates: [example.test/quota]",
    }
    assert list(placed(*nodes(3), group("g", 1), member("free", "g"), gated)) == ["free"]


HELD = {
    "waiting for PodGroup default/g, which does not exist": [],
    "waiting for CompositePodGroup default/top, which does not exist": [group("g", 1, parent="top")],
    "form a cycle": [group("g", 1, parent="x"), composite("x", 1, parent="y"), composite("y", 1, parent="x")],
    "deeper than 4": [
        group("g", 1, parent="c3"),
        *(composite(f"c{index}", 1, parent=index and f"c{index - 1}") for index in range(4)),
    ],
    "a rule that Berth lacks: spec.resourceClaims": [group("g", 1, resourceClaims=[{"name": "gpu"}])],
    "exactly one of basic and gang": [group("g", 1, schedulingPolicy={})],
    "priority 7, and members with another (0)": [group("g", 1, priority=7)],
    "different priorities (0, 5)": [group("g", 1), member("other", "g", priority=5, node="n0")],
    "different scheduler names": [group("g", 1), member("other", "g", scheduler="x", node="n0")],
    "different preemption policies": [group("g", 1), member("other", "g", preemptionPolicy="Never", node="n0")],
    "several Workloads": [
        composite("top", 1, workloadRef={"workloadName": "a"}),
        group("g", 1, parent="top", workloadRef={"workloadName": "b"}),
    ],
}


@pytest.mark.parametrize("message", HELD)
def test_a_faulty_tree_holds_only_itself_and_says_why(message):
    result = run(*nodes(4), *HELD[message], member("held", "g"), *gang("fine", 2))
    assert sorted(result.placements) == ["default/fine-0", "default/fine-1"]
    assert message in result.pending["default/held"]


def test_a_gang_past_the_size_limit_is_refused_and_surplus_past_it_takes_turns(monkeypatch):
    monkeypatch.setattr(readiness, "MAX_MEMBERS", 4)
    assert "needs 5 pods at once, and Berth places at most 4" in why(*nodes(9), *gang("g", 5))
    assert len(placed(*nodes(9), *gang("g", 9, minimum=3))) == 9


def test_the_rest_of_a_half_bound_gang_goes_before_an_older_pod():
    half = [group("g", 2), member("bound", "g", node="n0"), member("rest", "g")]
    assert placed(*nodes(2), pod("a-older", 1), *half) == {"rest": "n1"}


def test_a_running_gang_is_left_alone_when_its_minimum_cannot_be_met():
    result = run(*nodes(2), *running_gang("g", ["n0", "n1"], minimum=3), member("more", "g"))
    assert (result.placements, result.preempted) == ({}, [])
