"""What a pod asks of a node, by kube-scheduler's arithmetic."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from berth.api.pod import SIDECAR, Container, ContainerStatus, Pod, Resources
from berth.api.quantity import CPU, MEMORY, PODS, milli, to_units

Amounts = tuple[tuple[str, int], ...]
"""Resources and their amounts, none of them zero."""

# Scoring reads an absent request as this much, so that pods which ask for nothing still spread out.
_ASSUMED = {CPU: milli("100m"), MEMORY: milli("200Mi")}
# Thousands of such amounts still sum within 64 bits. A node counts as having no more, so a larger request fits none.
LARGEST_AMOUNT = 2**52


class Requests(NamedTuple):
    real: Amounts
    """What must fit, one of the node's `pods` included."""
    held: tuple[int, int]
    """The CPU and memory that scoring counts while the pod is on a node."""
    scored: Amounts
    """What scoring counts while the pod is the one being placed. It leaves pod-level requests out."""


_Json = Mapping[str, Any]
_Asking = tuple[dict[str, int], bool]
"""What a container asks for, and whether it keeps running beside those that start after it."""


def _asked(resources: _Json | None) -> dict[str, int]:
    """In thousandths. A limit with no request is the request."""
    if not resources:
        return {}
    quantities = resources.get("limits", {}) | resources.get("requests", {})
    return {resource: milli(text) for resource, text in quantities.items()}


def _plus(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    if not left or not right:
        return left or right
    return left | {resource: left.get(resource, 0) + amount for resource, amount in right.items()}


def _larger(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    return left | {resource: max(left.get(resource, 0), amount) for resource, amount in right.items()}


def _of_containers(containers: list[_Asking], assumed: dict[str, int]) -> dict[str, int]:
    """The larger of what runs side by side in the end, and of any step on the way there."""
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for asked, keeps_running in containers:
        step = _plus(running, assumed | asked)
        if keeps_running:
            running = step
        else:
            peak = _larger(peak, step)
    return _larger(running, peak) if peak else running


def _of_pod_level(resources: _Json, containers: Mapping[str, int]) -> dict[str, int]:
    """A pod-level limit with no request stands for one only where no container has a request."""
    requests = resources.get("requests", ())
    return {
        name: amount
        for name, amount in _asked(resources).items()
        if (name in requests or name not in containers) and (name in _ASSUMED or name.startswith("hugepages-"))
    }


def _in_units(thousandths: dict[str, int], overhead: dict[str, int]) -> dict[str, int]:
    total = _plus(thousandths, overhead)
    return {name: min(to_units(name, amount), LARGEST_AMOUNT + 1) for name, amount in total.items() if amount}


def requests_of(spec: _Json) -> Requests:
    """From a valid spec as plain JSON. A model of it would cost more than all this, for every pod of a new size."""
    overhead = _asked({"requests": spec["overhead"]}) if "overhead" in spec else {}
    asking = [(_asked(c.get("resources")), c.get("restartPolicy") == SIDECAR) for c in spec.get("initContainers", ())]
    asking += [(_asked(each.get("resources")), True) for each in spec["containers"]]
    containers, padded = _of_containers(asking, {}), _of_containers(asking, _ASSUMED)
    pod_level = _of_pod_level(spec["resources"], containers) if "resources" in spec else {}
    real = _in_units(containers | pod_level, overhead)
    held = scored = real if padded == containers and not pod_level else _in_units(padded, overhead)
    if pod_level:
        stated = containers | pod_level | overhead
        assumed = {name: amount for name, amount in _ASSUMED.items() if name not in stated}
        held = _in_units(_of_containers(asking, assumed) | pod_level, overhead)
    return Requests(tuple(({PODS: 1} | real).items()), (held.get(CPU, 0), held.get(MEMORY, 0)), tuple(scored.items()))


def _resized(container: Container, status: ContainerStatus | None, infeasible: bool) -> Container:
    if status is None or status.resources is None:
        return container
    asked = container.requests
    if asked == status.resources.requests == status.allocated_resources:
        return container
    largest: dict[str, str] = {}
    for source in (status.resources.requests, status.allocated_resources, {} if infeasible else asked):
        largest |= {name: text for name, text in source.items() if milli(text) >= milli(largest.get(name, "0"))}
    return container.model_copy(update={"resources": Resources(requests=largest)})


def containers_as_resized(pod: Pod) -> dict[str, tuple[Container, ...]]:
    """A running pod's container lists, each request raised to what an in-place resize may hold at once."""
    statuses = {each.name: each for each in pod.status.container_statuses + pod.status.init_container_statuses}
    pending = pod.status.condition("PodResizePending")
    infeasible = pending is not None and pending.reason == "Infeasible"
    return {
        "containers": tuple(_resized(each, statuses.get(each.name), infeasible) for each in pod.spec.containers),
        "init_containers": tuple(
            _resized(each, statuses.get(each.name), infeasible) if each.keeps_running else each
            for each in pod.spec.init_containers
        ),
    }
