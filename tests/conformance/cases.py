"""Seeded small clusters, each with probe pods to put to kube-scheduler one at a time."""

from dataclasses import dataclass, field

from tests.conformance import random_oddities as odd
from tests.conformance.random_objects import APPS, Dice, random_node, random_pod, random_requests
from tests.conformance.random_volumes import add_volumes
from tests.support.builders import GPU, REQUIRED, Json, container, priority_class, term, thing

_ODDS = {  # of a pod's having each rule about nodes, and about pods
    "node-rules": (0.45, 0),
    "pod-rules": (0.15, 0.35),
    "packing": (0.2, 0.15),
    "volumes": (0, 0),
    "preemption": (0, 0.12),
    "resize": (0, 0),
    "oddities": (0.3, 0.12),
    "settings": (0.3, 0.15),
    "nominees": (0, 0.3),
    "evictions": (0.1, 0.4),
    "large": (0.2, 0.3),
}
FAMILIES = list(_ODDS)
_PRIORITIES = {"lowest": -10, "low": 10, "mid": 500, "high": 9000}


@dataclass
class Case:
    objects: list[Json] = field(default_factory=list)
    probes: list[Json] = field(default_factory=list)
    plugin_config: list[Json] = field(default_factory=list)
    plugins: Json = field(default_factory=dict)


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


def _add_oddities(case: Case, nodes: list[Json], residents: list[Json], dice: Dice) -> None:
    case.objects += odd.odd_owners()
    for each in nodes:
        odd.make_node_odd(each, dice)
    for each in residents + case.probes:
        odd.make_pod_odd(each, dice)
    for each in residents:
        _add_resize(each, dice)
        odd.resize_starters(each, dice)


def _add_nominees(case: Case, names: list[str], residents: list[Json], dice: Dice) -> None:
    case.objects += [priority_class(name, value) for name, value in _PRIORITIES.items()]
    for each in residents:
        each["spec"]["priorityClassName"] = dice.choice(["low", "mid", "high"])
    for each in case.probes:
        each["spec"]["priorityClassName"] = dice.choice(["low", "mid", "high"])
        each["spec"]["containers"][0]["resources"]["requests"] |= dice.maybe(0.3, cpu=dice.choice(["3", "7", "14"]))
        # kube-scheduler overlooks a nominee's anti-affinity unless the pod meets some other such rule. Berth does not.
        rules = each["spec"]["affinity"].setdefault("podAntiAffinity", {})
        rules.setdefault(REQUIRED, [term({"app": "nobody"})])
    case.objects += [each for name in names if dice.chance(0.75) for each in odd.nominee_on(name, dice)]


def build(family: str, seed: int) -> Case:
    dice = Dice(f"{family}/{seed}")
    node_odds, pod_odds = _ODDS[family]
    preempting = family in ("preemption", "evictions")
    size = 130 if family == "large" else dice.randint(8, 12 if preempting else 20)
    nodes = [random_node(i, dice) for i in range(size)]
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
    elif family in ("oddities", "settings"):
        _add_oddities(case, nodes, residents, dice)
    elif family == "nominees":
        _add_nominees(case, names, residents, dice)
    if family == "settings":
        case.plugins, case.plugin_config = odd.odd_plugins(dice), odd.odd_arguments(dice)
    elif family == "evictions":
        case.objects += odd.odd_budgets(residents, dice)
        for each in residents:
            each["metadata"] |= dice.maybe(0.1, deletionGracePeriodSeconds=3600)
        for each in case.probes:
            each["spec"].pop("resources", None)  # its container may ask for more than this
            each["spec"]["containers"][0]["resources"]["requests"] |= dice.maybe(0.4, cpu="1")
    case.objects += residents
    return case
