"""Builders of workloads, and of the pods that a dump shows for them."""

from berth.api.manifests import manifests_of
from berth.api.pod import Pod
from tests.support.builders import owned_by, pod, thing

_VERSIONS = {"Job": "batch/v1", "CronJob": "batch/v1", "ReplicationController": "v1"}


def workload(kind, name, replicas=None, *, cpu="1", pod_spec=None, metadata=None, status=None, **spec):
    labels = {"app": name}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod(name, cpu, **pod_spec or {})["spec"]}
    if kind in ("Job", "CronJob"):
        spec["template"]["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    if replicas is not None:
        spec["replicas"] = replicas
    if kind == "CronJob":
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    return thing(_VERSIONS.get(kind, "apps/v1"), kind, name, metadata=metadata, spec=spec, status=status or {})


def dumped(obj):
    return obj | {"metadata": obj["metadata"] | {"uid": f"uid-{obj['metadata']['name']}"}}


def replica(name, kind, owner, app, node="n1", cpu="1", labels=None, **more):
    labels = {"app": app} | (labels or {})
    return dumped(pod(name, cpu, labels=labels, node=node, metadata=owned_by(kind, owner), priority=0, **more))


def of_kind(kind, *objects):
    return {obj.metadata.name: obj for obj in manifests_of(objects).objects if obj.kind == kind}


def pending(*objects):
    read = manifests_of(objects).objects
    return [obj.metadata.name for obj in read if isinstance(obj, Pod) and not obj.spec.node_name]
