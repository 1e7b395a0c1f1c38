"""Whatever is kept current in place must equal a recount, and a fork must leave no trace."""

import copy
import random
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from berth.planner.placing import find_place, total_scores
from berth.planner.preemption import Preemption
from berth.planner.verdict import Verdict
from berth.plugins.config import default_profiles
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.state import counts, usage
from berth.state.cluster import Cluster
from berth.state.records import Deleted
from berth.whatif.explain import explain_pod
from tests.support.builders import ZONE, apart, namespace, node, pod, records, service, spread, term, thing
from tests.support.random_clusters import APPS, random_node, random_pod
from tests.support.rules import objections

PROFILE = default_profiles().fallback
seeds = st.integers(0, 2**32)


def random_change(dice):
    node_name, pod_name, app = f"n{dice.randrange(7)}", f"p{dice.randrange(25)}", dice.choice(APPS)
    leaving = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if dice.random() < 0.1 else None
    budget = {"spec": {"selector": {"matchLabels": {"app": app}}}, "status": {"disruptionsAllowed": dice.randrange(2)}}
    made = [
        *[random_pod(pod_name, dice, (0, 5), node=node_name, metadata=leaving) for _ in range(5)],
        random_pod(pod_name, dice, (5, 9), status={"nominatedNodeName": node_name}),
        *[random_node(node_name, dice) for _ in range(2)],
        namespace("default", {"env": dice.choice(["prod", "test"])}),
        service(app, {"app": app}),
        thing("policy/v1", "PodDisruptionBudget", app, "default", **budget),
    ]
    (record,) = records(dice.choice(made))
    return Deleted(of_kind=record.kind, key=record.key) if dice.random() < 0.2 else record


def probes(dice):
    in_prod = apart(term({"app": "web"}, ZONE, namespaceSelector={"matchLabels": {"env": "prod"}}))
    return records(*(random_pod(f"probe{i}", dice, (0, 7)) for i in range(5)), pod("picky", affinity=in_prod))


def view(cluster, pods):
    return [explain_pod(each, PROFILE, cluster).as_json() for each in pods]


@given(seeds)
def test_changes_in_place_give_what_a_recount_gives(seed):
    dice = random.Random(seed)
    cluster, pods = Cluster(), probes(dice)
    for _ in range(8):
        for _ in range(dice.randint(1, 15)):
            cluster.apply(random_change(dice))
        assert view(cluster, pods) == view(Cluster(cluster.records()), pods)


@given(seeds)
def test_a_reverted_fork_leaves_its_parent_as_it_was(seed):
    dice = random.Random(seed)
    cluster, pods = Cluster(random_change(dice) for _ in range(40)), probes(dice)
    parents = []
    for _ in range(10):
        step = dice.choice(["fork", "fork", "revert", "commit"])
        if step == "fork":
            parents.append((list(cluster.nodes.names), view(cluster, pods)))
            cluster.fork()
        elif parents and step == "commit":
            parents.pop()
            cluster.commit()
        elif parents:
            cluster.revert()
            assert (cluster.nodes.names, view(cluster, pods)) == parents.pop()
        for _ in range(dice.randint(0, 8)):
            cluster.apply(random_change(dice))


@given(seeds)
def test_the_filters_agree_with_a_plain_reading_of_the_rules(seed):
    dice = random.Random(seed)
    nodes = {f"n{i}": random_node(f"n{i}", dice) for i in range(6)}
    running = [random_pod(f"r{i}", dice, (0, 5), node=dice.choice(list(nodes))) for i in range(dice.randint(0, 16))]
    cluster = Cluster(records(*nodes.values(), *running))
    for probe in (random_pod(f"probe{i}", dice, (7,)) for i in range(10)):
        found = explain_pod(records(probe)[0], PROFILE, cluster)
        assert found.feasible == [name for name, each in nodes.items() if not objections(probe, each, nodes, running)]
        if isinstance(plan := found.preemption, Preemption):
            victims = {victim.name for victim in plan.victims}
            rest = [each for each in running if each["metadata"]["name"] not in victims]
            assert not objections(probe, nodes[plan.node], nodes, rest)


def test_rescoring_only_changed_nodes_gives_the_full_scores(monkeypatch):
    monkeypatch.setattr(usage, "_TRAIL_LENGTH", 16)
    dice = random.Random(1)
    cluster = Cluster(records(*(random_node(f"n{i}", dice) for i in range(400))))
    (probe,) = records(pod("probe", 1, "1Gi"))
    everywhere = np.ones(400, bool)
    for step in range(60):
        for _ in range(dice.choice([0, 1, 1, 5, 70])):
            cluster.apply(*records(pod(f"p{dice.randrange(300)}", 1, "2Gi", node=f"n{dice.randrange(400)}")))
        if step % 20 == 19:
            cluster.apply(*records(random_node(f"n{dice.randrange(400)}", dice)))
        for start, stop in ((0, 400), (100, 400)):
            kept, afresh = (
                total_scores(Verdict(probe, 400, nodes, everywhere[start:]), PROFILE, cluster)
                for nodes in (slice(start, stop), np.arange(start, stop))
            )
            assert np.array_equal(kept, afresh)


def test_a_count_that_was_dropped_from_the_cache_is_counted_again(monkeypatch):
    monkeypatch.setattr(counts, "_MAX_TALLIES", 2)
    cluster = Cluster(records(node("a", zone="a"), node("b", zone="b")))
    pods = records(*(pod(app, labels={"app": app}, topologySpreadConstraints=[spread({"app": app})]) for app in APPS))
    view(cluster, pods)
    for record in records(*(pod(f"{app}-0", labels={"app": app}, node="a") for app in APPS)):
        cluster.apply(record)
    assert [each["feasible"] for each in view(cluster, pods)] == [["b"]] * len(APPS)


def test_a_pod_counts_once_its_node_arrives():
    cluster = Cluster(records(pod("early", 3, node="n"), node("n", 4)))
    assert view(cluster, records(pod("p", 2)))[0]["rejected"] == {"n": ["Insufficient cpu"]}


@given(seeds)
def test_the_shortcut_past_the_resource_check_never_skips_a_node_that_is_short(seed):
    dice, cluster = random.Random(seed), Cluster()
    for _ in range(60):
        cluster.apply(random_change(dice))
        for resource in ("cpu", "memory", "pods", "unknown"):
            cluster.usage[resource].next_survey *= dice.random() < 0.7
            if free := cluster.usage[resource].free[cluster.nodes.all].tolist():
                assert not cluster.usage.all_have_free(resource, min(free) + 1)


def test_requests_whose_sum_passes_64_bits_fill_their_node_and_can_be_taken_back():
    cluster = Cluster(records(node("n", memory="1Gi")))
    (huge,) = records(pod("huge", memory="1Ei", node="n"))
    with cluster.trial():
        for index in range(5000):
            cluster.apply(replace(huge, key=f"default/huge-{index}"))
        assert cluster.usage["memory"].free[0] < -(2**61)
    assert cluster.usage["memory"].free[0] == 2**30


def test_a_deep_copy_counts_apart_from_its_original():
    cluster = Cluster(records(node("n", 4)))
    copied = copy.deepcopy(cluster)
    copied.apply(*records(pod("p", 1, node="n")))
    assert (cluster.usage["cpu"].free[0], copied.usage["cpu"].free[0]) == (4000, 3000)


def test_a_score_that_replaces_a_resource_scorers_is_asked_for_every_pod():
    class ByWish(NodeResourcesFit):
        def score(self, pod, cluster, nodes, feasible):
            return cluster.nodes.rate(cluster.nodes.label(ZONE), lambda zone: 100 * (zone == pod.labels["wish"]))[nodes]

    profile = replace(PROFILE, scorers=((ByWish(ByWish.Args()), 1),))
    cluster = Cluster(records(*(node(f"{zone}{i}", zone=zone) for zone in "ab" for i in range(150))))
    pods = records(*(pod(f"p{i}", 1, labels={"wish": zone}) for i, zone in enumerate("aabb")))
    assert [find_place(each, profile, cluster).node[0] for each in pods] == list("aabb")
