"""Pod groups: the one internal model that every gang API is read into."""

from typing import Literal

from berth.api.meta import Message
from berth.api.pod import Pod


class Group(Message):
    kind: Literal["Group"] = "Group"
    key: str
    """Unique across APIs, kinds and namespaces."""


def membership(pod: Pod) -> tuple[str, str]:
    """The key of the group that a pod names, and its role there; both empty for a lone pod."""
    meta = pod.metadata
    if pod.spec.scheduling_group:
        return f"podgroups.scheduling.k8s.io/{meta.namespace}/{pod.spec.scheduling_group.pod_group_name}", ""
    if name := meta.labels.get("scheduling.x-k8s.io/pod-group"):
        return f"podgroups.scheduling.x-k8s.io/{meta.namespace}/{name}", ""
    if name := meta.annotations.get("scheduling.k8s.io/group-name"):
        return f"podgroups.scheduling.volcano.sh/{meta.namespace}/{name}", ""
    return "", ""
