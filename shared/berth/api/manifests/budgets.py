"""The status that the disruption controller would give a budget that has none."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from berth.api.manifests.controllers import is_active
from berth.api.meta import ApiObject
from berth.api.pod import Pod
from berth.api.selectors import compile_selector
from berth.api.surroundings import BudgetSpec, PodDisruptionBudget

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")


def malformed_field(budget: PodDisruptionBudget) -> str:
    """The name of a field that is neither a number nor a percentage, if there is one."""
    fields = {"minAvailable": budget.spec.min_available, "maxUnavailable": budget.spec.max_unavailable}
    return next((name for name, it in fields.items() if isinstance(it, str) and not _PERCENTAGE.fullmatch(it)), "")


def settled_budgets(objects: Sequence[ApiObject]) -> Iterator[PodDisruptionBudget]:
    budgets = [
        obj
        for obj in objects
        if type(obj) is PodDisruptionBudget
        and not obj.metadata.uid
        and "disruptions_allowed" not in obj.status.model_fields_set
    ]
    namespaces = {budget.metadata.namespace for budget in budgets}
    index: defaultdict[tuple[str, ...], list[Pod]] = defaultdict(list)
    for pod in objects if budgets else ():
        if type(pod) is Pod and (namespace := pod.metadata.namespace) in namespaces and is_active(pod):
            for label in ((), *pod.metadata.labels.items()):
                index[namespace, *label].append(pod)
    for budget in budgets:
        labels = budget.spec.selector.match_labels.items() if budget.spec.selector else ()
        candidates = min((index[budget.metadata.namespace, *label] for label in ((), *labels)), key=len)
        selector = compile_selector(budget.spec.selector)
        pods = [pod for pod in candidates if selector.matches(pod.metadata.labels)]
        allowed = max(sum(map(_is_healthy, pods)) - _needed(budget.spec, len(pods)), 0)
        yield budget.model_copy(update={"status": budget.status.model_copy(update={"disruptions_allowed": allowed})})


def _is_healthy(pod: Pod) -> bool:
    """A pod written by hand has no conditions, and is taken to be ready once it has a node."""
    ready = pod.status.condition("Ready")
    return bool(pod.spec.node_name) and (ready is None or ready.status == "True")


def _needed(spec: BudgetSpec, expected: int) -> int:
    if spec.max_unavailable is not None:
        return max(expected - _share(spec.max_unavailable, expected), 0)
    return _share(spec.min_available or 0, expected)


def _share(amount: int | str, total: int) -> int:
    return amount if isinstance(amount, int) else -(-int(amount.removesuffix("%")) * total // 100)
