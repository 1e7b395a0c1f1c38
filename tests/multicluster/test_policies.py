"""Workloads with their policies, in place of bindings."""

import pytest

from berth.errors import InputError
from tests.multicluster.builders import DYNAMIC, binding, cluster, divide_all, read, shares

BY_LABEL = {"labelSelector": {"matchLabels": {"app": "web"}}}


def workload(name="web", kind="Deployment", replicas=4, **pod):
    container = {"name": "main", "resources": {"limits": {"cpu": "1"}}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": [container], **pod}}},
    }


def policy(name, selector=None, *, kind="PropagationPolicy", namespace=None, **spec):
    return {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", **(selector or {})}],
            "placement": {"clusterAffinity": {"clusterNames": [name]}, "replicaScheduling": DYNAMIC},
            **spec,
        },
    }


def everywhere(name, selector=None, **spec):
    return policy(name, selector, kind="ClusterPropagationPolicy", **spec)


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (policy("b", priority=1), policy("a", {"name": "web"})),
        (policy("b", {"name": "web"}), policy("a", BY_LABEL)),
        (policy("b", BY_LABEL), policy("a")),
        (policy("a"), policy("b")),
        (policy("b"), everywhere("a", priority=9)),
        (everywhere("b"), policy("a", namespace="elsewhere")),
        (everywhere("b"), everywhere("a", {"namespace": "elsewhere"})),
        (policy("b"), policy("a", {"name": "other"})),
        (policy("b"), policy("a", {"kind": "StatefulSet"})),
        (policy("b"), policy("a", {"labelSelector": {"matchLabels": {"app": "other"}}})),
    ],
)
def test_which_policy_governs(winner, loser):
    for policies in (winner, loser), (loser, winner):
        assert shares(cluster("a"), cluster("b"), workload(), *policies) == {winner["metadata"]["name"]: 4}


def test_the_binding_carries_what_the_pod_needs():
    sidecar = {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "250m", "memory": "1Gi"}}}
    database = workload("db", "StatefulSet", None, initContainers=[sidecar], nodeSelector={"disk": "ssd"})
    (entry,) = read(database, policy("a", {"kind": "StatefulSet"})).entries
    assert (entry.request.binding.key, entry.request.workload.content) == ("default/db-statefulset", database)
    assert entry.content["spec"]["replicas"] == 1
    assert entry.content["spec"]["replicaRequirements"] == {
        "namespace": "default",
        "resourceRequest": {"cpu": "1250m", "memory": "1Gi"},
        "nodeClaim": {"nodeSelector": {"disk": "ssd"}},
    }


def test_a_pod_that_asks_for_nothing_leaves_no_requirements():
    (entry,) = read(workload(containers=[{"name": "main"}]), policy("a"), binding(1, name="web-deployment")).entries
    assert "replicaRequirements" not in entry.content["spec"]


def test_an_existing_binding_is_scaled_from_what_it_holds():
    existing = binding(3, held={"a": 3}, name="web-deployment")
    assert shares(cluster("a", 1), workload(), policy("a"), existing) == {"a": 4}
    assert shares(cluster("a", 1), workload(), existing) == {"a": 3}


def test_a_policys_priority_class_sets_the_turn():
    urgent = policy("a", {"name": "z"}, schedulePriority={"priorityClassName": "high"})
    objects = cluster("a", 4), workload("b"), workload("z"), everywhere("a"), urgent
    with pytest.raises(InputError, match="no PriorityClass 'high'"):
        read(*objects)
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 5}
    assert {name: each.scheduled for name, each in divide_all(*objects, high).items()} == {
        "z-deployment": True,
        "b-deployment": False,
    }


def test_a_workload_that_nothing_selects_is_named():
    assert read(workload(), workload("other"), policy("a", BY_LABEL)).unselected == ["Deployment other"]
    with pytest.raises(InputError, match="selects Deployment web"):
        read(workload())
