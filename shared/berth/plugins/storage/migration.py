"""Where a bound volume can be used, given that CSI drivers have taken over the in-tree plugins' volumes."""

from berth.api.meta import ZONE
from berth.api.selectors import EVERYTHING, NodeTerm, NodeTerms, Requirement, Selector
from berth.api.storage import PersistentVolume

REGION = "topology.kubernetes.io/region"
BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
BETA_REGION = "failure-domain.beta.kubernetes.io/region"
ZONE_SEPARATOR = "__"


def reach_when_migrated(volume: PersistentVolume, zone_key: str) -> NodeTerms | None:
    """The volume's affinity as its driver reads it: by the driver's own zone label, and by no beta label."""
    terms, labels = volume.reach, volume.metadata.labels
    keys = {requirement.key for term in terms or () for requirement in term.labels}
    zone = next((key for known in (keys, labels) for key in (ZONE, BETA_ZONE) if key in known), ZONE)
    renamed = {zone: zone_key} | ({BETA_REGION: REGION} if zone == BETA_ZONE else {})
    if zone not in keys and zone in labels:
        zones = Requirement(zone, "In", frozenset(each.strip() for each in labels[zone].split(ZONE_SEPARATOR)))
        terms = tuple(NodeTerm(term.labels.plus([zones])) for term in terms or (NodeTerm(EVERYTHING),))
    return terms and tuple(
        NodeTerm(Selector(each._replace(key=renamed.get(each.key, each.key)) for each in term.labels)) for term in terms
    )
