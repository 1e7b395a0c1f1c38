"""Room counted on a member's own nodes."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth.api.manifests import manifests_of
from berth.multicluster import members as module
from berth.multicluster.divider import Divider
from berth.multicluster.estimator import Replica, SummaryEstimator
from berth.multicluster.members import Member, MemberEstimator
from berth.plugins.config import default_profiles
from berth.state.records import to_record
from tests.multicluster.builders import AGGREGATED, DUPLICATED, DYNAMIC, binding, cluster, read
from tests.support.builders import apart, container, node, pod, spread, taint, term, thing, toleration


def member(*objects):
    manifests = manifests_of(objects)
    return Member([to_record(each) for each in manifests.objects], default_profiles(), manifests)


def nodes(count, cpu, **more):
    return [node(f"n{cpu}-{number}", cpu, **more) for number in range(count)]


def divide_all(members, *objects):
    fleet, entries, _ = read(*(cluster(name) for name in members), *objects)
    estimator = MemberEstimator(members, SummaryEstimator(fleet.clusters.values()))
    results = Divider(fleet, estimator).divide_in_turn(entry.request for entry in entries)
    return {each.metadata.name: division for each, division in results}


def room(objects, *workload):
    (division,) = divide_all({"a": member(*objects)}, *workload).values()
    return division.room["a"]


def workload(name="web", replicas=1, requests=None, kind="Deployment", claims=(), **pod_spec):
    containers = [container({"cpu": 1} if requests is None else requests)]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod_spec}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    selector = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    policy = {"resourceSelectors": [selector], "placement": {"replicaScheduling": DYNAMIC}}
    return (
        thing("apps/v1", kind, name, spec=spec | ({"volumeClaimTemplates": list(claims)} if claims else {})),
        thing("policy.karmada.io/v1alpha1", "PropagationPolicy", name, spec=policy),
    )


@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED])
def test_a_large_replica_goes_where_a_node_holds_it(scheduling):  # karmada#521
    members = {"a": member(*nodes(10, 8)), "b": member(*nodes(2, 16))}
    division = divide_all(members, binding(1, scheduling, cpu="12"))["web"]
    assert (division.shares, division.room) == ({"b": 1}, {"a": 0, "b": 2})


def test_a_burst_fills_the_nodes_and_no_more():  # karmada#1385
    members = {name: member(*nodes(2, 1)) for name in "ab"}
    results = divide_all(members, *(binding(1, name=f"w{number}") for number in range(20))).values()
    assert sum((Counter(each.shares) for each in results), Counter()) == {"a": 2, "b": 2}


def test_other_clusters_keep_their_summaries():
    assert divide_all({"a": member(*nodes(1, 2))}, cluster("b", 6), binding(4))["web"].shares == {"a": 1, "b": 3}


def test_running_and_pending_pods_come_first():
    assert room([*nodes(1, 8), pod("running", 3, node="n8-0"), pod("pending", 2)], binding(1)) == 3


def test_a_binding_brings_its_node_claim():
    pool = [node("plain", 1), node("fast", 2, labels={"disk": "ssd"}), node("kept", 4, taints=[taint("kept")])]
    not_fast = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "DoesNotExist"}]}]}

    def room_with(**claim):
        return room(pool, binding(1, spec={"replicaRequirements": {"resourceRequest": {"cpu": 1}, "nodeClaim": claim}}))

    assert room_with() == 3
    assert room_with(nodeSelector={"disk": "ssd"}) == 2
    assert room_with(tolerations=[toleration("kept")]) == 7
    assert room_with(tolerations=[toleration("kept")], hardNodeAffinity=not_fast) == 5


def test_a_binding_that_asks_for_nothing_needs_a_pod_slot():
    assert room(nodes(2, 1, pods=7), binding(1, cpu=None)) == 14


def test_a_workload_brings_all_its_rules():
    pool = [*nodes(3, 8, zone="east"), *nodes(1, 2, zone="west")]
    assert room(pool, *workload()) == 26
    assert room(pool, *workload(affinity=apart(term({"app": "web"})))) == 4
    assert room(pool, *workload(topologySpreadConstraints=[spread({"app": "web"})])) == 5
    assert room(pool, *workload(containers=[container(ports=[{"containerPort": 80, "hostPort": 80}])])) == 4


def test_replicas_given_to_one_workload_repel_the_next():
    shy = workload("z", affinity=apart(term({"app": "a"})))
    results = divide_all({"a": member(*nodes(2, 8))}, *workload("a"), *shy)
    assert results["z-deployment"].room == {"a": 8}


def test_a_stateful_set_needs_volumes():
    size = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    claim = {"metadata": {"name": "data"}, "spec": size | {"resources": {"requests": {"storage": "1Gi"}}}}
    fields = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    storage = [
        thing("storage.k8s.io/v1", "StorageClass", "local", **fields),
        *(thing("v1", "PersistentVolume", name, spec=size | {"capacity": {"storage": "1Gi"}}) for name in "xyz"),
    ]
    objects = workload(kind="StatefulSet", claims=[claim])
    listed = cluster("a", apis=["StatefulSet"])
    fleet, (entry,), _ = read(listed, *objects)
    estimator = MemberEstimator({"a": member(*nodes(1, 8), *storage)}, SummaryEstimator(fleet.clusters.values()))
    replica = Replica.of(*entry.request)
    assert estimator.room(replica, ["a"]) == {"a": 3}
    estimator.take(replica, {"a": 2})
    assert estimator.room(replica, ["a"]) == {"a": 1}


def test_each_member_applies_its_own_defaults_and_classes():
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    assert room([*nodes(1, 8), thing("v1", "LimitRange", "l", "default", spec=limits)], *workload(requests={})) == 4
    assert room(nodes(1, 8), *workload(priorityClassName="unlisted")) == 8
    sandboxed = thing("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", overhead={"podFixed": {"cpu": "1"}})
    assert room([*nodes(1, 8), sandboxed], *workload(runtimeClassName="vm")) == 4
    assert room(nodes(1, 8), *workload(runtimeClassName="vm")) == 0


def test_a_strategy_that_ignores_room_still_uses_it_up():
    results = divide_all({"a": member(*nodes(1, 4))}, binding(2**31 - 1, DUPLICATED, name="a"), binding(1, name="b"))
    assert results["b"].room == {"a": 0}


def test_bindings_of_one_size_share_a_count_until_room_is_taken(monkeypatch):
    counts, count_copies = [], module.count_copies
    monkeypatch.setattr(module, "count_copies", lambda *given: counts.append(1) or count_copies(*given))
    results = divide_all({"a": member(*nodes(1, 2))}, *(binding(1, name=f"w{number}") for number in range(50)))
    assert sum(each.scheduled for each in results.values()) == 2
    assert len(counts) == 3


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=4), min_size=1, max_size=3),
    st.integers(1, 5),
    st.lists(st.integers(1, 6), min_size=1, max_size=6),
)
def test_no_member_gets_more_than_its_nodes_hold(clusters, cpu, wanted):
    sizes = {f"c{at}": each for at, each in enumerate(clusters)}
    members = {name: member(*(node(f"n{at}", size) for at, size in enumerate(each))) for name, each in sizes.items()}
    left = {name: sum(size // cpu for size in each) for name, each in sizes.items()}
    bindings = [binding(count, name=f"w{at}", cpu=str(cpu)) for at, count in enumerate(wanted)]
    for count, division in zip(wanted, divide_all(members, *bindings).values(), strict=True):
        assert division.room == left
        assert division.scheduled == (count <= sum(left.values()))
        left = {name: each - division.shares.get(name, 0) for name, each in left.items()}
