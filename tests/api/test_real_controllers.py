"""Expansion beside kube-controller-manager's, and the dumps that kubectl then makes."""

from collections import Counter

import pytest

from berth.api.manifests import manifests_of, read_documents, read_manifests
from berth.state.pod_info import PodInfo
from berth_workers.programs import find
from tests.api.workloads import workload
from tests.support.builders import listing, node, taint, thing
from tests.support.control_plane import ControlPlane
from tests.support.processes import Process, run

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
SCRATCH = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}]
DEFAULT = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
SURROUNDINGS = [
    thing("storage.k8s.io/v1", "StorageClass", "usual", metadata=DEFAULT, provisioner="disk.example.test"),
    node("plain"),
    node("cordoned", unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")]),
    node("offline", taints=[taint("node.kubernetes.io/network-unavailable")]),
    node("tainted", taints=[taint("dedicated")]),
]
WORKLOADS = [
    workload("Deployment", "web", 3, cpu="0.5"),
    workload("ReplicaSet", "plain", 2),
    workload("ReplicationController", "legacy", 2),
    workload("DaemonSet", "logs"),
    workload("DaemonSet", "network", pod_spec={"hostNetwork": True}),
    workload("Job", "train", parallelism=2, completions=5, completionMode="Indexed"),
    workload(
        "StatefulSet",
        "db",
        2,
        podManagementPolicy="Parallel",
        ordinals={"start": 4},
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": CLAIM}],
        pod_spec={"volumes": SCRATCH},
    ),
]
CONTROLLERS = "deployment,replicaset,replicationcontroller,daemonset,job,statefulset,ephemeral-volume"
GENERATED = ("hash", "uid", "generation")


def summary(manifests):
    """The pods and claims, less the names and hashes that are random."""
    found = Counter()
    for obj in manifests.objects:
        if obj.kind == "Pod":
            pod = PodInfo.of(obj)
            labels = frozenset(label for label in pod.labels.items() if not label[0].endswith(GENERATED))
            rules = (pod.shape.requests.real, pod.shape.rules.tolerations.key, pod.pinned, frozenset(pod.claims))
            found[pod.controller.kind, labels, rules] += 1
        elif obj.kind == "PersistentVolumeClaim":
            owner = obj.metadata.controller
            found[obj.key, obj.spec.storage_class_name, owner and owner.name] += 1
    return found


@pytest.fixture(scope="module")
def applied():
    """A cluster whose controllers have made their pods and claims."""
    with ControlPlane() as cluster:
        for each in SURROUNDINGS + WORKLOADS:
            cluster.create(each)
        flags = ("--secure-port=0", "--leader-elect=false", f"--controllers={CONTROLLERS}")
        with Process(find("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}", *flags, grace=0):
            counts = (16, 4)
            cluster.wait_until(
                lambda: (len(cluster.list("Pod")), len(cluster.list("PersistentVolumeClaim"))) == counts, "the pods"
            )
        yield cluster


def kubectl(cluster, *arguments):
    return run(
        find("kubectl"), f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.folder}", *arguments
    ).stdout


def test_workloads_become_the_pods_and_claims_that_their_controllers_make(applied, tmp_path):
    (tmp_path / "made.json").write_text(kubectl(applied, "get", "pods,pvc", "-o", "json"))
    assert summary(manifests_of([listing(SURROUNDINGS + WORKLOADS)])) == summary(read_manifests([tmp_path]))


@pytest.mark.parametrize("form", ["json", "yaml"])
@pytest.mark.parametrize("command", ["get nodes,all,pvc", "cluster-info dump", "cluster-info dump --output-directory"])
def test_a_dump_holds_each_pod_once_even_with_the_manifests_laid_over_it(applied, tmp_path, command, form):
    if command.endswith("directory"):
        kubectl(applied, *command.split(), tmp_path, "-o", form)
    else:
        (tmp_path / f"dump.{form}").write_text(kubectl(applied, *command.split(), "-o", form))
    pods = {f"default/{pod['metadata']['name']}" for pod in applied.list("Pod")}
    for read in (read_manifests([tmp_path]), manifests_of([*read_documents([tmp_path]), *WORKLOADS])):
        assert {obj.key for obj in read.objects if obj.kind == "Pod"} == pods
        assert (read.replaced, read.unexpanded) == ([], [])
