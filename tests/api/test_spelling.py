import re

import pytest
from kubernetes import client

from berth.api import karmada
from berth.api.kinds import KINDS
from berth.api.manifests import manifests_of, models
from berth.api.manifests.spelling import fields_of, slip
from berth.errors import InputError
from tests.api.workloads import dumped, workload
from tests.support.builders import container, node, pod, spread, thing


def with_container(**fields):
    return pod("a", containers=[{"name": "a"} | fields])


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (with_container(resource={}), "spec.containers[0].resource: is not a known field. Did you mean `resources`?"),
        (with_container(resources={"request": {}}), "`requests`"),
        (with_container(resources={"limits": {"CPU": 1}}), "limits.CPU: is not a resource. Did you mean `cpu`?"),
        (with_container(resources={"requests": {"mem": 1}}), "`memory`"),
        (with_container(resources={"cpu": 1}), "It belongs under `requests` or `limits`"),
        (with_container(nodeSelector={}), "It belongs under the pod's `spec`"),
        (pod("a", nodeselector={}), "`nodeSelector`"),
        (dumped(pod("a", node_selector={})), "`nodeSelector`"),
        (pod("a", metadata={"lables": {}}), "`labels`"),
        (pod("a", affinity={"podAntiaffinity": {}}), "`podAntiAffinity`"),
        (pod("a", topologySpreadConstraints=[spread({}, minDomain=2)]), "`minDomains`"),
        (node("n1", taint=[]), "`taints`"),
        (workload("Deployment", "a", replica=3), "`replicas`"),
        (workload("Deployment", "a", tolerations=[]), "spec.tolerations: is not read here"),
        (workload("CronJob", "a", pod_spec={"toleration": []}), "spec.jobTemplate.spec.template.spec.toleration:"),
        (thing("apps/v1", "Deploymnet", "a"), "`Deployment`"),
    ],
)
def test_a_slip_is_reported_with_the_likely_spelling(obj, message):
    with pytest.raises(InputError, match=re.escape(message)):
        manifests_of([obj])


def test_a_field_that_scheduling_does_not_read_is_let_be():
    newer = pod("a", containers=[container(comand=["x"])], someFutureField=True)
    assert manifests_of([newer]).objects[0].key == "default/a"


def _false_alarms(model, official, seen):
    """Walks one of Berth's models beside the official client's class for the same object."""
    if (model, official) in seen:
        return
    seen.add((model, official))
    for attribute, field in official.attribute_map.items():
        if field not in fields_of(model):
            if problem := slip(model, field):
                yield f"{official.__name__}.{field} {problem}"
        elif (inner := fields_of(model)[field]) and (name := re.search(r"\w*V1\w+", official.openapi_types[attribute])):
            yield from _false_alarms(inner, getattr(client, name[0]), seen)


def test_no_real_field_is_taken_for_a_slip():
    kinds = (*KINDS, *models.POLICY_KINDS)
    pairs = [(kind.model, kind.name) for kind in kinds if "v1" in kind.versions] + [(models.CronJob, "CronJob")]
    workloads = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
    pairs += [(models.WorkloadObject, name) for name in workloads] + [(models.EphemeralVolume, "EphemeralVolumeSource")]
    seen = set()
    known = [(model, official) for model, name in pairs if (official := getattr(client, f"V1{name}", None))]
    assert [alarm for model, official in known for alarm in _false_alarms(model, official, seen)] == []
    assert len(seen) > 80


@pytest.mark.parametrize(
    ("api_version", "kind", "meant"),
    [
        ("scheduling.volcano.sh/v1beta1", "PODGROUP", "PodGroup"),
        ("storage.k8s.io/v1", "StorageClas", "StorageClass"),
        ("apps/v1", "Deploymnet", "Deployment"),
    ],
)
def test_a_misspelt_kind_is_reported_in_any_group_that_is_read(api_version, kind, meant):
    with pytest.raises(InputError, match=f"Did you mean `{meant}`"):
        manifests_of([thing(api_version, kind, "a")])
    assert manifests_of([thing("example.test/v1", kind, "a")]).objects == []


def test_no_real_kind_is_taken_for_a_slip():
    classes = (name for name in dir(client) if re.fullmatch(r"V\d\w+", name) and not name.endswith("List"))
    kinds = {re.sub(r"V\d((alpha|beta)\d)?", "", name) for name in classes if hasattr(client, f"{name}List")}
    read = {kind.name for kind in (*KINDS, *models.POLICY_KINDS)} | {"Deployment", "DaemonSet", "Job", "CronJob"}
    groups = {kind.group for kind in (*KINDS, *models.POLICY_KINDS) if "." in kind.group}
    assert manifests_of(thing(f"{group}/v1", kind, "a") for group in groups for kind in kinds - read).objects == []
    kinds.remove("APIService")  # It is compared only with the kinds of its own group.
    assert len(kinds - read) > 30
    assert manifests_of(thing("v1", kind, "a") for kind in kinds - read).objects == []


@pytest.mark.parametrize(
    ("model", "unread"),
    [
        (karmada.ClusterSpec, "id syncMode apiEndpoint secretRef impersonatorSecretRef proxyURL proxyHeader"),
        (karmada.ClusterStatus, "kubernetesVersion conditions nodeSummary remedyActions"),
        (karmada.ModelRange, "max"),
        (karmada.ResourceReference, "resourceVersion"),
        (karmada.BindingSpec, "propagateDeps failover conflictResolution preserveResourcesOnDeletion"),
        (karmada.Suspension, "dispatching dispatchingOnClusters"),
        (karmada.MemberReport, "applied appliedMessage"),
        (karmada.PolicySpec, "association propagateDeps preemption dependentOverrides activationPreference suspension"),
        (karmada.PolicyPriority, "priorityClassSource"),
    ],
)
def test_no_real_field_of_karmadas_is_taken_for_a_slip(model, unread):
    assert [name for name in unread.split() if slip(model, name)] == []
