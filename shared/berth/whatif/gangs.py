"""Pod groups outside the queue owner: the trees to place, and how each stands."""

from collections.abc import Iterable, Mapping

from berth.planner.plan import Unit
from berth.plugins.profile import Profiles
from berth.queue.forest import Forest
from berth.queue.outline import Outline, outline_of
from berth.queue.readiness import hold_of, sort_out
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


def units_of(pods: Iterable[PodInfo], forest: Forest, profiles: Profiles) -> tuple[list[Unit], dict[str, str]]:
    """Each gang as one and the lone pods in the order given; and why the others would not even be queued."""
    lone: list[Unit] = []
    held: dict[str, str] = {}
    members: dict[str, list[PodInfo]] = {}
    for pod in pods:
        if pod.group:
            members.setdefault(forest.top_of(pod.group), []).append(pod)
        elif gates := [why for plugin in profiles.of(pod).gates if (why := plugin.gate(pod))]:
            held[pod.key] = gates[0]
        else:
            lone.append(pod)
    trees: list[Unit] = []
    for top, pending in members.items():
        tree, holds = sort_out(forest, *hold_of(forest, top), pending, profiles)
        held |= {pod.key: hold.message for pod, hold in holds}
        trees += [tree] if tree else []
    # The sort is stable: within one priority gangs go first, since they are the hardest to fit.
    return sorted(trees + lone, key=lambda unit: -unit.priority) if trees else lone, held


def outlines(forest: Forest, cluster: Cluster) -> list[Outline]:
    """Each of the forest's trees, with its members where the cluster has them now."""
    now = Forest.of(forest.groups.values())
    for members in (forest.members(key) for top in forest.tops() for key in forest.keys_under(top)):
        for pod in (*members.bound.values(), *members.unbound.values(), *members.succeeded.values()):
            now.put_pod(cluster.pods.get(pod.key) or pod.on(""))

    def labels_of(name: str) -> Mapping[str, str]:
        return node.metadata.labels if (node := cluster.nodes.get(name)) else {}

    return [outline_of(now, top, {}, labels_of) for top in now.tops()]
