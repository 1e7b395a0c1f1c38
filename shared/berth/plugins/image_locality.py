"""ImageLocality: prefer nodes that already hold the pod's images."""

import numpy as np

from berth.plugins.interface import MAX_SCORE, Plugin
from berth.state.arrays import Mask, Nodes, Scores
from berth.state.cluster import Cluster
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo

_WORTH_NOTHING = 23 << 20
_WORTH_ALL = 1000 << 20  # for each container


class ImageLocality(Plugin):
    name = "ImageLocality"

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        table, images = cluster.nodes, pod.shape.rules.images
        if table.images.keys().isdisjoint(images):
            return 0
        return table.derived(("images", images), lambda: _score(table, images))[nodes]


def _score(table: NodeTable, images: tuple[str, ...]) -> Scores:
    held = np.zeros(len(table), np.int64)
    for image in images:
        if sizes := table.images.get(image):
            # Where nodes disagree on a size, kube-scheduler keeps the first that it hears, and it lists them by name.
            size = sizes[min(sizes, key=table.names.__getitem__)]
            # An image that few nodes hold counts for less, or its pods would all pile onto those few.
            held[list(sizes)] += int(size * (len(sizes) / len(table)))
    most = _WORTH_ALL * len(images)
    scores = MAX_SCORE * (held.clip(_WORTH_NOTHING, most) - _WORTH_NOTHING) // (most - _WORTH_NOTHING)
    return np.asarray(scores, float)
