"""Division from files: what they hold, and the bindings as they would be afterwards."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any, NamedTuple

from berth.api.karmada import Binding, Cluster, Placement, Policy
from berth.api.manifests import Document
from berth.api.manifests.models import WorkloadObject
from berth.api.manifests.spelling import check_spelling, fields_of
from berth.api.manifests.validation import faults_in
from berth.api.meta import ApiObject, Int32, ObjectMeta
from berth.errors import InputError
from berth.multicluster.bindings import seconds
from berth.multicluster.divider import Request
from berth.multicluster.fleet import Fleet
from berth.multicluster.outcome import Division
from berth.multicluster.patches import merged, spec_patch, status_patch
from berth.multicluster.placement import why_refused
from berth.multicluster.policies import DEFAULT_NAMESPACE, Policies, Workload, WrittenPolicy, binding_for

_NAMESPACED = ("ResourceBinding", "PropagationPolicy", "Deployment", "StatefulSet")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_Key = tuple[str, str, str]
"""Kind, namespace and name."""


class _PriorityClass(ApiObject):
    value: Int32


_KINDS: dict[str, tuple[str, type[ApiObject]]] = {
    "Cluster": ("cluster.karmada.io", Cluster),
    "ResourceBinding": ("work.karmada.io", Binding),
    "ClusterResourceBinding": ("work.karmada.io", Binding),
    "PropagationPolicy": ("policy.karmada.io", Policy),
    "ClusterPropagationPolicy": ("policy.karmada.io", Policy),
    "Deployment": ("apps", WorkloadObject),
    "StatefulSet": ("apps", WorkloadObject),
    "PriorityClass": ("scheduling.k8s.io", _PriorityClass),
}
"""Each one's API group, and the model that its spelling is checked against."""


class Entry(NamedTuple):
    request: Request
    content: Mapping[str, Any]
    """The binding as it was written."""


class Inputs(NamedTuple):
    fleet: Fleet
    entries: list[Entry]
    """Bindings in the order read, then those made for workloads."""
    unselected: list[str]
    """Workloads with neither a policy nor a binding."""


def read_inputs(documents: Iterable[Document], members: Iterable[str] = ()) -> Inputs:
    """Kinds that play no part in division are passed over. With no Cluster, the `members` are the fleet."""
    by_kind: dict[str, list[Document]] = defaultdict(list)
    entries: dict[_Key, Entry] = {}
    placements: dict[str, Placement] = {}
    for key, document in _distinct(documents).items():
        _check_fields(document)
        if key[0].endswith("ResourceBinding"):
            entries[key] = _entry(document, placements)
        else:
            by_kind[key[0]].append(document)

    written = by_kind["PropagationPolicy"] + by_kind["ClusterPropagationPolicy"]
    policies = Policies(WrittenPolicy(document.parse(Policy), document) for document in written)
    classes = (document.parse(_PriorityClass) for document in by_kind["PriorityClass"])
    priorities = {each.metadata.name: each.value for each in classes}
    unselected = []
    for document in by_kind["Deployment"] + by_kind["StatefulSet"]:
        workload = document.parse(Workload)
        if not workload.metadata.uid and (fault := next(faults_in(workload.spec.template.spec), None)):
            raise document.error(fault[1], ("spec", "template", "spec", fault[0]))
        key = "ResourceBinding", workload.namespace, workload.binding_name
        existing = entries.get(key)
        if chosen := policies.governing(workload):
            _check_placement(chosen.policy.spec.placement, chosen.document)
            content = binding_for(
                workload, chosen.policy, _priority(chosen, priorities), existing.content if existing else {}
            )
            entries[key] = Entry(Request(document.parse_part(Binding, content), document), content)
        elif existing:
            entries[key] = Entry(Request(existing.request.binding, document), existing.content)
        else:
            unselected.append(document.title)

    if unselected and not entries:
        raise InputError(f"no PropagationPolicy or ClusterPropagationPolicy selects {unselected[0]}")
    clusters = [document.parse(Cluster) for document in by_kind["Cluster"]]
    clusters = clusters or [Cluster(metadata=ObjectMeta(name=name)) for name in members]
    return Inputs(Fleet(clusters), list(entries.values()), unselected)


def _distinct(documents: Iterable[Document]) -> dict[_Key, Document]:
    found: dict[_Key, Document] = {}
    for document in documents:
        kind, meta = document.kind, document.metadata
        if kind not in _KINDS:
            _refuse_if_misspelt(document)
            continue
        if "." in document.group and document.group != _KINDS[kind][0] and not document.group.endswith("karmada.io"):
            continue  # Another project's kind of the same name, such as Cluster API's Cluster.
        if not meta.get("name"):
            raise document.error("is required", ("metadata", "name"))
        namespace = str(meta.get("namespace") or DEFAULT_NAMESPACE) if kind in _NAMESPACED else ""
        first = found.setdefault((kind, namespace, str(meta["name"])), document)
        if first is not document and first.content != document.content:
            raise document.error(f"differs from the object of the same name in {first.source}, document {first.number}")
    return found


def _refuse_if_misspelt(document: Document) -> None:
    """Passing over such a document would quietly change the answer."""
    kinds = [kind for kind, (group, _) in _KINDS.items() if group == document.group]
    # Where the group has no other kind, anything else is a slip.
    cutoff = 0 if kinds == ["Cluster"] else 0.8
    if meant := get_close_matches(document.kind[:80], kinds, 1, cutoff):
        raise document.error(f"is not a kind of {document.group}; did you mean {meant[0]}?", ("kind",))


def _check_fields(document: Document) -> None:
    """A slip in a field that division reads would quietly change the answer. What a server gave out has none."""
    content, model = document.content, _KINDS[document.kind][1]
    if document.metadata.get("uid"):
        return
    if model in (Binding, Policy) and isinstance(spec := content.get("spec"), dict):
        if stray := sorted(fields_of(Placement).keys() & spec.keys()):
            raise document.error("is not read here. It belongs under `placement`", ("spec", stray[0]))
        content = content | {"spec": spec | {"placement": None}}  # In there, any unknown field is refused.
    check_spelling(document, model, content)


def _entry(document: Document, placements: dict[str, Placement]) -> Entry:
    """The bindings of one policy have the same placement, so they share one parsed copy."""
    content = document.content
    if isinstance(spec := content.get("spec"), dict) and (written := spec.get("placement")) is not None:
        if (key := repr(written)) not in placements:
            placements[key] = document.parse_part(Placement, written, ("spec", "placement"))
            _check_placement(placements[key], document)
        content = content | {"spec": spec | {"placement": placements[key]}}
    binding = document.parse_part(Binding, content)
    if len(binding.spec.held) < len(binding.spec.clusters):
        raise document.error("lists a cluster twice", ("spec", "clusters"))
    return Entry(Request(binding), document.content)


def _check_placement(placement: Placement, document: Document) -> None:
    if refusal := why_refused(placement):
        raise document.error(refusal)


def _priority(written: WrittenPolicy, priorities: Mapping[str, int]) -> int | None:
    wanted = written.policy.spec.schedule_priority
    if wanted is None:
        return None
    if wanted.priority_class_name not in priorities:
        field = "spec", "schedulePriority", "priorityClassName"
        raise written.document.error(f"no PriorityClass {wanted.priority_class_name!r} is among the files", field)
    return priorities[wanted.priority_class_name]


def recorded(entry: Entry, division: Division) -> Mapping[str, Any]:
    """The binding with both patches applied. Its own latest time stands for now, so the same files give one output."""
    binding, content = entry.request.binding, entry.content
    times = (
        binding.metadata.creation_timestamp,
        binding.spec.reschedule_triggered_at,
        binding.status.last_scheduled_time,
    )
    now = max(filter(None, times), key=seconds, default=_EPOCH)
    for patch in (spec_patch(binding, division), status_patch(binding, division, now)):
        if patch:
            content = merged(content, patch)
    return content
