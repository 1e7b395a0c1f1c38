"""Plain objects for what-if questions, and sandboxes made of them."""

from berth.api.manifests import manifests_of
from berth.plugins.config import default_profiles
from berth.state.records import to_record
from berth.whatif.blockers import ANNOTATIONS
from berth.whatif.copies import Copies
from berth.whatif.sandbox import Sandbox
from tests.support.builders import ZONE, owned_by, pod, thing


def loaded(*objects):
    return [to_record(obj, ANNOTATIONS) for obj in manifests_of(objects).objects]


def sandbox(*objects, profiles=None):
    return Sandbox.as_given(loaded(*objects), profiles or default_profiles())


def settled(*objects):
    return Sandbox.settled(loaded(*objects), default_profiles())


def copies_of(obj):
    made = manifests_of([obj])
    return Copies.of_workload(made.workloads[0]) if made.workloads else Copies.of_pod(made.objects[0])


def replica(name, node, cpu="1", *, owner="ReplicaSet", annotations=None, metadata=None, **more):
    """A running pod that a controller would replace."""
    meta = owned_by(owner, name.rpartition("-")[0] or name) | {"annotations": annotations or {}} | (metadata or {})
    return pod(name, cpu, node=node, metadata=meta, **more)


def workload(kind, name, cpu="1", replicas=None, labels=None, spec=None, **pod_spec):
    labels = labels or {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, cpu, **pod_spec)["spec"]}
    body = {"selector": {"matchLabels": labels}, "template": template} | (spec or {})
    return thing("apps/v1", kind, name, "default", spec=body if replicas is None else body | {"replicas": replicas})


def budget(name, labels, allowed, namespace="default"):
    spec, status = {"selector": {"matchLabels": labels}, "minAvailable": 1}, {"disruptionsAllowed": allowed}
    return thing("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status=status)


def storage_class(name="fast", provisioner="disk.example.test"):
    mode = "WaitForFirstConsumer"
    return thing("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)


def claim_spec(size="1Gi", **more):
    needs = {"requests": {"storage": size}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": "fast", "resources": needs, **more}


def bound_in_zone(claim, zone, metadata=None):
    """A claim and its volume, which only one zone reaches."""
    reach = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}]}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "fast"}
    spec |= {"nodeAffinity": {"required": reach}, "csi": {"driver": "disk.example.test", "volumeHandle": claim}}
    wanted = claim_spec(volumeName=f"pv-{claim}")
    return [
        thing("v1", "PersistentVolume", f"pv-{claim}", spec=spec),
        thing("v1", "PersistentVolumeClaim", claim, "default", metadata=metadata, spec=wanted),
    ]


def using(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def attach_limit(node, count):
    driver = {"name": "disk.example.test", "nodeID": node, "allocatable": {"count": count}}
    return thing("storage.k8s.io/v1", "CSINode", node, spec={"drivers": [driver]})
