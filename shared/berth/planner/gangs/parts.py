"""A tree as the search sees it: what each group still lacks, and the pending members that could make it up."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from berth.planner.gangs.likeness import Likeness
from berth.planner.tree import Branch
from berth.state.pod_info import PodInfo

Want = Likeness | str
"""Something that a group takes up: places for members of one sort, or a resource."""


@dataclass(eq=False)
class Batch:
    """One leaf's pending members of one sort and role. They are placed in order."""

    likeness: Likeness
    role: str
    pods: list[PodInfo] = field(default_factory=list)
    placed: int = 0

    @property
    def left(self) -> int:
        return len(self.pods) - self.placed


@dataclass(eq=False)
class Part:
    branch: Branch
    children: list["Part"]
    batches: list[Batch]
    lacks: int
    """Members, or for a composite children, beyond those that run or have succeeded."""
    roles_lacking: dict[str, int]

    @staticmethod
    def of(branch: Branch, batches: Mapping[str, list[Batch]], running: Mapping[str, Counter[str]]) -> "Part":
        children = [Part.of(child, batches, running) for child in branch.children]
        key = branch.group.key
        roles = branch.roles_lacking(running.get(key, {}))
        return Part(branch, children, batches.get(key, []), branch.lacks(running), roles)

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def is_met(self) -> bool:
        """With what the search has placed so far."""
        if self.branch.group.composite:
            return sum(child.is_met for child in self.children) >= self.branch.group.minimum
        return sum(batch.placed for batch in self.batches) >= self.lacks and all(
            sum(batch.placed for batch in self.of_role(role)) >= count for role, count in self.roles_lacking.items()
        )

    def of_role(self, role: str) -> list[Batch]:
        return [batch for batch in self.batches if batch.role == role]

    @cached_property
    def open_children(self) -> list["Part"]:
        """Those that lack something, and have the members to make it up."""
        return [child for child in self.children if child.lacks and child.is_complete]

    @cached_property
    def is_complete(self) -> bool:
        if self.branch.group.composite:
            return len(self.open_children) >= self.lacks
        return _size(self.batches) >= self.lacks and all(
            _size(self.of_role(role)) >= count for role, count in self.roles_lacking.items()
        )

    @cached_property
    def most(self) -> Counter[Want]:
        """What all its pending members take up."""
        most: Counter[Want] = Counter()
        for child in self.children:
            if child.is_complete:
                most.update(child.most)
        for batch in self.batches:
            most[batch.likeness] += len(batch.pods)
            for resource, amount in batch.likeness.needs:
                most[resource] += amount * len(batch.pods)
        return most

    @cached_property
    def least(self) -> dict[Want, int]:
        """Of each want, what any way to meet its minimum takes up at the least."""
        if self.branch.group.composite:
            options = [(child.least, 1) for child in self.open_children]
            return _least(options, self.lacks)
        least = _least([_option(batch) for batch in self.batches], self.lacks)
        by_roles: Counter[Want] = Counter()
        for role, count in self.roles_lacking.items():
            by_roles.update(_least([_option(batch) for batch in self.of_role(role)], count))
        return dict(Counter(least) | by_roles)


def _size(batches: Sequence[Batch]) -> int:
    return sum(len(batch.pods) for batch in batches)


def _option(batch: Batch) -> tuple[dict[Want, int], int]:
    wants: dict[Want, int] = {batch.likeness: 1}
    wants.update(batch.likeness.needs)
    return wants, len(batch.pods)


def _least(options: Sequence[tuple[Mapping[Want, int], int]], count: int) -> dict[Want, int]:
    """For each want alone, the sum over the `count` options that take the least of it. An option may have copies."""
    takers: dict[Want, list[tuple[int, int]]] = {}
    for wants, copies in options:
        for want, amount in wants.items():
            takers.setdefault(want, []).append((amount, copies))
    spare = sum(copies for _, copies in options) - count
    least = {}
    for want, amounts in takers.items():
        total, skip = 0, spare
        for amount, copies in sorted(amounts, reverse=True):
            total += amount * max(copies - max(skip, 0), 0)
            skip -= copies
        if total:
            least[want] = total
    return least
