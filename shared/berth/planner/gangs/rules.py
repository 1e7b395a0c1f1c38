"""The rules of a tree that no filter knows: its minimums and its domains. The planner and the owner both check them."""

from collections import Counter
from collections.abc import Iterable, Mapping

from berth.planner.gangs.running import Running
from berth.planner.placing import placed, placement_on
from berth.planner.plan import Placement
from berth.planner.tree import Branch
from berth.planner.verdict import fits_on
from berth.plugins.profile import Profiles
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


def domains_of(key: str, nodes: Iterable[str], cluster: Cluster) -> set[str | None]:
    """The values of a topology key on these nodes; None stands for a node without it."""
    found = map(cluster.nodes.get, set(nodes))
    return {node.metadata.labels.get(key) if node else None for node in found}


def keeps_rules(root: Branch, rooms: Iterable[tuple[PodInfo, str]], cluster: Cluster) -> bool:
    """Whether, with these pods on these nodes, each group that gains one has its minimum and lies in one domain."""
    running = cluster.index(Running)
    members = running.roles_in(root)
    gained: dict[str, list[str]] = {}
    for pod, node in rooms:
        members.setdefault(pod.group, Counter())[pod.role] += 1
        gained.setdefault(pod.group, []).append(node)
    known = {branch.group.key for branch in root.walk()}
    return known >= gained.keys() and all(_keeps(branch, members, gained, running) for branch in root.walk())


def place_all(rooms: list[tuple[PodInfo, str]], profiles: Profiles, cluster: Cluster) -> tuple[Placement, ...]:
    """Put each pod on its node, in any order that the filters accept. Empty, with some left in place, on failure."""
    placements = []
    while rooms:
        refused = []
        for pod, node in rooms:
            profile = profiles.of(pod)
            if fits_on(pod, profile, cluster, node):
                placements.append(placement_on(pod, profile, cluster, cluster.nodes.slots[node]))
                cluster.apply(placed(pod, placements[-1]))
            else:
                refused.append((pod, node))
        if len(refused) == len(rooms):
            return ()
        rooms = refused
    return tuple(placements)


def _keeps(
    branch: Branch, members: Mapping[str, Counter[str]], gained: Mapping[str, list[str]], running: Running
) -> bool:
    nodes = [node for each in branch.walk() for node in gained.get(each.group.key, ())]
    if not nodes:
        return True
    if key := branch.group.topology_key:
        domains = domains_of(key, [*nodes, *(pod.node for pod in running.members_of(branch))], running.cluster)
        if len(domains) > 1 or None in domains:
            return False
    return branch.is_met(members)
