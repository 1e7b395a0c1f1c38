"""How a tree stands, group by group, for people to read."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from berth.api.groups import Group, title_of
from berth.planner.tree import Branch
from berth.queue.forest import Forest
from berth.queue.readiness import hold_of

LabelsOf = Callable[[str], Mapping[str, str]]
"""A node's labels, by its name."""


@dataclass
class Outline:
    """The counts of members cover the groups under it too."""

    group: Group
    exists: bool
    met: bool
    running: int
    succeeded: int
    placed: int
    """By the answer that this is a part of."""
    pending: int
    domains: list[str]
    """The values of its topology key where its members are."""
    children: list["Outline"]
    short_by: int | None = None
    """Set on a group that falls short: the members, or child groups, that it lacks even with all that fit."""
    why: str = ""

    def walk(self) -> Iterator["Outline"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def as_json(self) -> dict[str, Any]:
        group = self.group
        resource, namespace, name = group.key.split("/", 2)
        return {
            "resource": resource,
            "namespace": namespace,
            "name": name,
            "minimum": group.minimum if self.exists else None,
            "met": self.met,
            "running": self.running,
            "succeeded": self.succeeded,
            "placed": self.placed,
            "pending": self.pending,
            "topologyKey": group.topology_key or None,
            "domains": self.domains,
            "shortBy": self.short_by,
            "why": self.why or None,
            "notEnforced": list(group.not_enforced),
            "children": [child.as_json() for child in self.children],
        }

    def drawn(self) -> Iterator[str]:
        """As lines of text."""
        yield self._headline()
        stem = "│  " if self.children else "   "
        if self.why:
            yield f"{stem}{self.why}"
        if self.group.not_enforced:
            yield f"{stem}Not enforced: {', '.join(self.group.not_enforced)}."
        for child in self.children:
            joint, stem = ("└─ ", "   ") if child is self.children[-1] else ("├─ ", "│  ")
            for index, line in enumerate(child.drawn()):
                yield (stem if index else joint) + line

    def _headline(self) -> str:
        group = self.group
        counts = {"running": self.running, "succeeded": self.succeeded, "placed": self.placed, "pending": self.pending}
        members = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count) or "no members"
        needs = f"needs {group.minimum:,}" if self.exists else "does not exist"
        if group.composite and self.exists:
            needs += f" of its {len(self.children):,} groups"
        if group.topology_key:
            needs += f" in one {group.topology_key}" + (f" ({', '.join(self.domains)})" if self.domains else "")
        mark = f"  <- {self.short_by:,} short" if self.short_by else ""
        return f"{title_of(group.key)} {needs}: {members}{mark}"


def outline_of(forest: Forest, top: str, placed: Mapping[str, str], labels_of: LabelsOf) -> Outline:
    """`placed` has the nodes of pods that the forest shows unbound. The caller adds `short_by` and `why`."""
    root, _ = hold_of(forest, top)
    if root is None:  # it cannot be drawn as a tree, so its leaves are listed under its top
        leaves = tuple(Branch(group=each) for each in forest.leaves(top) if each.key != top)
        root = Branch(group=forest.groups.get(top) or Group(key=top), children=leaves)

    def outline(branch: Branch) -> Outline:
        group = branch.group
        leaves = {each.group.key: forest.members(each.group.key) for each in branch.walk()}
        running = [pod for leaf in leaves.values() for pod in leaf.bound.values()]
        new = [pod for leaf in leaves.values() for pod in leaf.unbound.values() if pod.key in placed]
        roles = {key: Counter[str]() for key in leaves}
        for pod in (*running, *new):
            roles[pod.group][pod.role] += 1
        nodes = {pod.node or placed[pod.key] for pod in (*running, *new)} if group.topology_key else ()
        return Outline(
            group=group,
            exists=group.key in forest.groups,
            met=group.key in forest.groups and branch.is_met(roles),
            running=len(running),
            succeeded=sum(len(leaf.succeeded) for leaf in leaves.values()),
            placed=len(new),
            pending=sum(len(leaf.unbound) for leaf in leaves.values()) - len(new),
            domains=sorted({labels_of(node).get(group.topology_key, "") for node in nodes} - {""}),
            children=[outline(child) for child in branch.children],
        )

    return outline(root)
