"""Questions about a binding that come before dividing it: whose it is, whether it is due, and whose turn it is."""

import math
from collections.abc import Collection
from datetime import UTC, datetime

from pydantic import ValidationError

from berth.api.karmada import Binding, BindingCondition, Placement
from berth.api.pod import DEFAULT_SCHEDULER
from berth.multicluster.fleet import Fleet

APPLIED_PLACEMENT = "policy.karmada.io/applied-placement"
SCHEDULED = "Scheduled"
CLAIMING_LABELS = (
    "propagationpolicy.karmada.io/permanent-id",
    "clusterpropagationpolicy.karmada.io/permanent-id",
    "binding.karmada.io/managed-by",
)


def seconds(moment: datetime) -> float:
    """A time without a zone is in UTC, wherever Berth runs."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def why_left_alone(binding: Binding) -> str | None:
    """Why no scheduler should touch the binding now, if there is a reason."""
    spec = binding.spec
    if binding.metadata.deletion_timestamp:
        return "it is being deleted"
    if spec.suspension and spec.suspension.scheduling:
        return "its scheduling is suspended"
    if spec.placement is None and spec.required_by:
        return "it follows the workloads that require it"
    return None


def is_ours(binding: Binding, scheduler_names: Collection[str]) -> bool:
    """Whether it names one of these schedulers, and a policy or a controller has claimed it."""
    return (
        (binding.spec.scheduler_name or DEFAULT_SCHEDULER) in scheduler_names
        and any(map(binding.metadata.labels.get, CLAIMING_LABELS))
        and why_left_alone(binding) is None
    )


def wants_fresh_start(binding: Binding) -> bool:
    asked, done = binding.spec.reschedule_triggered_at, binding.status.last_scheduled_time
    return asked is not None and done is not None and seconds(asked) > seconds(done)


def scheduled_condition(binding: Binding) -> BindingCondition | None:
    return next((each for each in binding.status.conditions if each.type == SCHEDULED), None)


def needs_division(binding: Binding, fleet: Fleet) -> bool:
    """Whether dividing it again is called for. The result may be what it has, and then makes no patch."""
    spec, condition = binding.spec, scheduled_condition(binding)
    if spec.placement is None:
        return False
    return (
        condition is None
        or condition.status != "True"
        or follows_the_fleet(binding, fleet)
        or sum(spec.held.values()) != spec.replicas
        or wants_fresh_start(binding)
        or _placement_changed(binding, spec.placement)
    )


def follows_the_fleet(binding: Binding, fleet: Fleet) -> bool:
    """Whether a change of clusters may move it: it reaches every candidate, or one of its clusters is leaving."""
    spec = binding.spec
    return (
        not spec.has_replicas
        or (spec.placement is not None and spec.placement.strategy == "duplicated")
        or not fleet.staying.issuperset(target.name for target in spec.clusters)
    )


def was_divided(binding: Binding) -> bool:
    """Whether a scheduler chose its clusters. Those that its author listed are taken to be running."""
    return bool(binding.spec.clusters) and APPLIED_PLACEMENT in binding.metadata.annotations


def applied_placement(binding: Binding) -> Placement | None:
    """The placement that its clusters were chosen under, if that is recorded and readable."""
    text = binding.metadata.annotations.get(APPLIED_PLACEMENT)
    try:
        return Placement.model_validate_json(text) if text else None
    except ValidationError:
        return None


def _placement_changed(binding: Binding, placement: Placement) -> bool:
    """Of `clusterAffinities`, only the term in use counts: editing a fallback moves nothing."""
    in_use = binding.status.scheduler_observing_affinity_name

    def what_counts(each: Placement) -> dict[str, object]:
        terms = [term.model_dump() for term in each.cluster_affinities if in_use in ("", term.affinity_name)]
        return each.model_dump() | {"clusterAffinities": terms}

    applied = applied_placement(binding)
    return applied is None or what_counts(applied) != what_counts(placement)


def turn(binding: Binding) -> tuple[int, float, str]:
    """A sort key: the highest priority, then the oldest, then by name. One not yet created is the youngest."""
    priority, created = binding.spec.schedule_priority, binding.metadata.creation_timestamp
    return -priority.priority if priority else 0, seconds(created) if created else math.inf, binding.key
