"""The same object twice, and above all a new manifest laid over a dump."""

import pytest

from berth.api.manifests import manifests_of
from tests.api.workloads import dumped, of_kind, pending, replica, workload
from tests.support.builders import node, pod, taint, thing

DUMP = [dumped(workload("Deployment", "web", 2)), *(replica(name, "ReplicaSet", "web-abc", "web") for name in "ab")]


def test_of_two_manifests_the_later_counts():
    assert pending(workload("Deployment", "web", 3), workload("Deployment", "web", 1)) == ["web-0"]


@pytest.mark.parametrize("manifest_first", [False, True])
@pytest.mark.parametrize(
    ("changes", "new", "replaced"),
    [
        ({"replicas": 2, "cpu": "1000m"}, 0, []),
        ({}, 0, []),
        ({"replicas": 3}, 1, []),
        ({"replicas": 1}, 0, ["default/b"]),
        ({"cpu": "2"}, 2, ["default/a", "default/b"]),
        ({"replicas": 1, "pod_spec": {"nodeSelector": {"disk": "ssd"}}}, 1, ["default/a", "default/b"]),
    ],
)
def test_a_manifest_scales_or_rolls_the_dumps_pods(manifest_first, changes, new, replaced):
    manifest = workload("Deployment", "web", **changes)
    objects = [manifest, *DUMP] if manifest_first else [*DUMP, manifest]
    assert len(pending(*objects)) == new
    assert manifests_of(objects).replaced == replaced
    assert len(of_kind("Pod", *objects)) == 2 + new - len(replaced)


def test_with_no_replica_count_a_manifest_keeps_the_number_that_runs():
    assert len(pending(*DUMP[1:], workload("Deployment", "web", cpu="2"))) == 2


def test_a_rolled_stateful_set_keeps_its_names():
    pods = [replica(f"db-{n}", "StatefulSet", "db", "db") for n in range(3)]
    assert manifests_of([*pods, workload("StatefulSet", "db", 2)]).replaced == ["default/db-2"]
    assert pending(*pods, workload("StatefulSet", "db", 2, cpu="2")) == ["db-0", "db-1"]


def test_a_running_pod_stays_where_it_is():
    assert pending(dumped(pod("a", node="n1")), pod("a")) == []


def test_a_nodes_manifest_adds_to_it():
    patch = thing("v1", "Node", "n1", labels={"disk": "ssd"}, spec={"taints": [taint("x")]})
    merged = of_kind("Node", dumped(node("n1", "8", unschedulable=True)), patch)["n1"]
    assert (merged.allocatable["cpu"], merged.spec.unschedulable, len(merged.spec.taints)) == ("8", True, 1)
    assert set(merged.metadata.labels) == {"disk", "kubernetes.io/hostname"}
