"""Seeded small clusters, each with probe pods to put to kube-scheduler one at a time."""

from dataclasses import dataclass, field

from tests.conformance.random_objects import APPS, Dice, random_node, random_pod, random_requests
from tests.conformance.random_volumes import add_volumes
from tests.support.builders import GPU, Json, container, priority_class, thing

FAMILIES = ["node-rules", "pod-rules", "packing", "volumes", "preemption", "resize"]
_PRIORITIES = {"lowest": -10, "low": 10, "mid": 500, "high": 9000}


@dataclass
class Case:
    objects: list[Json] = field(default_factory=list)
    probes: list[Json] = field(default_factory=list)
    plugin_config: list[Json] = field(default_factory=list)


def _running(made: Json, index: int, home: str, dice: Dice, restless: bool) -> Json:
    made["spec"]["nodeName"] = home
    finished = restless and dice.chance(0.06)
    made["status"] = {
        "phase": "Succeeded" if finished else "Running",
        "startTime": f"2026-01-01T{index // 60:02}:{index % 60:02}:00Z",
    }
    if restless and not finished and dice.chance(0.06):
        made["metadata"]["deletionGracePeriodSeconds"] = 3600
    return made


def _surroundings() -> list[Json]:
    template = {"metadata": {"labels": {"app": "batch"}}, "spec": {"containers": [container({})]}}
    return [
        thing("v1", "Namespace", "team-a", labels={"env": "prod"}),
        thing("v1", "Namespace", "team-b", labels={"env": "test"}),
        thing(
            "node.k8s.io/v1",
            "RuntimeClass",
            "sandbox",
            handler="sandbox",
            overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        ),
        thing("v1", "Service", "web", "default", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]}),
        thing(
            "apps/v1",
            "ReplicaSet",
            "batch",
            "default",
            spec={"selector": {"matchLabels": {"app": "batch"}}, "template": template},
        ),
    ]


def _packing(dice: Dice) -> list[Json]:
    resources = [{"name": name, "weight": dice.randint(1, 5)} for name in ["cpu", "memory", GPU]]
    strategy = {
        "type": dice.choice(["MostAllocated", "RequestedToCapacityRatio", "LeastAllocated"]),
        "resources": resources,
    }
    if strategy["type"] == "RequestedToCapacityRatio":
        shape = [{"utilization": used, "score": dice.randint(0, 10)} for used in (0, dice.randint(20, 80), 100)]
        strategy["requestedToCapacityRatio"] = {"shape": shape}
    balanced = [{"name": name, "weight": 1} for name in ["cpu", "memory", GPU]]
    return [
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}},
        {"name": "NodeResourcesBalancedAllocation", "args": {"resources": balanced}},
        {"name": "InterPodAffinity", "args": {"hardPodAffinityWeight": dice.randint(0, 20)}},
    ]


def _add_priorities(case: Case, residents: list[Json], dice: Dice) -> None:
    case.objects += [priority_class(name, value) for name, value in _PRIORITIES.items()]
    case.objects.append(priority_class("polite", 8000, preemptionPolicy="Never"))
    for app in dice.some(APPS, 3):
        status = {"disruptionsAllowed": dice.randint(0, 2), "currentHealthy": 3, "desiredHealthy": 1, "expectedPods": 3}
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
        case.objects.append(thing("policy/v1", "PodDisruptionBudget", app, "default", spec=spec, status=status))
    for each in residents:
        each["spec"]["priorityClassName"] = dice.choice(["lowest", "low", "low", "mid", "mid", "high"])
    for each in case.probes:
        each["spec"]["priorityClassName"] = dice.choice(["low", "mid", "high", "high", "high", "high", "polite"])
        each["spec"]["containers"][0]["resources"]["requests"]["cpu"] = dice.choice(["1500m", "3", "6", "7", "14"])


def _add_resize(resident: Json, dice: Dice) -> None:
    """A status whose granted and actual requests differ from the spec's, as during an in-place resize."""
    resident["status"]["containerStatuses"] = [
        {
            "name": each["name"],
            "image": each["image"],
            "imageID": "",
            "ready": True,
            "restartCount": 0,
            "state": {"running": {}},
            **dice.maybe(0.8, allocatedResources=random_requests(dice), resources={"requests": random_requests(dice)}),
        }
        for each in resident["spec"]["containers"]
    ]
    pending = {"type": "PodResizePending", "status": "True", "reason": dice.choice(["Infeasible", "Deferred"])}
    resident["status"] |= dice.maybe(0.5, conditions=[pending])


def build(family: str, seed: int) -> Case:
    dice = Dice(f"{family}/{seed}")
    node_odds, pod_odds = {
        "node-rules": (0.45, 0),
        "pod-rules": (0.15, 0.35),
        "packing": (0.2, 0.15),
        "volumes": (0, 0),
        "preemption": (0, 0.12),
        "resize": (0, 0),
    }[family]
    preempting = family == "preemption"
    nodes = [random_node(i, dice) for i in range(dice.randint(8, 12 if preempting else 20))]
    names = [each["metadata"]["name"] for each in nodes]
    order = dice.sample(range(1000), len(nodes) * (6 if preempting else 2))
    residents = [
        _running(random_pod(f"r{i}", dice, node_odds / 2, pod_odds / 3), i, dice.choice(names), dice, not preempting)
        for i in order
    ]
    case = Case(_surroundings() + nodes, [random_pod(f"probe{i}", dice, node_odds, pod_odds) for i in range(40)])
    if family == "packing":
        case.plugin_config = _packing(dice)
    elif family == "volumes":
        case.objects += add_volumes(names, residents, case.probes, dice)
    elif preempting:
        _add_priorities(case, residents, dice)
    elif family == "resize":
        for each in residents:
            _add_resize(each, dice)
    case.objects += residents
    return case
