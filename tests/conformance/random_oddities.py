"""Seeded rarities, worked into an ordinary case: odd settings, amounts, labels, owners, nominees and budgets."""

from tests.conformance.random_objects import APPS, Dice, random_pod, random_requests
from tests.support.builders import (
    GPU,
    HOST,
    PREFERRED,
    REQUIRED,
    ZONE,
    Json,
    apart,
    container,
    owned_by,
    pod,
    service,
    term,
    thing,
)

_HUGE_PAGES, _LICENCE = "hugepages-2Mi", "example.test/licence"
_DIGEST = "example.test/model@sha256:" + "ab" * 32
_IMAGES = [_DIGEST, "example.test:5000/tool:latest", "example.test:5000/tool:2", "plain:latest"]
_SCORERS = ["TaintToleration", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity"]
_NOMINEES_PORT = {"containerPort": 7000, "hostPort": 7000}


def odd_plugins(dice: Dice) -> Json:
    def named(names: list[str], weighted: bool = False) -> list[Json]:
        return [{"name": name, **dice.maybe(0.8 * weighted, weight=dice.randint(0, 9))} for name in names]

    filters = ["NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"]
    plugins: Json = {
        "multiPoint": {
            "enabled": named(dice.some(_SCORERS, 3), True),
            **dice.maybe(0.5, disabled=named(dice.some(["ImageLocality", "TaintToleration", "NodePorts"]))),
        },
        "score": {
            "enabled": named(dice.some(["NodeAffinity", "NodeResourcesBalancedAllocation", "ImageLocality"]), True),
            **dice.maybe(0.4, disabled=named(dice.choice([["*"], ["NodeResourcesFit"]]))),
        },
        "filter": dice.maybe(
            0.6, enabled=named(dice.some(["InterPodAffinity", "NodeResourcesFit"])), disabled=named(dice.some(filters))
        ),
        "preFilter": dice.maybe(0.5, disabled=named(["NodeAffinity"])),
    }
    if plugins["score"].get("disabled") == [{"name": "*"}]:
        # The feasible nodes are read from the log of scores, so one scorer must never skip a pod.
        plugins["score"]["enabled"].append({"name": "NodeResourcesFit"})
    return plugins


def odd_arguments(dice: Dice) -> list[Json]:
    constraints = [
        {"topologyKey": key, "maxSkew": dice.randint(1, 3), "whenUnsatisfiable": when}
        | dice.maybe(0.3, nodeTaintsPolicy="Honor", nodeAffinityPolicy="Ignore")
        for key, when in [(ZONE, "DoNotSchedule"), ("rack", "ScheduleAnyway"), (HOST, "ScheduleAnyway")]
    ]
    off_a_rack = {"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["r0"]}]}
    on_disks = {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}
    added = {REQUIRED: {"nodeSelectorTerms": [off_a_rack]}, PREFERRED: [{"weight": 30, "preference": on_disks}]}
    ignored = dice.choice([{"ignoredResources": [GPU, _HUGE_PAGES, "cpu"]}, {"ignoredResourceGroups": ["nvidia.com"]}])
    scored = ["cpu", "memory", "ephemeral-storage", _HUGE_PAGES, _LICENCE, "pods"]
    resources = [{"name": name, "weight": 1} for name in dice.some(scored, 6)]
    strategy = {"type": dice.choice(["LeastAllocated", "MostAllocated"]), "resources": resources}
    arguments = {
        "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": constraints},
        "NodeAffinity": {"addedAffinity": added},
        "NodeResourcesFit": ignored | {"scoringStrategy": strategy},
        "NodeResourcesBalancedAllocation": {"resources": resources},
        "InterPodAffinity": {"ignorePreferredTermsOfExistingPods": True},
    }
    return [{"name": name, "args": args} for name, args in arguments.items() if dice.chance(0.8)]


def make_node_odd(node: Json, dice: Dice) -> None:
    status = node["status"]
    status["allocatable"] |= dice.maybe(0.6, **{_HUGE_PAGES: dice.choice(["0", "1Gi"]), _LICENCE: "3"})
    status["allocatable"] |= dice.maybe(0.3, **{"ephemeral-storage": dice.choice(["0", "700Ti", "3Pi"])})
    if dice.chance(0.2):
        del status["allocatable"][dice.choice(["cpu", "memory", "ephemeral-storage", "pods"])]
    status["images"] += [
        {"names": [name, f"alias:{index}"], "sizeBytes": dice.choice([300, 700, 2000]) << 20}
        for index, name in enumerate(_IMAGES)
        if dice.chance(0.5)
    ]
    labels = node["metadata"]["labels"]
    labels |= dice.maybe(0.2, **{ZONE: "", "rack": "", "disk": "", HOST: "shared"})
    if dice.chance(0.15):
        labels.pop(dice.choice([HOST, ZONE]), None)


def odd_owners() -> list[Json]:
    def template(app: str) -> Json:
        return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container()]}}

    in_some = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db", "web"]}]}
    return [
        service("front", {"tier": "front"}),
        service("headless", {}),
        thing("apps/v1", "StatefulSet", "db", "default", spec={"selector": in_some, "template": template("db")}),
        thing("v1", "ReplicationController", "cache", "default", spec={"template": template("cache")}),
    ]


def make_pod_odd(made: Json, dice: Dice) -> None:
    metadata, spec = made["metadata"], made["spec"]
    owners = {"db": owned_by("StatefulSet", "db"), "cache": owned_by("ReplicationController", "cache", "v1")}
    metadata |= owners.get(metadata["labels"]["app"], {})
    metadata["labels"] |= dice.maybe(0.15, tier="")
    spec |= dice.maybe(0.05, nodeSelector={"disk": ""})
    spec |= dice.maybe(0.1, volumes=[{"name": "model", "image": {"reference": _DIGEST}}])
    for each in spec["containers"] + spec.get("initContainers", []):
        each |= dice.maybe(0.5, image=dice.choice([*_IMAGES, "example.test:5000/tool", "plain", "alias:1"]))
        for port in each.get("ports", ()):
            port |= dice.maybe(0.5, hostIP=dice.choice(["192.0.2.2", "0.0.0.0", "::"]), protocol="SCTP")
    first = spec["containers"][0]
    if "resources" not in spec:
        rare = dice.maybe(0.15, **{_HUGE_PAGES: "600Mi", _LICENCE: dice.choice("02")})
        rare |= dice.maybe(0.1, **{"ephemeral-storage": dice.choice(["333Ti", "2Pi", "7Pi"])})
        first["resources"]["limits"] |= rare
        first["resources"]["requests"] |= rare | ({"cpu": "100500u"} if _HUGE_PAGES in rare else {})
        if "initContainers" in spec and _HUGE_PAGES not in rare and dice.chance(0.4):
            whole = dice.choice([{"cpu": "13"}, {"memory": "15Gi"}, {"memory": "15Gi", _HUGE_PAGES: "400Mi"}])
            spec["resources"] = {"limits": whole, **dice.maybe(0.5, requests=whole)}
    if dice.chance(0.1):
        spec["hostNetwork"] = True
        first.setdefault("ports", [{"containerPort": 81}])
    if dice.chance(0.15):
        tenant = term({}, dice.choice([HOST, "rack"]), mismatchLabelKeys=["revision"], namespaceSelector={})
        tenant["labelSelector"] = {"matchExpressions": [{"key": "revision", "operator": "Exists"}]}
        spec["affinity"] |= apart(tenant, weight=dice.choice([None, 40]))


def resize_starters(resident: Json, dice: Dice) -> None:
    """Init containers whose status differs from their spec. Only a sidecar's counts."""
    resident["status"]["initContainerStatuses"] = [
        {"name": each["name"], "image": each["image"], "imageID": "", "ready": True, "restartCount": 0}
        | dice.maybe(0.8, allocatedResources=random_requests(dice), resources={"requests": random_requests(dice)})
        for each in resident["spec"].get("initContainers", ())
    ]


def nominee_on(node: str, dice: Dice) -> list[Json]:
    """A pod that keeps its nomination for good, and the victim that it waits for, which never lets go of a port."""
    preempted = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    victim = pod(
        f"leaving-{node}",
        node=node,
        priorityClassName="lowest",
        containers=[container(ports=[_NOMINEES_PORT])],
        metadata={"deletionGracePeriodSeconds": 3600},
        status={"phase": "Running", "conditions": [preempted], "startTime": "2026-01-01T00:00:00Z"},
    )
    nominee = random_pod(f"nominee-{node}", dice, 0, 0.4)
    nominee["status"] = {"nominatedNodeName": node}
    spec = nominee["spec"]
    spec |= {"nodeSelector": {HOST: node}, "tolerations": [{"operator": "Exists"}]}
    spec["priorityClassName"] = dice.choice(["low", "mid", "mid", "high"])
    ports = [_NOMINEES_PORT, *({"containerPort": port, "hostPort": port} for port in dice.some([81, 8081, 9101], 3))]
    spec["containers"] = [container({"cpu": dice.choice(["0", "500m", "2"])}, ports=ports)]
    return [victim, nominee]


def odd_budgets(residents: list[Json], dice: Dice) -> list[Json]:
    """They overlap, and name some of their pods as disrupted already."""
    selectors = [
        {},
        {"matchLabels": {"tier": "front"}},
        {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": dice.some(APPS)}]},
        {"matchExpressions": [{"key": "revision", "operator": "Exists"}]},
    ]
    budgets = []
    for index, selector in enumerate(selectors):
        disrupted = {each["metadata"]["name"]: "2026-01-01T00:00:00Z" for each in residents if dice.chance(0.25)}
        status = {"disruptionsAllowed": dice.randint(0, 2), "disruptedPods": disrupted}
        spec = {"minAvailable": 1, "selector": selector}
        budgets.append(thing("policy/v1", "PodDisruptionBudget", f"odd{index}", "default", spec=spec, status=status))
    return budgets
