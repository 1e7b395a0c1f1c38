"""What a pod asks of a node, by kube-scheduler's arithmetic."""

from collections.abc import Mapping
from typing import NamedTuple

from berth.api.pod import Container, ContainerStatus, Pod, PodSpec, Resources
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


def _thousandths(quantities: Mapping[str, str]) -> dict[str, int]:
    return {resource: milli(text) for resource, text in quantities.items()}


def _plus(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    return {**left, **{resource: left.get(resource, 0) + amount for resource, amount in right.items()}}


def _larger(left: Mapping[str, int], right: Mapping[str, int]) -> dict[str, int]:
    return {**left, **{resource: max(left.get(resource, 0), amount) for resource, amount in right.items()}}


def _of_containers(spec: PodSpec, assumed: dict[str, int]) -> dict[str, int]:
    """The larger of what runs side by side in the end, and of any step on the way there."""
    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.init_containers:
        step = _plus(running, assumed | _thousandths(container.requests))
        peak = _larger(peak, step)
        if container.keeps_running:
            running = step
    for container in spec.containers:
        running = _plus(running, assumed | _thousandths(container.requests))
    return _larger(running, peak) if peak else running


def _of_pod_level(resources: Resources | None, containers: Mapping[str, int]) -> dict[str, int]:
    """A pod-level limit with no request stands for one only where no container has a request."""
    if resources is None:
        return {}
    limits = {name: text for name, text in resources.limits.items() if name not in containers}
    asked = _thousandths(limits | resources.requests)
    return {name: amount for name, amount in asked.items() if name in _ASSUMED or name.startswith("hugepages-")}


def _in_units(thousandths: Mapping[str, int], overhead: Mapping[str, int]) -> dict[str, int]:
    total = _plus(thousandths, overhead) if overhead else thousandths
    return {name: min(to_units(name, amount), LARGEST_AMOUNT + 1) for name, amount in total.items() if amount}


def requests_of(spec: PodSpec) -> Requests:
    overhead = _thousandths(spec.overhead)
    containers = _of_containers(spec, {})
    pod_level = _of_pod_level(spec.resources, containers)
    real = _in_units(containers | pod_level, overhead)
    held = scored = _in_units(_of_containers(spec, _ASSUMED), overhead)
    if pod_level:
        stated = containers | pod_level | overhead
        assumed = {name: amount for name, amount in _ASSUMED.items() if name not in stated}
        held = _in_units(_of_containers(spec, assumed) | pod_level, overhead)
    return Requests(
        real=tuple(({PODS: 1} | real).items()),
        held=(held.get(CPU, 0), held.get(MEMORY, 0)),
        scored=tuple(scored.items()),
    )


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
