"""The built-in plugins, in kube-scheduler's order and with its weights."""

from berth.plugins.balanced_allocation import NodeResourcesBalancedAllocation
from berth.plugins.dynamic_resources import DynamicResources
from berth.plugins.image_locality import ImageLocality
from berth.plugins.inter_pod_affinity import InterPodAffinity
from berth.plugins.interface import Plugin
from berth.plugins.node_affinity import NodeAffinity
from berth.plugins.node_declared_features import NodeDeclaredFeatures
from berth.plugins.node_name import NodeName
from berth.plugins.node_ports import NodePorts
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.plugins.node_unschedulable import NodeUnschedulable
from berth.plugins.node_volume_limits import NodeVolumeLimits
from berth.plugins.pod_topology_spread import PodTopologySpread
from berth.plugins.scheduling_gates import SchedulingGates
from berth.plugins.taint_toleration import TaintToleration
from berth.plugins.volume_binding import VolumeBinding
from berth.plugins.volume_restrictions import VolumeRestrictions
from berth.plugins.volume_zone import VolumeZone

BUILT_IN: dict[type[Plugin], int] = {
    SchedulingGates: 1,
    NodeUnschedulable: 1,
    NodeName: 1,
    TaintToleration: 3,
    NodeAffinity: 2,
    NodePorts: 1,
    NodeResourcesFit: 1,
    VolumeRestrictions: 1,
    NodeVolumeLimits: 1,
    VolumeBinding: 1,
    VolumeZone: 1,
    PodTopologySpread: 2,
    InterPodAffinity: 2,
    DynamicResources: 1,
    NodeResourcesBalancedAllocation: 1,
    ImageLocality: 1,
    NodeDeclaredFeatures: 1,
}
