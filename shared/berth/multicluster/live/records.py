"""Karmada's objects as they travel from the informer to the queue owner."""

from berth.api.karmada import CLUSTER, CLUSTER_RESOURCE_BINDING, RESOURCE_BINDING, Binding, Cluster
from berth.api.meta import ApiObject, ObjectMeta
from berth.multicluster.bindings import APPLIED_PLACEMENT, CLAIMING_LABELS
from berth.state.records import Carried, Deleted, Record

_OF_A_CLUSTER = f"{CLUSTER.name}:"
_OF_A_BINDING = "Binding:"


def carried(obj: ApiObject) -> Carried:
    """Cut down to what division reads. A cluster has no version, so that its heartbeat is no news."""
    meta = obj.metadata
    if isinstance(obj, Cluster):
        prefix, kept = _OF_A_CLUSTER, meta.model_dump(include={"name", "labels", "deletion_timestamp"})
    else:
        prefix, kept = _OF_A_BINDING, meta.model_dump(exclude={"owner_references"})
        kept["labels"] = {name: meta.labels[name] for name in CLAIMING_LABELS if name in meta.labels}
        kept["annotations"] = {name: text for name, text in meta.annotations.items() if name == APPLIED_PLACEMENT}
    cut = obj.model_copy(update={"metadata": ObjectMeta.model_validate(kept)})
    # The applied placement must be the one written, with no default filled in.
    return Carried(key=prefix + obj.key, text=cut.model_dump_json(exclude_unset=True))


def is_carried(record: Record) -> bool:
    return (record.of_kind if isinstance(record, Deleted) else record.kind) == "Carried"


def is_cluster(record: Record) -> bool:
    return record.key.startswith(_OF_A_CLUSTER)


def key_in(record: Record) -> str:
    """The object's own. Only a ResourceBinding's has a namespace, so the two kinds of binding never share one."""
    return record.key.partition(":")[2]


def cluster_in(record: Record) -> Cluster | None:
    """None for a deletion."""
    return Cluster.model_validate_json(record.text) if isinstance(record, Carried) else None


def binding_in(record: Record) -> Binding | None:
    """None for a deletion."""
    return Binding.model_validate_json(record.text) if isinstance(record, Carried) else None


def resource_of(binding: Binding) -> str:
    return (RESOURCE_BINDING if binding.metadata.namespace else CLUSTER_RESOURCE_BINDING).resource
