"""A pod as the scheduler holds it and sends it: a shared shape, and the little that is its own."""

import zlib
from collections.abc import Container
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import PlainSerializer, PlainValidator

from berth.api.affinity import Affinity
from berth.api.groups import membership
from berth.api.pod import DEFAULT_SCHEDULER, Pod
from berth.state.requests import containers_as_resized
from berth.state.shape import Shape


class Controller(NamedTuple):
    api_version: str
    kind: str
    name: str


class Claim(NamedTuple):
    key: str
    ephemeral: bool = False


class VolumeChoice(NamedTuple):
    """How a claim that waits for its first consumer is to be met."""

    claim: str
    volume: str
    """Empty where the volume is to be provisioned."""


@dataclass(slots=True, eq=False)
class PodInfo:
    """Never changed once made: the log, the queue and forks share it. Use `dataclasses.replace`."""

    key: str
    """`namespace/name`."""
    shape: Annotated[Shape, PlainValidator(Shape.parse), PlainSerializer(lambda shape: shape.text, return_type=str)]
    kind: Literal["Pod"] = "Pod"
    uid: str = ""
    version: str = ""
    """The resource version. Only a pending pod has one, since only a Binding needs it."""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    node: str = ""
    nominated: str = ""
    pinned: str = ""
    """The one node that its required affinity names, as a DaemonSet's pod has. Not part of the shape."""
    priority: int = 0
    may_preempt: bool = True
    scheduler_name: str = DEFAULT_SCHEDULER
    created: float = 0.0
    started: float | None = None
    finished: Literal["", "Succeeded", "Failed"] = ""
    terminating: bool = False
    preempted: bool = False
    gates: tuple[str, ...] = ()
    controller: Controller | None = None
    group: str = ""
    role: str = ""
    claims: tuple[Claim, ...] = ()
    volume_choices: tuple[VolumeChoice, ...] = ()
    """Set on a commitment, which holds these volumes until the pod is bound or the room is released."""
    local_volumes: tuple[str, ...] = ()
    reported: tuple[str, str] | None = None
    """The reason and message of its `PodScheduled=False` condition."""
    edit: int = 0
    """A pending pod's checksum of generation and annotations, so that an edit shows without their values."""
    unreadable: str = ""
    """Why the object could not be read in full. Such a pod is never placed."""

    @property
    def namespace(self) -> str:
        return self.shape.namespace

    @property
    def name(self) -> str:
        return self.key[len(self.shape.namespace) + 1 :]

    @property
    def is_pending(self) -> bool:
        """Whether it still waits for a node."""
        return not (self.node or self.finished or self.terminating)

    def on(self, node: str, volume_choices: tuple[VolumeChoice, ...] = ()) -> "PodInfo":
        """The pod on this node, or with "" on none. Several times quicker than `dataclasses.replace`."""
        moved = PodInfo(*_FIELDS(self))
        moved.node, moved.nominated, moved.volume_choices = node, "", volume_choices
        return moved

    def schedules_like(self, other: "PodInfo") -> bool:
        """Whether every rule judges the two alike, and counts them alike once they are on a node."""
        return (
            self.shape is other.shape
            and self.labels == other.labels
            and self.annotations == other.annotations
            and self.priority == other.priority
            and self.pinned == other.pinned
            and self.claims == other.claims
            and self.controller == other.controller
            and self.terminating == other.terminating
            and self.gates == other.gates
            and self.group == other.group
            and self.role == other.role
            and self.unreadable == other.unreadable
        )

    @staticmethod
    def of(pod: Pod, kept_annotations: Container[str] = ()) -> "PodInfo":
        meta, spec, status = pod.metadata, pod.spec, pod.status
        namespace = meta.namespace or "default"
        shape, pinned = _shape_and_pin(pod, namespace)
        owner = meta.controller
        scheduled, disruption = status.condition("PodScheduled"), status.condition("DisruptionTarget")
        group, role = membership(pod)
        info = PodInfo(
            key=f"{namespace}/{meta.name}",
            shape=shape,
            uid=meta.uid,
            labels=meta.labels,
            annotations={name: text for name, text in meta.annotations.items() if name in kept_annotations},
            node=spec.node_name,
            pinned=pinned,
            priority=spec.priority or 0,
            may_preempt=spec.preemption_policy != "Never",
            scheduler_name=spec.scheduler_name or DEFAULT_SCHEDULER,
            created=meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0.0,
            started=status.start_time.timestamp() if status.start_time else None,
            finished="Succeeded" if status.phase == "Succeeded" else "Failed" if status.phase == "Failed" else "",
            terminating=meta.deletion_timestamp is not None,
            preempted=bool(disruption and (disruption.status, disruption.reason) == ("True", "PreemptionByScheduler")),
            controller=Controller(owner.api_version, owner.kind, owner.name) if owner else None,
            group=group,
            role=role,
        )
        if spec.volumes:
            info.claims = _claims(pod, namespace)
            info.local_volumes = tuple(volume.name for volume in spec.volumes if volume.is_local)
        if not spec.node_name:
            info.version = meta.resource_version
            info.nominated = status.nominated_node_name
            info.gates = tuple(gate.name for gate in spec.scheduling_gates)
            info.edit = zlib.crc32(ascii((meta.generation, sorted(meta.annotations.items()))).encode())
            if scheduled and scheduled.status == "False":
                info.reported = (scheduled.reason, scheduled.message)
        return info


def _claims(pod: Pod, namespace: str) -> tuple[Claim, ...]:
    claims = []
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            claims.append(Claim(f"{namespace}/{volume.persistent_volume_claim.claim_name}"))
        elif volume.ephemeral:
            claims.append(Claim(f"{namespace}/{pod.metadata.name}-{volume.name}", ephemeral=True))
    return tuple(dict.fromkeys(claims))


_FIELDS = attrgetter(*(each.name for each in fields(PodInfo)))


def _shape_and_pin(pod: Pod, namespace: str) -> tuple[Shape, str]:
    spec, pinned = pod.spec, ""
    changes: dict[str, Any] = {}
    if spec.volumes:
        changes["volumes"] = tuple(volume for volume in spec.volumes if volume.is_inline_disk)
    if spec.affinity and (split := _without_pin(spec.affinity)):
        changes["affinity"], pinned = split
    if pod.status.container_statuses or pod.status.init_container_statuses:
        changes |= containers_as_resized(pod)
    return Shape.of(namespace, spec.model_copy(update=changes) if changes else spec), pinned


def _without_pin(affinity: Affinity) -> tuple[Affinity, str] | None:
    """Where every required term names the same one node: the affinity without that, and the node."""
    rules = affinity.node_affinity
    if rules is None or rules.required is None or not (terms := rules.required.node_selector_terms):
        return None
    fields = terms[0].match_fields
    if len(fields) != 1 or any(term.match_fields != fields for term in terms):
        return None
    if (fields[0].key, fields[0].operator, len(fields[0].values)) != ("metadata.name", "In", 1):
        return None
    required = None  # A term that only names the node is met there, whatever the others ask.
    if all(term.match_expressions for term in terms):
        rest = tuple(term.model_copy(update={"match_fields": ()}) for term in terms)
        required = rules.required.model_copy(update={"node_selector_terms": rest})
    unpinned = rules.model_copy(update={"required": required})
    return affinity.model_copy(update={"node_affinity": unpinned}), fields[0].values[0]
