"""VolumeZone: a volume's zone and region labels keep its pod to nodes that agree."""

from collections.abc import Hashable, Iterable

from berth.api.meta import ZONE
from berth.api.selectors import NodeTerm, NodeTerms, Requirement, Selector
from berth.api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import Plugin, Rejection, Veto, first_only
from berth.plugins.node_affinity import meeting
from berth.plugins.storage.claims import about_volume, absence, claims_of, uses
from berth.plugins.storage.migration import BETA_REGION, BETA_ZONE, REGION, ZONE_SEPARATOR
from berth.state.arrays import Nodes
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_SUCCESSORS = {BETA_ZONE: ZONE, BETA_REGION: REGION}
_KEYS = (*_SUCCESSORS, ZONE, REGION)
_UNLABELLED = NodeTerm(Selector(Requirement(key, "DoesNotExist") for key in _KEYS))


class VolumeZone(Plugin):
    name = "VolumeZone"
    events = on(
        Node=Action.ADD | Action.LABELS,
        PersistentVolumeClaim=Action.ADD | Action.UPDATE,
        PersistentVolume=Action.ADD | Action.UPDATE,
        StorageClass=Action.ADD | Action.UPDATE,
    )
    node_local = True

    def prefilter(self, pod: PodInfo, cluster: Cluster) -> None:
        if pod.claims and (why := _obstacle(pod, cluster)):
            raise Veto(why)

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        if not pod.claims:
            return ()
        claims, volumes = cluster.objects(PersistentVolumeClaim), cluster.objects(PersistentVolume)
        named = (claims[key].spec.volume_name for key, ephemeral in pod.claims if not ephemeral and key in claims)
        return first_only(
            Rejection("node(s) had no available volume zone", ~meeting(cluster.nodes, terms, nodes))
            for name in named
            if name in volumes
            for terms in _rules(volumes[name])
        )

    def concerns(self, event: Event, cluster: Cluster) -> bool | str:
        old, new = event.old, event.new
        if isinstance(old, PersistentVolume) and isinstance(new, PersistentVolume):
            return _rules(old) != _rules(new) and about_volume(old, new)
        return new.key if isinstance(new, PersistentVolumeClaim) else about_volume(old, new)

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        match event.new:
            case PersistentVolumeClaim() as claim:
                helps = uses(pod, claim.key)
            case PersistentVolume() as volume:
                names = (claim.spec.volume_name for claim in claims_of(pod, cluster))
                helps = volume.key in names and bool(self.concerns(event, cluster))
            case StorageClass() as new:
                helps = any(
                    each.class_name == new.key and not each.spec.volume_name for each in claims_of(pod, cluster)
                )
            case _:
                helps = self.accepts(pod, cluster, event.node)
        return Wake.AFTER_BACKOFF if helps and not _obstacle(pod, cluster) else Wake.SKIP

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.claims


def _rules(volume: PersistentVolume) -> list[NodeTerms]:
    """One for each label that can be read. A node with none of the four labels meets them all."""
    rules = []
    for key in _KEYS:
        if key not in volume.metadata.labels:
            continue
        values = frozenset(each.strip() for each in volume.metadata.labels[key].split(ZONE_SEPARATOR))
        terms = [_UNLABELLED, NodeTerm(Selector([Requirement(key, "In", values)]))]
        if key in _SUCCESSORS:
            terms.append(
                NodeTerm(Selector([Requirement(key, "DoesNotExist"), Requirement(_SUCCESSORS[key], "In", values)]))
            )
        if "" not in values:
            rules.append(tuple(terms))
    return rules


def _obstacle(pod: PodInfo, cluster: Cluster) -> str | None:
    """Why some claim's zone cannot be known."""
    for use in pod.claims:
        if use.ephemeral:
            continue
        claim = cluster.objects(PersistentVolumeClaim).get(use.key)
        if claim is None:
            return absence(use)
        if name := claim.spec.volume_name:
            if name not in cluster.objects(PersistentVolume):
                return f'persistentvolume "{name}" not found'
        elif not claim.class_name:
            return "PersistentVolumeClaim had no pv name and storageClass name"
        elif (storage_class := cluster.objects(StorageClass).get(claim.class_name)) is None:
            return f'storageclass.storage.k8s.io "{claim.class_name}" not found'
        elif not storage_class.waits_for_pod:
            return "PersistentVolume had no name"
    return None
