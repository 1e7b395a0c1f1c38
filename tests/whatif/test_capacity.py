import random
from itertools import islice

import pytest

from berth.errors import InputError
from berth.planner.placing import find_place
from berth.planner.verdict import Verdict
from berth.plugins.config import profiles_from
from berth.whatif.capacity import capacity, count_copies, take_room
from berth.whatif.room import is_countable
from tests.support.builders import GPU, HOST, ZONE, apart, near, node, pod, spread, taint, term, thing
from tests.support.random_clusters import random_node, random_pod
from tests.whatif.helpers import (
    attach_limit,
    claim_spec,
    copies_of,
    sandbox,
    settled,
    storage_class,
    workload,
)

WEB = {"app": "web"}


def one_by_one(box, copies):
    """How many the planner places, and what it says of the next."""
    with box.cluster.trial():
        for number, (each, _) in enumerate(islice(copies.for_cluster(box.cluster), 5000)):
            found = find_place(each, box.profiles.of(each), box.cluster)
            if isinstance(found, Verdict):
                return number, found
            box.put(each, found)
    raise AssertionError("the cluster never filled")


def _subject(dice):
    rule = spread(WEB, dice.choice([ZONE, HOST, "disk"]), dice.randint(1, 3))
    rule |= dice.choice([{}, {"minDomains": 3}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}])
    spec = {"topologySpreadConstraints": [rule]} if dice.random() < 0.6 else {}
    spec |= dice.choice([{}, {}, {"nodeSelector": {"disk": "ssd"}}])
    spec |= dice.choice([{}, {}, {"affinity": near(term(WEB, ZONE))}, {"affinity": apart(term({"app": "db"}))}])
    return pod("new", dice.choice(["300m", "1"]), dice.choice([None, "3Gi"]), labels=WEB, **spec)


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_the_count_is_what_placing_one_by_one_gives(first_seed):
    counted = 0
    for seed in range(first_seed, first_seed + 100):
        dice = random.Random(seed)
        nodes = [random_node(f"n{n}", dice) for n in range(dice.randint(1, 8))]
        running = [random_pod(f"p{n}", dice, node=f"n{dice.randrange(len(nodes))}") for n in range(dice.randint(0, 9))]
        if seed % 7 == 0:
            running.append(random_pod("nominee", dice, status={"nominatedNodeName": "n0"}))
        box = sandbox(*nodes, *running)
        copies = copies_of(_subject(dice) if seed % 3 else random_pod("new", dice))
        if not dict(copies.make(0).pod.shape.requests.real).get("cpu"):
            continue
        expected, refusal = one_by_one(box, copies)
        found = capacity(box, copies)
        assert (found.copies, count_copies(box, copies)) == (expected, expected), seed
        assert found.message is not None, seed
        subject = copies.make(0).pod
        if not box.profiles.of(subject).couples(subject):
            assert found.message == refusal.message(), seed
        bound = dice.randint(0, expected + 1)
        bounded = capacity(box, copies, bound)
        assert bounded.copies == count_copies(box, copies, bound) == min(bound, expected), seed
        assert (bounded.message is None) == (bound < expected), seed
        counted += is_countable(subject, box.profiles.of(subject), box.cluster)
    assert counted > 40


def test_what_runs_out_first_is_judged_on_the_nodes_that_take_copies():
    closed = [node(f"closed{n}", taints=[taint("reserved")]) for n in range(5)]
    box = sandbox(node("a", 8, "4Gi"), node("b", 8, "6Gi"), node("c", 1), *closed)
    found = capacity(box, copies_of(pod("new", 1, "2Gi")))
    assert (found.copies, found.by_node) == (6, {"a": 2, "b": 3, "c": 1})
    assert found.limits == {"Insufficient memory": 2, "Insufficient cpu": 1}
    assert found.runs_out_first == "Insufficient memory"
    assert not box.cluster.pods


def test_a_small_zone_holds_the_others_back():
    box = sandbox(node("a", 2, zone="a"), node("b", 40, zone="b"), node("c", 40, zone="c"))
    found = capacity(box, copies_of(workload("Deployment", "web", topologySpreadConstraints=[spread(WEB)])))
    assert found.by_node == {"a": 2, "b": 3, "c": 3}
    assert found.limits == {"node(s) didn't match pod topology spread constraints": 2, "Insufficient cpu": 1}


@pytest.mark.parametrize("rules", [{}, {"topologySpreadConstraints": [spread(WEB)]}])
def test_millions_are_counted_and_taken_without_a_pod_for_each(rules):
    box = sandbox(*(node(f"n{n}", 4000, pods=10**7, zone=f"z{n % 2}") for n in range(10)))
    copies = copies_of(pod("new", "1m", labels=WEB, **rules))
    assert count_copies(box, copies) == 40_000_000
    assert take_room(box, copies, 30_000_001) == 30_000_001
    assert len(box.cluster.pods) == 10
    assert count_copies(box, copies_of(pod("other", "1m"))) == 9_999_999
    assert count_copies(box, copies_of(pod("large", 1001))) == 0


def test_room_is_taken_as_the_scheduler_would_and_only_as_far_as_it_goes():
    box, copies = sandbox(node("a"), node("b")), copies_of(pod("new", 1))
    assert take_room(box, copies, 2) == 2
    assert sorted(each.node for each in box.cluster.pods.values()) == ["a", "b"]
    assert take_room(box, copies, 100) == 6
    assert take_room(box, copies, 10**6) == 0


def test_pending_pods_go_first():
    assert count_copies(settled(node("a"), pod("waiting", 3), pod("huge", 9)), copies_of(pod("new", 1))) == 1


def test_nothing_fits_without_nodes_or_the_resource():
    assert capacity(sandbox(), copies_of(pod("new", 1))).runs_out_first == "no nodes available to schedule pods"
    found = capacity(sandbox(node("a")), copies_of(pod("new", requests={GPU: 1})))
    assert (found.copies, found.runs_out_first) == (0, f"Insufficient {GPU}")


def _stateful(size="1Gi"):
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec(size)}]
    return copies_of(workload("StatefulSet", "db", "100m", spec={"volumeClaimTemplates": claims}))


def test_each_copy_of_a_stateful_set_attaches_a_volume_of_its_own():
    box = sandbox(node("a"), node("b"), attach_limit("a", 2), attach_limit("b", 3), storage_class())
    found = capacity(box, _stateful())
    assert (found.by_node, found.runs_out_first) == ({"a": 2, "b": 3}, "node(s) exceed max volume count")


def test_copies_use_up_storage_capacity():
    driver = thing("storage.k8s.io/v1", "CSIDriver", "disk.example.test", spec={"storageCapacity": True})
    report = thing("storage.k8s.io/v1", "CSIStorageCapacity", "pool", "default", storageClassName="fast")
    report |= {"capacity": "35Gi", "nodeTopology": {"matchLabels": {ZONE: "a"}}}
    found = capacity(sandbox(node("a", zone="a"), storage_class(), driver, report), _stateful("10Gi"))
    assert (found.copies, found.runs_out_first) == (3, "node(s) did not have enough free storage")


def test_an_ignored_resource_sets_no_limit():
    fit = {"name": "NodeResourcesFit", "args": {"ignoredResources": [GPU]}}
    box = sandbox(node("a"), profiles=profiles_from({"profiles": [{"pluginConfig": [fit]}]}))
    assert capacity(box, copies_of(pod("new", 1, requests={GPU: 1}))).copies == 4


def test_a_daemon_set_has_no_copies():
    with pytest.raises(InputError, match="one pod on each node"):
        copies_of(workload("DaemonSet", "agent"))
