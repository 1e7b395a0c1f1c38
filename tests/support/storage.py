"""One-line builders of storage objects. Keywords in camelCase go into the spec as they are."""

from berth.api.storage import BIND_COMPLETED
from tests.support.builders import thing

DRIVER = "disk.example.test"
NO_PROVISIONER = "kubernetes.io/no-provisioner"
_GROUP = "storage.k8s.io/v1"
_ONCE = ["ReadWriteOnce"]


def storage_class(name, provisioner=NO_PROVISIONER, mode="WaitForFirstConsumer", only=None):
    """`only` maps labels to the values that `allowedTopologies` has for them."""
    made = thing(_GROUP, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)
    if only:
        made["allowedTopologies"] = [{"matchLabelExpressions": [{"key": k, "values": v} for k, v in only.items()]}]
    return made


def volume(name, size="10Gi", of="local", *, at=None, source=None, labels=None, phase=None, metadata=None, **spec):
    """`at` maps node labels to the values that its affinity has for them. By default it is a disk of DRIVER."""
    source = source or {"csi": {"driver": DRIVER, "volumeHandle": name}}
    spec = {"capacity": {"storage": size}, "accessModes": _ONCE, "storageClassName": of} | source | spec
    if at:
        rules = [{"key": key, "operator": "In", "values": values} for key, values in at.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}
    status = {"phase": phase or "Available"}
    return thing("v1", "PersistentVolume", name, None, labels, metadata=metadata, spec=spec, status=status)


def claim(name, size="1Gi", of="local", *, phase="Pending", metadata=None, **spec):
    spec = {"accessModes": _ONCE, "storageClassName": of, "resources": {"requests": {"storage": size}}} | spec
    return thing("v1", "PersistentVolumeClaim", name, "default", metadata=metadata, spec=spec, status={"phase": phase})


def reference(name, **more):
    """For `volume(claimRef=...)`."""
    return {"namespace": "default", "name": name, **more}


def bound(name, modes=_ONCE, **of_volume):
    """A volume and its claim, under one name."""
    done = {"annotations": {BIND_COMPLETED: "yes"}}
    return [
        volume(name, of="", phase="Bound", claimRef=reference(name), accessModes=modes, **of_volume),
        claim(name, of="", phase="Bound", metadata=done, volumeName=name, accessModes=modes),
    ]


def mounts(*claims):
    """For `pod(volumes=...)`."""
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def ephemeral(name):
    return {"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": claim(name)["spec"]}}}


def csi_node(name, limits, metadata=None, **of_driver):
    """`limits` maps each installed driver to its count, or to None."""
    drivers = [
        {"name": driver, "nodeID": name, **of_driver} | ({} if count is None else {"allocatable": {"count": count}})
        for driver, count in limits.items()
    ]
    return thing(_GROUP, "CSINode", name, metadata=metadata, spec={"drivers": drivers})


def csi_driver(name=DRIVER, **spec):
    return thing(_GROUP, "CSIDriver", name, spec=spec)


def capacity(name, of, labels, size=None, **more):
    body = ({"capacity": size} if size else {}) | ({} if labels is None else {"nodeTopology": {"matchLabels": labels}})
    return thing(_GROUP, "CSIStorageCapacity", name, "default", storageClassName=of, **body, **more)


def attachment(volume_name, node_name, driver=DRIVER):
    spec = {"attacher": driver, "nodeName": node_name, "source": {"persistentVolumeName": volume_name}}
    return thing(_GROUP, "VolumeAttachment", f"{volume_name}.{node_name}", spec=spec)


def configuration(**args):
    """A scheduler configuration with these arguments for VolumeBinding."""
    profile = {"schedulerName": "berth", "pluginConfig": [{"name": "VolumeBinding", "args": args}]}
    return {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [profile]}
