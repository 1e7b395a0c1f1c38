"""Pod groups outside the queue owner: the trees to place, and how each stands."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from berth.api.groups import Group, title_of
from berth.planner.plan import Unit
from berth.planner.tree import Branch
from berth.plugins.profile import Profiles
from berth.queue.forest import Forest
from berth.queue.readiness import hold_of, sort_out
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Record


def forest_of(records: Iterable[Record]) -> Forest:
    """It says which members exist, and moving them does not change that. Where they run is read from the cluster."""
    forest = Forest()
    for record in records:
        if isinstance(record, PodInfo):
            if record.group:
                forest.put_pod(record)
        elif isinstance(record, Group):
            forest.put_group(record)
    return forest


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


class Standing(NamedTuple):
    """One group of a tree, as a cluster has it."""

    title: str
    is_met: bool
    placed: int
    """Members that have a node or have succeeded; for a composite, children that have their minimum."""
    total: int
    minimum: int = 0
    topology_key: str = ""
    domains: tuple[str, ...] = ()
    """The values of that key where its members are."""
    children: tuple["Standing", ...] = ()
    note: str = ""


def standings(forest: Forest, cluster: Cluster) -> list[Standing]:
    """One for each tree."""
    found = []
    for top in forest.tops():
        root, hold = hold_of(forest, top)
        note = hold.message if hold else ""
        if root is None:
            members = sum(len(_members(forest, key)) for key in forest.keys_under(top))
            found.append(Standing(title_of(top), False, 0, members, note=note))
        else:
            keys = (branch.group.key for branch in root.walk())
            placed = {key: [cluster.pods[pod] for pod in _members(forest, key) if pod in cluster.pods] for key in keys}
            found.append(_standing(root, placed, forest, cluster)._replace(note=note))
    return found


def _members(forest: Forest, group: str) -> list[str]:
    members = forest.members(group)
    return [*members.bound, *members.unbound]


def _standing(branch: Branch, placed: dict[str, list[PodInfo]], forest: Forest, cluster: Cluster) -> Standing:
    group, under = branch.group, [each.group.key for each in branch.walk()]
    children = tuple(_standing(child, placed, forest, cluster) for child in branch.children)
    succeeded = sum(branch.succeeded.values())
    nodes = filter(None, (cluster.nodes.get(pod.node) for key in under for pod in placed[key]))
    return Standing(
        title=group.title,
        is_met=branch.is_met({key: Counter(pod.role for pod in placed[key]) for key in under}),
        placed=sum(child.is_met for child in children) if group.composite else len(placed[group.key]) + succeeded,
        total=len(children) if group.composite else len(_members(forest, group.key)) + succeeded,
        minimum=group.minimum,
        topology_key=group.topology_key,
        domains=tuple(sorted({node.metadata.labels.get(group.topology_key, "") for node in nodes} - {""})),
        children=children,
    )
