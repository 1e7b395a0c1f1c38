"""GPUs, and those that are free but that no pod can use."""

from collections.abc import Iterable

import numpy as np

from berth.api.quantity import CPU, MEMORY, PODS
from berth.plugins.node_unschedulable import cordoned
from berth.state.arrays import Integers
from berth.state.cluster import Cluster
from berth.state.requests import Amounts


def is_gpu(resource: str) -> bool:
    """Such as `nvidia.com/gpu`, `nvidia.com/mig-1g.5gb` or `gpu.intel.com/i915`, but not their memory."""
    name = resource.lower()
    is_a_share = any(part in name for part in ("mem", "core"))
    return "/" in name and not is_a_share and ("gpu" in name or name.startswith("nvidia.com/mig-"))


def stranded(cluster: Cluster, resource: str, sizes: Iterable[Amounts]) -> Integers:
    """By slot, the free GPUs that would be left if the node were filled with whichever of the sizes takes the most.

    `sizes` are the requests of the cluster's pods. If none asks for this GPU, the smallest possible pod stands in.
    """
    free = cluster.usage[resource].free[cluster.nodes.all].clip(0)
    slots = np.flatnonzero(free)
    wanting = [asked for asked in map(dict, set(sizes)) if resource in asked]
    usable = np.zeros(len(slots), np.int64)
    for asked in wanting or [{resource: 1, PODS: 1, CPU: 1, MEMORY: 1}]:
        copies = np.minimum.reduce([cluster.usage[name].free[slots] // amount for name, amount in asked.items()])
        np.maximum(usable, copies * asked[resource], out=usable)
    if (closed := cordoned(cluster.nodes)) is not None:
        usable *= ~closed[slots]
    free[slots] -= usable
    return free
