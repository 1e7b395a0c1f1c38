"""The two JSON merge patches that record a division: one to the binding, then one to its status."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from berth.api.karmada import Binding
from berth.multicluster.bindings import (
    APPLIED_PLACEMENT,
    SCHEDULED,
    applied_placement,
    scheduled_condition,
    seconds,
    wants_fresh_start,
)
from berth.multicluster.outcome import Division

Patch = dict[str, Any]


def targets(shares: Mapping[str, int]) -> list[dict[str, Any]]:
    """As `spec.clusters` holds them."""
    return [{"name": name, "replicas": count} if count else {"name": name} for name, count in shares.items()]


def spec_patch(binding: Binding, division: Division) -> Patch | None:
    """Sets `spec.clusters` and the applied placement, unless the binding has changed since it was read.

    None where there is nothing to write: the binding says so already, or the failure leaves it as it is.
    """
    placement = binding.spec.placement
    if placement is None or division.reason not in ("Success", "NoClusterFit"):
        return None
    if division.shares == binding.spec.held:
        applied = applied_placement(binding)
        if applied is not None and applied.model_dump() == placement.model_dump():
            return None
    metadata: Patch = {"annotations": {APPLIED_PLACEMENT: placement.text}}
    return {"metadata": metadata | _precondition(binding), "spec": {"clusters": targets(division.shares)}}


def status_patch(binding: Binding, division: Division, now: datetime, *, spec_changes: bool = False) -> Patch | None:
    """Sets the `Scheduled` condition, for the `/status` subresource. None if the status says so already.

    Set `spec_changes` if a patch to `spec.clusters` goes first: an API server then raises the generation.
    """
    status, old = binding.status, scheduled_condition(binding)
    generation = binding.metadata.generation + spec_changes
    state = "True" if division.scheduled else "False"
    same = old is not None and (old.status, old.reason, old.message) == (state, division.reason, division.message)
    observed = (
        status.scheduler_observed_generation == generation
        and status.scheduler_observing_affinity_name == division.affinity_name
        and status.last_scheduled_time is not None
        and not wants_fresh_start(binding)
    )
    if same and (observed or not division.scheduled):
        return None

    now = now.replace(microsecond=0)
    since = old.last_transition_time if old and old.status == state else None
    condition = {
        "type": SCHEDULED,
        "status": state,
        "reason": division.reason,
        "message": division.message,
        "lastTransitionTime": _timestamp(since or now),
    }
    conditions = [
        condition if each is old else each.model_dump(mode="json", exclude_unset=True) for each in status.conditions
    ]
    changes: Patch = {"conditions": conditions if old else [*conditions, condition]}
    if division.scheduled:
        changes["schedulerObservedGeneration"] = generation
        # Never before the trigger, or a clock that runs behind would start afresh again and again.
        changes["lastScheduledTime"] = _timestamp(max(now, binding.spec.reschedule_triggered_at or now, key=seconds))
        if division.affinity_name != status.scheduler_observing_affinity_name:
            changes["schedulerObservingAffinityName"] = division.affinity_name or None
    return {"metadata": _precondition(binding), "status": changes}


def generation_patch(binding: Binding) -> Patch | None:
    """For an edit that calls for no division. Karmada's controllers wait until the scheduler has seen it."""
    generation = binding.metadata.generation
    if binding.status.scheduler_observed_generation == generation:
        return None
    return {"metadata": _precondition(binding), "status": {"schedulerObservedGeneration": generation}}


def merged(document: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the document with a merge patch applied, as the API server would apply it."""
    result = dict(document)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key) or {}, value) if type(value) is dict else value
    return result


def _precondition(binding: Binding) -> Patch:
    version = binding.metadata.resource_version
    return {"resourceVersion": version} if version else {}


def _timestamp(moment: datetime) -> str:
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat().replace("+00:00", "Z")
