"""Seeded storage: bound, local and provisioned volumes, attach limits, and claims that cannot be met."""

from typing import Any

from tests.conformance.random_objects import Dice
from tests.support.builders import HOST, ZONE, Json, thing

_DRIVER = "disk.example.test"


def _volume(name: str, size: str, storage_class: str, where: Json | None, modes: list[str], **spec: Any) -> Json:
    spec |= {"capacity": {"storage": size}, "accessModes": modes, "storageClassName": storage_class}
    if where:
        spec["nodeAffinity"] = {
            "required": {"nodeSelectorTerms": [{"matchExpressions": [{"operator": "In", **where}]}]}
        }
    return thing(
        "v1", "PersistentVolume", name, spec=spec, status={"phase": "Bound" if "claimRef" in spec else "Available"}
    )


def _claim(name: str, size: str, storage_class: str, modes: list[str], **spec: Any) -> Json:
    spec |= {"accessModes": modes, "storageClassName": storage_class, "resources": {"requests": {"storage": size}}}
    made = thing("v1", "PersistentVolumeClaim", name, "default", spec=spec)
    if "volumeName" in spec:
        made["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        made["status"] = {"phase": "Bound"}
    return made


def add_volumes(nodes: list[str], residents: list[Json], probes: list[Json], dice: Dice) -> list[Json]:
    """Mount claims in the pods, and return the storage objects."""

    def storage_class(name: str, provisioner: str, mode: str, **more: Any) -> Json:
        return thing("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **more)

    once, late = ["ReadWriteOnce"], "WaitForFirstConsumer"
    objects = [
        storage_class("now", _DRIVER, "Immediate"),
        storage_class("local", "kubernetes.io/no-provisioner", late),
        storage_class(
            "zonal",
            _DRIVER,
            late,
            allowedTopologies=[{"matchLabelExpressions": [{"key": ZONE, "values": ["z0", "z1"]}]}],
        ),
    ]
    for name in nodes:
        driver = {"name": _DRIVER, "nodeID": name, **dice.maybe(0.8, allocatable={"count": dice.randint(1, 3)})}
        objects.append(thing("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]}))
    for i in range(8):
        where = {"key": HOST, "values": [dice.choice(nodes)]}
        objects.append(
            _volume(f"local{i}", dice.choice(["5Gi", "50Gi"]), "local", where, once, local={"path": "/data"})
        )
    bound = [f"bound{i}" for i in range(14)]
    for name in bound:
        modes = ["ReadWriteOncePod"] if dice.chance(0.2) else once
        where = {"key": ZONE, "values": dice.some(["z0", "z1", "z2"])} if dice.chance(0.5) else None
        volume = _volume(
            name,
            "10Gi",
            "now",
            where,
            modes,
            csi={"driver": _DRIVER, "volumeHandle": name},
            claimRef={"namespace": "default", "name": name},
        )
        volume["metadata"] |= dice.maybe(0.25, labels={ZONE: dice.choice(["z0", "z1__z2"])})
        objects += [volume, _claim(name, "10Gi", "now", modes, volumeName=name)]
    waiting = {
        "small": ("1Gi", "local"),
        "large": ("20Gi", "local"),
        "fresh": ("9Gi", "zonal"),
        "stuck": ("1Gi", "now"),
    }
    objects += [_claim(name, size, kind, once) for name, (size, kind) in waiting.items()]
    mounts = [(each, bound) for each in residents if dice.chance(0.4)]
    mounts += [(each, [*bound, *waiting, "small", "large", "fresh", "missing"]) for each in probes]
    for each, claims in mounts:
        each["metadata"]["namespace"] = "default"
        each["spec"]["volumes"] = [
            {"name": c, "persistentVolumeClaim": {"claimName": c}} for c in sorted(set(dice.some(claims)))
        ]
    return objects
