"""A cluster as ordinary Kubernetes objects that hold only what scheduling reads.

The models have no field for environment values, commands or secrets. What they do carry freely is cut here.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from berth.api.groups import MEMBERSHIP_ANNOTATIONS
from berth.api.kinds import KINDS
from berth.api.manifests import Manifests
from berth.api.manifests.claims import DEFAULT_CLASS_MARKS
from berth.api.manifests.models import DAEMON_SETS, PODS_LISTED, POLICY_KINDS
from berth.api.manifests.workload import COMPLETION_INDEX
from berth.api.meta import ApiObject
from berth.api.surroundings import PodDisruptionBudget
from berth.state.records import STORAGE_ANNOTATIONS
from berth.whatif import blockers

UNREADABLE_GATE = "scheduling.berth.dev/unreadable"

_READ = (
    STORAGE_ANNOTATIONS
    | MEMBERSHIP_ANNOTATIONS
    | blockers.ANNOTATIONS
    | {*DEFAULT_CLASS_MARKS, COMPLETION_INDEX, PODS_LISTED}
)
_POD_CONDITIONS = frozenset({"Ready", "DisruptionTarget", "PodResizePending"})

Json = dict[str, Any]


def saved(
    manifests: Manifests, annotations: frozenset[str] = frozenset(), unreadable: Container[str] = ()
) -> Iterator[Json]:
    """`annotations` are those that plugins read. A pending pod that was read only in part is saved behind a gate."""
    kept = _READ | annotations
    kinds = {kind.model: kind for kind in (*KINDS, *POLICY_KINDS)}
    objects: list[ApiObject] = [*manifests.policies, *(each.entry.obj for each in manifests.daemon_sets)]
    for obj in objects + manifests.objects:
        kind = kinds.get(type(obj), DAEMON_SETS)
        version = f"{kind.group}/{kind.versions[0]}".lstrip("/")
        plain = {"apiVersion": version, "kind": kind.name, **obj.model_dump(mode="json", exclude_defaults=True)}
        _cut_metadata(plain, kept)
        if kind.name == "Pod":
            _cut_pod(plain)
            if obj.key in unreadable and "nodeName" not in plain["spec"]:
                plain["spec"]["schedulingGates"] = [{"name": UNREADABLE_GATE}]
        elif kind is DAEMON_SETS:
            plain.pop("status", None)
            _cut_metadata(plain["spec"]["template"], kept)
            _cut_pod(plain["spec"]["template"])
        elif isinstance(obj, PodDisruptionBudget):
            # Left out, a zero would be worked out afresh from the pods.
            plain.setdefault("status", {})["disruptionsAllowed"] = obj.status.disruptions_allowed
        elif "conditions" in plain.get("status", ()):
            plain["status"]["conditions"] = list(map(_without_message, plain["status"]["conditions"]))
        yield plain


def _cut_metadata(holder: Json, kept: frozenset[str]) -> None:
    meta = holder.get("metadata", {})
    meta.pop("resourceVersion", None)
    meta.pop("generation", None)
    if read := {name: text for name, text in meta.pop("annotations", {}).items() if name in kept}:
        meta["annotations"] = read


def _cut_pod(pod: Json) -> None:
    spec, status = pod["spec"], pod.get("status", {})
    # A volume with only a name left is a Secret, a ConfigMap or the like.
    if volumes := [volume for volume in spec.pop("volumes", ()) if len(volume) > 1]:
        spec["volumes"] = volumes
    if conditions := [each for each in status.pop("conditions", ()) if each["type"] in _POD_CONDITIONS]:
        status["conditions"] = list(map(_without_message, conditions))


def _without_message(condition: Mapping[str, Any]) -> Json:
    return {name: value for name, value in condition.items() if name != "message"}
