"""Trees as preemptors, and gangs as victims."""

import random
from collections import Counter

import pytest

from berth.planner import preemption
from berth.plugins.config import default_profiles
from berth.whatif.simulate import simulate
from tests.support.builders import ZONE, apart, container, near, node, pod, records, term, thing
from tests.support.gangs import RACK, composite, gang, group, member, members, running_gang

HIGH = {"priority": 100}
WHOLE_APIS = ["coscheduling", "volcano"]


def run(*objects):
    result = simulate(records(*objects), default_profiles())
    assert not any("planning failed" in why for why in result.pending.values())
    return result


def evicted(*objects):
    return [key.removeprefix("default/") for key in run(*objects).preempted]


def nodes(count, cpu=1):
    return [node(f"n{index}", cpu) for index in range(count)]


def on(*numbers):
    return [f"n{number}" for number in numbers]


def budget(labels, allowed):
    spec, status = {"selector": {"matchLabels": labels}}, {"disruptionsAllowed": allowed}
    return thing("policy/v1", "PodDisruptionBudget", "budget", "default", spec=spec, status=status)


def test_a_tree_evicts_just_enough_and_the_lowest():
    running = [pod(f"p{index}", 1, node=f"n{index}", priority=priority) for index, priority in enumerate([5, 1, 9, 2])]
    result = run(*nodes(5), *running, *gang("g", 3, **HIGH))
    assert result.preempted == ["default/p1", "default/p3"]
    assert sorted(result.placements.values()) == on(1, 3, 4)


def test_a_tree_that_would_not_fit_even_then_evicts_nobody():
    running = [pod("low", 1, node="n0"), pod("peer", 1, node="n1", **HIGH)]
    result = run(
        *nodes(3),
        *running,
        composite("top", 2),
        *gang("a", 2, parent="top", **HIGH),
        *gang("b", 1, parent="top", **HIGH),
    )
    assert (result.placements, result.preempted) == ({}, [])


def test_a_tree_that_may_not_preempt_does_not():
    base = [*nodes(1), pod("low", 1, node="n0")]
    assert evicted(*base, *gang("g", 1, preemptionPolicy="Never", **HIGH)) == []
    assert evicted(*base, group("g", 1, preemptionPolicy="Never"), member("p", "g", **HIGH)) == []


def test_surplus_members_preempt_once_nothing_more_fits():
    running = [pod(f"p{index}", 1, node=f"n{index}", priority=index) for index in range(3)]
    result = run(*nodes(4), *running, group("g", None), *members("g", 3, **HIGH))
    assert (len(result.placements), result.preempted) == (3, ["default/p0", "default/p1"])


def test_victims_come_from_one_domain_the_one_that_needs_fewest():
    machines = [node(f"n{index}", 1, labels={RACK: str(index // 3)}) for index in range(9)]
    running = [pod(f"p{index}", 1, node=f"n{index}") for index in (0, 1, 2, 3, 6, 7)]
    assert evicted(*machines, *running, *gang("g", 3, key=RACK, **HIGH)) == ["p3"]


def test_a_tree_spares_a_disruption_budget_if_it_can():
    running = [pod("guarded", 1, node="n0", labels={"a": "b"}), pod("dearer", 1, node="n1", priority=5)]
    assert evicted(*nodes(2), *running, budget({"a": "b"}, 0), *gang("g", 1, **HIGH)) == ["dearer"]
    assert evicted(*nodes(2), *running, budget({"a": "b"}, 0), *gang("g", 2, **HIGH)) == ["dearer", "guarded"]


def test_a_second_cheap_place_on_a_node_is_taken_before_a_dear_one_on_the_next():
    running = [
        *(pod(f"large-{i}", 1, node="n0") for i in range(2)),
        *(pod(f"s{i}", "250m", node="n1") for i in range(8)),
    ]
    assert evicted(*nodes(2, 2), *running, *gang("g", 2, **HIGH)) == ["large-0", "large-1"]


def test_victims_that_still_fit_are_reprieved():
    running = [pod("big", 3, node="n0", priority=2), pod("small", 1, node="n0", priority=1)]
    assert evicted(*nodes(1, 4), *running, *gang("g", 3, **HIGH)) == ["big"]


def test_pods_that_a_rule_sets_against_a_member_are_evicted_and_no_others():
    ports = {"containers": [container(ports=[{"containerPort": 1, "hostPort": 1}])]}
    assert evicted(*nodes(2), pod("a", node="n0", **ports), pod("b", node="n0"), *gang("g", 2, **ports, **HIGH)) == [
        "a"
    ]
    zone = [node("n0", 1, zone="z"), node("n1", 4, zone="z"), pod("far", node="n0", labels={"x": "y"})]
    assert evicted(*zone, *gang("g", 2, 2, affinity=apart(term({"x": "y"}, ZONE)), **HIGH)) == ["far"]


def test_a_pod_that_members_must_be_near_is_not_evicted_from_under_them():
    peer = pod("peer", 1, node="n0", labels={"x": "y"})
    machines = [node(f"n{index}", 1, zone="z") for index in range(2)]
    result = run(*machines, peer, *gang("g", 2, affinity=near(term({"x": "y"}, ZONE)), **HIGH))
    assert (result.placements, result.preempted) == ({}, [])


def urgent(kind, count=1):
    return gang("urgent", count, **HIGH) if kind == "tree" else [pod(f"urgent-{i}", 1, **HIGH) for i in range(count)]


both_kinds = pytest.mark.parametrize("kind", ["tree", "lone"])


@both_kinds
def test_a_group_with_disruption_mode_all_goes_whole(kind):
    victim = running_gang("v", on(0, 1, 2), minimum=2, whole=True)
    assert evicted(*nodes(3), *victim, *urgent(kind)) == ["v-0", "v-1", "v-2"]
    assert len(evicted(*nodes(3), *running_gang("v", on(0, 1, 2)), *urgent(kind))) == 1


@both_kinds
def test_the_highest_ancestor_with_mode_all_is_the_victim(kind):
    tree = [composite("root", 1), composite("mid", 2, parent="root", whole=True)]
    leaves = [
        each for name, at in (("a", 0), ("b", 1)) for each in running_gang(name, on(at), parent="mid", whole=True)
    ]
    aside = running_gang("c", on(2), "0", parent="root")
    assert evicted(*nodes(2), node("n2", 0), *tree, *leaves, *aside, *urgent(kind)) == ["a-0", "b-0"]


@both_kinds
@pytest.mark.parametrize("api", WHOLE_APIS)
@pytest.mark.parametrize(("wanted", "lost"), [(1, 1), (2, 2), (3, 4)])
def test_a_victim_loses_its_surplus_first_and_then_goes_whole(kind, api, wanted, lost):
    assert (
        len(evicted(*nodes(4), *running_gang("v", on(0, 1, 2, 3), api=api, minimum=2), *urgent(kind, wanted))) == lost
    )


@both_kinds
def test_a_member_that_its_role_needs_is_no_surplus(kind):
    pods = [
        member(f"v-{at}", "v", api="volcano", role=role, node=f"n{at}") for at, role in enumerate(["ps", "ps", "w"])
    ]
    assert evicted(*nodes(3), group("v", 2, "volcano", minTaskMember={"ps": 2}), *pods, *urgent(kind)) == ["v-2"]


@both_kinds
def test_a_gang_with_a_member_that_outranks_the_preemptor_is_not_broken(kind):
    pods = [member("low", "v", api="volcano", node="n0"), member("top", "v", api="volcano", node="n1", priority=900)]
    assert evicted(*nodes(2), group("v", 2, "volcano"), *pods, *urgent(kind)) == []


@both_kinds
@pytest.mark.parametrize("api", ["berth", *WHOLE_APIS])
def test_lone_pods_go_before_a_gang_is_broken(kind, api):
    lone = [pod(f"p{index}", "250m", node="n2") for index in range(4)]
    assert evicted(*nodes(3), *running_gang("v", on(0, 1), api=api), *lone, *urgent(kind)) == ["p0", "p1", "p2", "p3"]


@pytest.mark.parametrize(("wanted", "broken"), [(1, "a"), (2, "a"), (3, "c"), (4, "c"), (5, "d"), (8, "ad"), (9, "cd")])
def test_as_few_gangs_as_possible_are_broken_and_the_smallest(wanted, broken):
    homes = {"a": on(0, 1), "c": on(2, 3, 4, 5), "d": on(*range(6, 12))}
    victims = [each for name, where in homes.items() for each in running_gang(name, where, api="volcano")]
    assert {name[0] for name in evicted(*nodes(12), *victims, *urgent("tree", wanted))} == set(broken)


def test_a_lone_pod_is_spared_when_the_gang_that_has_to_go_makes_room_enough():
    victims = [*running_gang("v", on(0, 1, 2), api="volcano"), pod("lone", 1, node="n3")]
    assert evicted(*nodes(4), *victims, *urgent("tree", 3)) == ["v-0", "v-1", "v-2"]


def test_the_rack_that_breaks_one_gang_is_taken_over_one_that_breaks_two():
    machines = [node(f"n{index}", 1, labels={RACK: str(index // 4)}) for index in range(8)]
    homes = {"a": on(0, 1), "b": on(2, 3), "c": on(4, 5, 6, 7)}
    victims = [each for name, where in homes.items() for each in running_gang(name, where, api="volcano")]
    assert {name[0] for name in evicted(*machines, *victims, *gang("g", 4, key=RACK, **HIGH))} == {"c"}


def test_a_cluster_full_of_gangs_costs_a_lone_preemptor_one_dry_run(monkeypatch):
    runs, dry_run = [], preemption._Search._dry_run
    monkeypatch.setattr(preemption._Search, "_dry_run", lambda *args: runs.append(1) or dry_run(*args))
    victims = [
        each
        for at in range(0, 60, 3)
        for name in "ab"
        for each in running_gang(f"{name}{at}", on(at, at + 1, at + 2), api="volcano")
    ]
    assert len(evicted(*nodes(60, 2), *victims, pod("urgent", 2, **HIGH))) == 6
    assert len(runs) == 1


@pytest.mark.parametrize("seed", range(150))
def test_random_preemptions_leave_no_gang_in_part_and_evict_only_for_a_whole_tree(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 6)
    free, objects, rules = dict.fromkeys(on(*range(count)), 4), [], {}
    machines = [node(name, 4, labels={RACK: str(rng.randrange(2))}) for name in free]
    for name in "abcdefg":
        cpu, homes, priority = rng.randint(1, 2), [], rng.choice([0, 0, 1, 200])
        for _ in range(rng.randint(1, 4)):
            if options := [where for where, room in free.items() if room >= cpu]:
                homes.append(rng.choice(options))
                free[homes[-1]] -= cpu
        if homes:
            api, minimum = rng.choice(["berth", "volcano"]), rng.randint(1, len(homes))
            whole = api == "berth" and rng.random() < 0.5
            objects += running_gang(name, homes, cpu, api, minimum=minimum, whole=whole, priority=priority)
            rules[name] = (homes, cpu, priority, len(homes) if whole else minimum if api == "volcano" else 0)
    size, cpu, key = rng.randint(1, 5), rng.randint(1, 4), rng.choice([None, RACK])
    result = run(*machines, *objects, *gang("urgent", size, cpu, key=key, **HIGH))

    lost = Counter(victim.removeprefix("default/")[0] for victim in result.preempted)
    ceiling = dict(free)
    for name, (homes, each, priority, least) in rules.items():
        assert not lost[name] or priority < 100
        assert len(homes) - lost[name] >= least or lost[name] == len(homes)
        for index, home in enumerate(homes):
            free[home] += each * (f"default/{name}-{index}" in result.preempted)
            ceiling[home] += each * (priority < 100)
    places = Counter()
    for machine in machines:
        places[key and machine["metadata"]["labels"][key]] += ceiling[machine["metadata"]["name"]] // cpu
    assert len(result.placements) == (size if max(places.values()) >= size else 0)
    assert result.placements or not result.preempted
    assert all(free[where] >= cpu * taken for where, taken in Counter(result.placements.values()).items())
