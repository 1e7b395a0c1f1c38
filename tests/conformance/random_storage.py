"""Seeded clusters with the rarer kinds of storage: competing claims, capacity, attachments, in-tree disks, faults."""

from berth.api.storage import BETA_STORAGE_CLASS, BIND_COMPLETED, MIGRATED_PLUGINS, SELECTED_NODE
from tests.conformance.random_objects import Dice
from tests.support import storage
from tests.support.builders import HOST, ZONE, Json, node, pod, priority_class
from tests.support.storage import DRIVER, claim, volume

_ZONES = ["z0", "z1", "z2"]
_BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
_EBS, _EBS_PLUGIN, _EBS_ZONE = "ebs.csi.aws.com", "kubernetes.io/aws-ebs", "topology.ebs.csi.aws.com/zone"
_NFS = {"nfs": {"server": "files.example.test", "path": "/"}}


def storage_case(dice: Dice, probes: int = 60) -> tuple[list[Json], list[Json]]:
    """The cluster's objects, and pending pods."""
    names = [f"n{i}" for i in range(6)]
    objects = [priority_class("high", 100), *(each for name in names for each in _node(name, dice))]
    objects += _classes(names, dice) + _free_volumes(names, dice)
    bound = [f"bound{i}" for i in range(12)]
    objects += [each for name in bound for each in _bound(name, names, dice)]
    waiting = _waiting_claims(names, dice)
    broken = _broken_claims()
    objects += waiting + broken
    usable = [each["metadata"]["name"] for each in waiting]
    for_one_pod = {
        each["metadata"]["name"]
        for each in objects
        if "ReadWriteOncePod" in each.get("spec", {}).get("accessModes", ())
    }
    mountable = [*bound, *usable[:3], "absent"]
    for i in range(9):
        started = {"phase": "Running", "startTime": f"2026-01-01T00:{i:02}:00Z"}
        volumes = _volumes(mountable, dice)
        mountable = [name for name in mountable if name not in for_one_pod & {each["name"] for each in volumes}]
        objects.append(pod(f"r{i}", node=dice.choice(names), status=started, volumes=volumes))
    pending = []
    for i in range(probes):
        pool = dice.choice([bound, usable, usable, usable, bound + usable])
        volumes = _volumes(pool, dice)
        if dice.chance(0.15):
            volumes += storage.mounts(*(each["metadata"]["name"] for each in dice.some(broken)))
        if dice.chance(0.05):
            volumes.append(storage.ephemeral("scratch"))
            objects += [claim(f"probe{i}-scratch")]
        urgent = {"priorityClassName": "high", "priority": 100} if dice.chance(0.4) else {}
        pending.append(pod(f"probe{i}", scheduler="default-scheduler", volumes=volumes, **urgent))
    return objects, pending


def _node(name: str, dice: Dice) -> list[Json]:
    zone = dice.choice(_ZONES)
    keys = dice.choice([[ZONE], [ZONE, _EBS_ZONE], [ZONE, _EBS_ZONE], [ZONE, _BETA_ZONE], [_BETA_ZONE], []])
    limits = {driver: dice.choice([None, 1, 2, 3]) for driver in (DRIVER, _EBS) if dice.chance(0.9)}
    migrated = dice.maybe(0.6, annotations={MIGRATED_PLUGINS: _EBS_PLUGIN})
    return [node(name, labels=dict.fromkeys(keys, zone)), storage.csi_node(name, limits, migrated)]


def _classes(names: list[str], dice: Dice) -> list[Json]:
    objects = [
        storage.storage_class("local"),
        storage.storage_class("tracked", DRIVER, only=dice.choice([None, {ZONE: ["z0", "z1"]}])),
        storage.storage_class("legacy", _EBS_PLUGIN, only={ZONE: ["z1", "z2"]}),
        storage.csi_driver(storageCapacity=True),
    ]
    for i in range(6):
        labels = dice.choice([{HOST: dice.choice(names)}, {ZONE: dice.choice(_ZONES)}, None])
        size, largest = dice.choice([None, "5Gi", "50Gi"]), dice.maybe(0.3, maximumVolumeSize="15Gi")
        objects.append(storage.capacity(f"pool{i}", "tracked", labels, size, **largest))
    return objects


def _traits(dice: Dice) -> Json:
    return (
        dice.maybe(0.08, volumeMode="Block")
        | dice.maybe(0.08, volumeAttributesClassName="fast")
        | dice.maybe(0.15, accessModes=dice.choice([["ReadWriteMany"], ["ReadWriteOnce", "ReadWriteMany"]]))
    )


def _free_volumes(names: list[str], dice: Dice) -> list[Json]:
    """No two have one size, since kube-scheduler would pick either."""
    return [
        volume(
            f"free{size}",
            f"{size}Gi",
            dice.choice(["local", "local", "local", "tracked"]),
            at=dice.choice([{HOST: [dice.choice(names)]}] * 5 + [{ZONE: dice.some(_ZONES)}] * 2 + [None]),
            labels=dice.maybe(0.5, tier=dice.choice(["gold", "tin"])),
            phase="Released" if dice.chance(0.08) else "Available",
            **_traits(dice),
            **dice.maybe(0.2 * (size < 10), claimRef=storage.reference(f"waiting{size}", **dice.maybe(0.2, uid="old"))),
        )
        for size in dice.sample(range(1, 32), 18)
    ]


def _waiting_claims(names: list[str], dice: Dice) -> list[Json]:
    claims = []
    for i in range(12):
        of = dice.choice(["local", "local", "local", "tracked", "tracked", "legacy"])
        annotations = dice.maybe(0.1, **{SELECTED_NODE: dice.choice(names)})
        annotations |= dice.maybe(0.1, **{BETA_STORAGE_CLASS: "local"})
        operator = dice.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        rule = {"key": "tier", "operator": operator, "values": ["gold"] if operator.endswith("In") else []}
        selector = dice.maybe(0.4, selector={"matchExpressions": [rule]})
        size = dice.choice(["1Gi", "1Gi", "2Gi", "10Gi", "20Gi"])
        claims.append(
            claim(f"waiting{i}", size, of, metadata={"annotations": annotations}, **_traits(dice), **selector)
        )
    return claims


def _bound(name: str, names: list[str], dice: Dice) -> list[Json]:
    source = dice.choice([None, None, {"awsElasticBlockStore": {"volumeID": f"vol-{dice.randint(0, 5)}"}}, _NFS])
    key = dice.choice([ZONE, _BETA_ZONE])
    where = dice.maybe(0.3, at={key: dice.some(_ZONES)}) | dice.maybe(0.3, labels={key: dice.choice(["z0", "z1__z2"])})
    objects = storage.bound(name, [dice.choice(["ReadWriteOnce"] * 3 + ["ReadWriteOncePod"])], source=source, **where)
    return objects + ([storage.attachment(name, dice.choice(names))] if dice.chance(0.5) else [])


def _broken_claims() -> list[Json]:
    done = {"annotations": {BIND_COMPLETED: "yes"}}
    return [
        claim("lost", phase="Lost", metadata=done, volumeName="gone"),
        claim("dangling", phase="Bound", metadata=done, volumeName="gone"),
        claim("leaving", metadata={"finalizers": ["example.test/keep"], "deletionGracePeriodSeconds": 60}),
        claim("half-bound", volumeName="free1"),
        claim("classless", of="unknown"),
    ]


def _volumes(claims: list[str], dice: Dice) -> list[Json]:
    volumes = storage.mounts(*dice.sample(claims, dice.choice([1, 1, 2, 2, 3])))
    shared = dice.chance(0.5)
    inline = [
        {"awsElasticBlockStore": {"volumeID": f"vol-{dice.randint(0, 2)}", "readOnly": shared}},
        {"gcePersistentDisk": {"pdName": "data", "readOnly": shared}},
        {
            "iscsi": {
                "targetPortal": "san.example.test",
                "iqn": "iqn.2026-01.test.example:a",
                "lun": 0,
                "readOnly": shared,
            }
        },
        {"rbd": {"monitors": dice.some(["a", "b", "c"]), "image": "data", "readOnly": shared}},
    ]
    return volumes + ([{"name": "inline"} | dice.choice(inline)] if dice.chance(0.4) else [])
