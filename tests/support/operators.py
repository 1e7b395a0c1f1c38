"""Groups and pods in the form in which Kubeflow, KubeRay and Spark's operator create them, and CRDs to hold them."""

from pathlib import Path

import yaml

from tests.support.builders import owned_by, pod, thing
from tests.support.gangs import VERSIONS

CRD_FOLDER = Path(__file__).parents[2] / "infra" / "crds"


def crds(api, status_subresource=True):
    """Berth's own, or for another project's a stand-in with its names and an open schema."""
    if api == "berth":
        return [yaml.safe_load(file.read_bytes()) for file in sorted(CRD_FOLDER.glob("*.yaml"))]
    group, _, version = VERSIONS[api].partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [served | ({"subresources": {"status": {}}} if status_subresource else {})],
    }
    approval = {"annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}}
    return [
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"podgroups.{group}", metadata=approval, spec=spec)
    ]


def _workload(api, name, owner, spec, roles, scheduler, status=None):
    """`roles` has each role's count and CPU."""
    body = {"spec": spec} | ({"status": status} if status is not None else {})
    objects = [thing(VERSIONS[api], "PodGroup", name, "default", metadata=owner, **body)]
    for role, (count, cpu) in roles.items():
        link = {"labels": {"scheduling.x-k8s.io/pod-group": name}}
        if api == "volcano":
            link = {"annotations": {"scheduling.k8s.io/group-name": name, "volcano.sh/task-spec": role}}
        objects += [pod(f"{name}-{role}-{i}", cpu, metadata=owner | link, scheduler=scheduler) for i in range(count)]
    return objects


def pytorch_job(api, scheduler):
    """The training operator's: a master and two workers of one CPU each."""
    spec = {"minMember": 3, "minResources": {"cpu": "3"}} | ({"queue": "default"} if api == "volcano" else {})
    owner = owned_by("PyTorchJob", "mnist", "kubeflow.org/v1")
    return _workload(api, "mnist", owner, spec, {"master": (1, 1), "worker": (2, 1)}, scheduler, status={})


def ray_cluster(api, scheduler):
    """An autoscaling one: the head and `minReplicas` of one are the minimum, and a second worker is surplus."""
    spec = {"minMember": 2, "minResources": {"cpu": "3", "memory": "0"}}
    owner = owned_by("RayCluster", "demo", "ray.io/v1")
    roles = {"headgroup": (1, 2), "small": (2, 1)}
    return _workload(api, "ray-demo-pg", owner, spec, roles, scheduler, status={"phase": "Pending"})


def spark_application(api, scheduler):
    """In cluster mode only the driver exists at first, and `minResources` covers its executors too."""
    spec = {"minMember": 1, "minResources": {"cpu": "3"}}
    owner = owned_by("SparkApplication", "pi", "sparkoperator.k8s.io/v1beta2")
    return _workload(api, "spark-pi-pg", owner, spec, {"driver": (1, 1)}, scheduler, status={"phase": "Pending"})
