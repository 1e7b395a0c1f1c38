import random

from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import apart, node, pod, term, thing
from tests.support.random_clusters import random_node, random_pod
from tests.support.rules import objections
from tests.support.scheduling import explained, simulated


def running(name, cpu, on, priority=0, minute=0, **more):
    return pod(name, cpu, node=on, priority=priority, status={"startTime": f"2026-01-01T00:{minute:02}:00Z"}, **more)


def budget(app, allowed):
    spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": allowed}
    return thing("policy/v1", "PodDisruptionBudget", app, "default", spec=spec, status=status)


def plan(*objects):
    found = explained(*objects).preemption
    return found and (found.node, sorted(victim.name for victim in found.victims))


def test_a_pod_that_need_not_go_is_reprieved():
    residents = running("big", 2, "n", 1), running("small", 1, "n", 0), running("dear", 1, "n", 5)
    assert plan(node("n", 4), *residents, pod("p", 2, priority=9)) == ("n", ["big"])


def test_a_budget_outweighs_priority():
    guarded = running("guarded", 4, "a", 0, labels={"app": "db"})
    cluster = node("a"), node("b"), guarded, running("dearer", 4, "b", 5)
    assert plan(*cluster, budget("db", 0), pod("p", 4, priority=9)) == ("b", ["dearer"])
    assert plan(*cluster, budget("db", 1), pod("p", 4, priority=9)) == ("a", ["guarded"])


def test_fewer_victims_win_even_at_negative_priorities():
    many = [running(f"m{i}", 2, "a", -10) for i in range(2)]
    assert plan(node("a"), node("b"), *many, running("one", 4, "b", -10), pod("p", 4)) == ("b", ["one"])


def test_the_newest_victim_breaks_a_tie():
    cluster = node("a"), node("b"), running("old", 4, "a", minute=1), running("new", 4, "b", minute=2)
    assert plan(*cluster, pod("p", 4, priority=1)) == ("b", ["new"])


def test_no_preemption_where_it_cannot_help():
    cluster = node("n"), running("r", 4, "n")
    assert plan(*cluster, pod("equal", 1)) is None
    assert plan(*cluster, pod("huge", 5, priority=1)) is None
    assert "preemptionPolicy=Never" in explained(*cluster, pod("p", 1, priority=1, preemptionPolicy="Never")).message


def test_two_preemptors_never_spend_the_same_unit_of_a_budget():
    guarded = [running(f"db{i}", 4, f"n{i}", labels={"app": "db"}) for i in range(2)]
    cluster = *(node(f"n{i}") for i in range(3)), *guarded, running("other", 4, "n2", 5), budget("db", 1)
    result = simulated(*cluster, pod("p1", 4, priority=9), pod("p2", 4, priority=9))
    assert len(result.preempted) == 2
    assert "default/other" in result.preempted


def test_room_left_by_one_preemption_spares_the_next():
    cluster = node("a"), node("b"), running("x", 4, "a"), running("y", 4, "b")
    result = simulated(*cluster, pod("p1", 2, priority=9), pod("p2", 2, priority=9))
    assert (len(result.preempted), len(result.placements)) == (1, 2)


def test_anti_affinity_evicts_only_the_rival():
    residents = running("rival", 1, "n", labels={"app": "db"}), running("bystander", 1, "n", -5)
    assert plan(node("n"), *residents, pod("p", 1, priority=1, affinity=apart(term({"app": "db"})))) == ("n", ["rival"])


def by_dry_runs(probe, nodes, residents):
    """Upstream's procedure, node by node, on the independent checker."""
    costs = {}
    for name, home in nodes.items():
        first = objections(probe, home, nodes, residents)
        too_big = int(probe["spec"]["containers"][0]["resources"]["requests"]["cpu"]) > int(
            home["status"]["allocatable"]["cpu"]
        )
        lower = [
            r for r in residents if r["spec"]["nodeName"] == name and r["spec"]["priority"] < probe["spec"]["priority"]
        ]
        kept = [each for each in residents if each not in lower]
        if not first or too_big or first == ["affinity"] or objections(probe, home, nodes, kept):
            continue
        victims = []
        for each in sorted(lower, key=lambda r: (-r["spec"]["priority"], r["status"]["startTime"])):
            (victims if objections(probe, home, nodes, [*kept, each]) else kept).append(each)
        priorities = [each["spec"]["priority"] for each in victims]
        minute = int(victims[0]["status"]["startTime"][14:16])
        cost = (priorities[0], sum(each + 2**31 for each in priorities), len(victims), -minute)
        costs[cost] = (name, sorted(each["metadata"]["name"] for each in victims))
    return costs[min(costs)] if costs else None


@given(st.integers(0, 2**32))
def test_the_vector_search_finds_what_dry_runs_on_every_node_find(seed):
    dice = random.Random(seed)
    nodes = {f"n{i}": random_node(f"n{i}", dice) for i in range(4)}
    residents = [
        random_pod(
            f"r{i}",
            dice,
            (-5, 0, 3, 9),
            node=dice.choice(list(nodes)),
            status={"startTime": f"2026-01-01T00:{i:02}:00Z"},
        )
        for i in range(20)
    ]
    for probe in (random_pod("probe", dice, (1, 7)) for _ in range(6)):
        if (
            "podAffinity" not in probe["spec"].get("affinity", {})
            and not explained(*nodes.values(), *residents, probe).verdict.fits
        ):
            assert plan(*nodes.values(), *residents, probe) == by_dry_runs(probe, nodes, residents)
