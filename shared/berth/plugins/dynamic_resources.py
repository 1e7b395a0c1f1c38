"""DynamicResources: Berth cannot allocate devices, so it holds the pods that need them."""

from collections.abc import Hashable

from berth.api.surroundings import DeviceClass
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import Plugin
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_BY_CLASS_NAME = "deviceclass.resource.kubernetes.io/"


class DynamicResources(Plugin):
    name = "DynamicResources"
    events = on(DeviceClass=Action.ANY, Node=Action.ADD | Action.ALLOCATABLE)
    node_local = True

    def unsupported(self, pod: PodInfo, cluster: Cluster) -> str | None:
        if claims := pod.shape.rules.spec.resource_claims:
            return f"Berth does not allocate resource claims (spec.resourceClaims: {claims[0].name})"
        for resource, _ in pod.shape.requests.real:
            if "/" in resource and (name := _only_provider(resource, cluster)):
                return f"Berth does not allocate resource claims, and only DeviceClass {name} provides {resource}"
        return None

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        return self.unsupported(pod, cluster) is None

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        return Wake.SKIP if self.unsupported(pod, cluster) else Wake.AFTER_BACKOFF

    def hint_key(self, pod: PodInfo) -> Hashable:
        if pod.shape.rules.spec.resource_claims:
            return None
        return frozenset(resource for resource, _ in pod.shape.requests.real if "/" in resource)


def _only_provider(resource: str, cluster: Cluster) -> str | None:
    """The DeviceClass that provides a resource which no node offers."""
    for name, device_class in cluster.objects(DeviceClass).items():
        if resource in (device_class.spec.extended_resource_name, _BY_CLASS_NAME + name):
            return None if cluster.usage[resource].allocatable.any() else name
    return None
