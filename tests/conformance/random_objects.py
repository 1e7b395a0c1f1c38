"""Seeded nodes and pods, which between them carry every rule that kube-scheduler has."""

import random
from typing import Any

from tests.support.builders import GPU, HOST, PREFERRED, REQUIRED, ZONE, Json, container, node, pod

APPS = ["web", "db", "cache", "batch"]
_NAMESPACES = ["default", "default", "default", "team-a", "team-b"]
_IMAGES = {"example.test/app:1": 80 << 20, "example.test/ml:2": 1900 << 20, "example.test/tool:latest": 400 << 20}


class Dice(random.Random):
    def chance(self, odds: float) -> bool:
        return self.random() < odds

    def some(self, options: list[Any], most: int = 2) -> list[Any]:
        return self.sample(options, self.randint(1, min(most, len(options))))

    def maybe(self, odds: float, **fields: Any) -> Json:
        return {name: value for name, value in fields.items() if self.chance(odds)}


def random_node(index: int, dice: Dice) -> Json:
    capacity = {
        "cpu": dice.choice(["2", "3920m", "8", "15.5"]),
        "memory": dice.choice(["4Gi", "7950Mi", "16G", "32876544Ki"]),
        "ephemeral-storage": dice.choice(["20Gi", "100Gi"]),
        "pods": dice.choice(["4", "110", "110", "110"]),
        **dice.maybe(0.4, **{GPU: dice.choice(["2", "8"])}),
    }
    labels = dice.maybe(0.88, **{ZONE: f"z{dice.randrange(3)}", "rack": f"r{dice.randrange(5)}"})
    labels |= dice.maybe(0.7, disk=dice.choice(["ssd", "hdd"]), generation=dice.choice(["3", "10", "x"]))
    effects = ["NoSchedule", "PreferNoSchedule", "PreferNoSchedule", "NoExecute"]
    taints = [
        {"key": key, "value": dice.choice("ab"), "effect": dice.choice(effects)} for key in dice.some(["spot", "team"])
    ]
    made = node(
        f"n{index}",
        resources=capacity,
        labels=labels,
        **dice.maybe(0.3, taints=taints),
        **dice.maybe(0.08, unschedulable=True),
    )
    made["status"]["images"] = [
        {"names": [name], "sizeBytes": size} for name, size in _IMAGES.items() if dice.chance(0.35)
    ]
    return made


def random_requests(dice: Dice) -> Json:
    return {
        **dice.maybe(
            0.8,
            cpu=dice.choice(["0", "50m", "0.25", "700m", "1", "2500m"]),
            memory=dice.choice(["0", "129e6", "500M", "1.5Gi", "3Gi"]),
        ),
        **dice.maybe(0.1, **{GPU: dice.choice(["1", "2"]), "ephemeral-storage": "15Gi"}),
    }


def _container(name: str, dice: Dice, **more: Any) -> Json:
    port = dice.choice([80, 8080, 9100]) + len(name)  # names differ in length, so one pod's ports never clash
    ports = [{"containerPort": port, "hostPort": port, **dice.maybe(0.3, protocol="UDP", hostIP="192.0.2.1")}]
    image = dice.choice([*_IMAGES, "example.test/tool", "example.test/other:3"])
    return container(random_requests(dice), name, image, **dice.maybe(0.15, ports=ports), **more)


def _node_term(dice: Dice) -> Json:
    expressions = [
        {"key": ZONE, "operator": dice.choice(["In", "NotIn"]), "values": dice.some(["z0", "z1", "z2"])},
        {"key": "disk", "operator": dice.choice(["Exists", "DoesNotExist"])},
        {"key": "generation", "operator": dice.choice(["Gt", "Lt"]), "values": ["5"]},
    ]
    by_name = {"key": "metadata.name", "operator": dice.choice(["In", "NotIn"]), "values": [f"n{dice.randrange(8)}"]}
    return {"matchFields": [by_name]} if dice.chance(0.15) else {"matchExpressions": dice.some(expressions)}


def _node_rules(dice: Dice, odds: float) -> Json:
    tolerations = [
        {"operator": "Exists"},
        {"key": "spot", "operator": "Exists"},
        {"key": "team", "value": "a"},
        {"key": "team", "value": "b", "effect": "NoSchedule"},
        {"operator": "Exists", "effect": "PreferNoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
    ]
    wishes = [{"weight": dice.randint(1, 100), "preference": _node_term(dice)} for _ in range(dice.randint(1, 3))]
    required = {"nodeSelectorTerms": [_node_term(dice) for _ in range(dice.randint(1, 2))]}
    affinity = dice.maybe(odds, **{REQUIRED: required, PREFERRED: wishes})
    return {
        **dice.maybe(0.5, tolerations=dice.some(tolerations)),
        **dice.maybe(odds / 2, nodeSelector={"disk": "ssd"}),
        "affinity": {"nodeAffinity": affinity} if affinity else {},
    }


def _selector(dice: Dice) -> Json:
    if dice.chance(0.06):
        return dice.choice([{}, {"labelSelector": {}}])  # absent selects nothing; empty selects everything
    return {
        "labelSelector": dice.choice(
            [
                {"matchLabels": {"app": dice.choice(APPS)}},
                {"matchLabels": {"app": dice.choice(APPS)}},
                {
                    "matchExpressions": [
                        {"key": "app", "operator": dice.choice(["In", "NotIn"]), "values": dice.some(APPS)}
                    ]
                },
                {"matchExpressions": [{"key": "tier", "operator": dice.choice(["Exists", "DoesNotExist"])}]},
            ]
        )
    }


def _pod_term(dice: Dice) -> Json:
    made = {**_selector(dice), "topologyKey": dice.choice([HOST, HOST, ZONE, "rack"])}
    made |= dice.maybe(
        0.15,
        namespaces=dice.some(["default", "team-a", "team-b"]),
        namespaceSelector=dice.choice([{}, {"matchLabels": {"env": "prod"}}]),
    )
    if "labelSelector" in made:
        made |= dice.maybe(0.15, **{dice.choice(["matchLabelKeys", "mismatchLabelKeys"]): ["revision"]})
    return made


def _spread(key: str, dice: Dice) -> Json:
    hard = dice.chance(0.55)
    made = {
        **_selector(dice),
        "topologyKey": key,
        "maxSkew": dice.randint(1, 3),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
    }
    made |= dice.maybe(0.3, nodeAffinityPolicy="Ignore", nodeTaintsPolicy="Honor")
    if hard:
        made |= dice.maybe(0.2, minDomains=dice.randint(2, 6))
    if "labelSelector" in made:
        made |= dice.maybe(0.2, matchLabelKeys=["revision"])
    return made


def _add_pod_rules(spec: Json, dice: Dice, odds: float) -> None:
    for kind in ("podAffinity", "podAntiAffinity"):
        wishes = [
            {"weight": dice.randint(1, 100), "podAffinityTerm": _pod_term(dice)} for _ in range(dice.randint(1, 2))
        ]
        required = [_pod_term(dice) for _ in range(dice.choice([1, 1, 2]))]
        if rules := dice.maybe(odds * 0.7, **{REQUIRED: required}) | dice.maybe(odds, **{PREFERRED: wishes}):
            spec["affinity"][kind] = rules
    spec |= dice.maybe(
        odds * 1.5, topologySpreadConstraints=[_spread(key, dice) for key in dice.some([HOST, ZONE, "rack"])]
    )


def random_pod(name: str, dice: Dice, node_odds: float, pod_odds: float) -> Json:
    app = dice.choice(APPS)
    labels = {"app": app, **dice.maybe(0.5, tier="front", revision=dice.choice("12"))}
    made = pod(name, labels=labels, namespace=dice.choice(_NAMESPACES), scheduler=None, **_node_rules(dice, node_odds))
    spec = made["spec"]
    spec["containers"] = [_container(each, dice) for each in ["a", "bb"][: dice.choice([1, 1, 2])]]
    starters = [
        _container(each, dice, **dice.maybe(0.5, restartPolicy="Always"))
        for each in dice.some(["ccc", "dddd", "eeeee"], 3)
    ]
    spec |= dice.maybe(node_odds * 0.8, initContainers=starters)
    spec |= dice.maybe(node_odds / 4, runtimeClassName="sandbox")
    if "initContainers" not in spec:
        spec |= dice.maybe(node_odds / 4, resources={"requests": {"cpu": "5", "memory": "6Gi"}})
    _add_pod_rules(spec, dice, pod_odds)
    if app == "batch" and pod_odds:  # an owner brings in the default spread constraints
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "batch", "uid": "1", "controller": True}
        made["metadata"]["ownerReferences"] = [owner]
    return made
