"""Pod groups: one model, and an adapter for each API that has them."""

from berth.api.groups.coscheduling import COSCHEDULING_LABEL, CoschedulingPodGroup
from berth.api.groups.model import MAX_DEPTH, Disruption, Group, GroupObject, GroupStatus, Standing, line_of, title_of
from berth.api.groups.native import (
    BERTH_LABEL,
    BerthCompositePodGroup,
    BerthPodGroup,
    NativeCompositePodGroup,
    NativePodGroup,
)
from berth.api.groups.volcano import GROUP_ANNOTATIONS, ROLE_KEY, VolcanoPodGroup
from berth.api.pod import Pod

__all__ = [
    "ADAPTERS",
    "MAX_DEPTH",
    "MEMBERSHIP_ANNOTATIONS",
    "Disruption",
    "Group",
    "GroupObject",
    "GroupStatus",
    "Standing",
    "line_of",
    "membership",
    "title_of",
]

ADAPTERS: dict[str, type[GroupObject]] = {
    f"{adapter.plural}.{adapter.api_group}": adapter
    for adapter in (
        NativePodGroup,
        NativeCompositePodGroup,
        BerthPodGroup,
        BerthCompositePodGroup,
        CoschedulingPodGroup,
        VolcanoPodGroup,
    )
}
"""By resource, which is also the first part of a group's key."""

MEMBERSHIP_ANNOTATIONS = frozenset((*GROUP_ANNOTATIONS, ROLE_KEY))


def membership(pod: Pod) -> tuple[str, str]:
    """The key of the group that a pod names, and its role there; both empty for a lone pod."""
    meta = pod.metadata
    if pod.spec.scheduling_group and (name := pod.spec.scheduling_group.pod_group_name):
        return NativePodGroup.key_for(meta.namespace, name), ""
    if name := meta.labels.get(BERTH_LABEL, ""):
        return BerthPodGroup.key_for(meta.namespace, name), ""
    if name := meta.labels.get(COSCHEDULING_LABEL, ""):
        return CoschedulingPodGroup.key_for(meta.namespace, name), ""
    for annotation in GROUP_ANNOTATIONS:
        # Some versions of Kubeflow Trainer set it as a label.
        if name := meta.annotations.get(annotation) or meta.labels.get(annotation, ""):
            role = meta.annotations.get(ROLE_KEY) or meta.labels.get(ROLE_KEY, "")
            return VolcanoPodGroup.key_for(meta.namespace, name), role
    return "", ""
