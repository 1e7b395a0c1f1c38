"""Follows a gang's first placement until it is bound, and undoes one that stays half bound.

Binds are not atomic. While some members are bound and the minimum is not, the others keep their room and go first.
A gang that has once had its minimum is never undone: its replacements may wait for as long as they like.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from berth.owner.commitments import Commitments
from berth.owner.deadlines import Deadlines
from berth.owner.evictions import Evictions
from berth.owner.ledger import Ledger
from berth.planner.effects import eviction_effects
from berth.planner.tree import Branch
from berth.queue.forest import Forest, Members
from berth.queue.readiness import bound, existing
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)
_MOST_NAMED = 5


@dataclass(slots=True)
class _Progress:
    started: bool = False
    awaited: set[str] = field(default_factory=set)
    """The members of the first placement that have not been seen bound."""
    kept: set[str] = field(default_factory=set)
    """Those of them that lost their commitment, and are nominated to its node instead."""
    undone: str = ""
    """What was done when its time ran out."""


class FirstPlacements:
    """Each group is followed by itself, since a child that its parent can do without is a gang all the same."""

    def __init__(self, ledger: Ledger, forest: Forest, commitments: Commitments, evictions: Evictions) -> None:
        self._ledger, self._forest, self._commitments, self._evictions = ledger, forest, commitments, evictions
        self._groups: dict[str, _Progress] = {}
        self.limits = Deadlines(ledger.settings.gang_timeout)

    def started(self, key: str) -> bool:
        return key in self._groups and self._groups[key].started

    def resumes(self, root: Branch) -> bool:
        keys = (branch.group.key for branch in root.walk())
        return any(key in self.limits and not self._groups[key].undone for key in keys)

    def undone(self, key: str) -> str:
        """What was done to the group, or to one above it, when its time ran out."""
        return next((progress.undone for _, progress in self._along(key) if progress.undone), "")

    def _along(self, key: str) -> list[tuple[str, _Progress]]:
        return [(each, self._groups[each]) for each in self._forest.line_of(key) if each in self._groups]

    def forget(self, key: str) -> None:
        if progress := self._groups.pop(key, None):
            self._free_kept_room(progress)
        self.limits.cancel(key)

    def committed(self, pods: Iterable[PodInfo]) -> None:
        by_leaf: dict[str, list[str]] = {}
        for pod in pods:
            by_leaf.setdefault(pod.group, []).append(pod.key)
        for leaf, keys in by_leaf.items():
            for key in self._forest.line_of(leaf):
                progress = self._groups.setdefault(key, _Progress())
                progress.kept.difference_update(keys)
                if not progress.started:
                    progress.awaited.update(keys)

    def seen_bound(self, pod: PodInfo) -> None:
        for key, progress in self._along(pod.group):
            if pod.key in progress.awaited:
                progress.awaited.remove(pod.key)
                progress.started = not progress.awaited and not progress.undone
                self.limits.start(key, self._ledger.now)  # the limit is on making no headway, not on a gang's size

    def keeps_room(self, pod: PodInfo) -> bool:
        """A member's commitment has ended without a bind. Whether its room is to be kept for it."""
        awaiting = [progress for _, progress in self._along(pod.group) if pod.key in progress.awaited]
        if not awaiting or self.undone(pod.group):
            return False
        awaiting[-1].kept.add(pod.key)
        return True

    def review(self, branch: Branch, shows_start: bool) -> None:
        """Call it when anything in the group's tree has changed. `shows_start` is what the group's status says."""
        key, leaves = branch.group.key, self._leaves(branch)
        if not any(leaf.bound or leaf.succeeded for leaf in leaves):
            self.limits.cancel(key)
            if key in self._groups and not any(pod in self._commitments for leaf in leaves for pod in leaf.unbound):
                self.forget(key)
            return
        progress = self._groups.setdefault(key, _Progress())
        progress.started = progress.started or branch.is_met(bound(self._forest, branch))
        if not (progress.started or progress.awaited or progress.undone):
            # No placement of this owner's explains it: an earlier one died, or the gang has lost members since.
            progress.started = shows_start or _has_run(leaves)
            if not progress.started and branch.is_met(existing(self._forest, branch)):
                progress.awaited.update(pod for leaf in leaves for pod in leaf.unbound)
                self.limits.start(key, self._ledger.now)
        if progress.started:
            self._groups[key] = _Progress(started=True)
            self.limits.cancel(key)
        elif progress.undone and key not in self.limits and any(map(_is_evictable, self._running(leaves))):
            self.limits.start(key, self._ledger.now)  # an eviction was refused, or a bind outran its withdrawal

    def _running(self, leaves: list[Members]) -> list[PodInfo]:
        """As the owner has them, which is with the evictions that the API server does not show yet."""
        return [pod for leaf in leaves for key in leaf.bound if (pod := self._ledger.cluster.pods.get(key))]

    def _leaves(self, branch: Branch) -> list[Members]:
        return [self._forest.members(each.group.key) for each in branch.walk()]

    def _free_kept_room(self, progress: _Progress) -> None:
        for key in sorted(progress.kept & self._ledger.cluster.nominees.pods.keys()):
            self._ledger.free_room_of(key)
        progress.kept.clear()

    def undo(self, branch: Branch) -> None:
        """Its time has run out. Members that nothing would recreate are left running, and named."""
        ledger, progress, leaves = self._ledger, self._groups[branch.group.key], self._leaves(branch)
        why = f"{branch.group.title} was still short of its minimum after {ledger.settings.gang_timeout:g} seconds"
        progress.awaited.clear()
        for key in [key for leaf in leaves for key in leaf.unbound]:
            self._commitments.withdraw(key, why, failed=True)
            if key in ledger.cluster.nominees.pods:
                ledger.free_room_of(key)
        running = self._running(leaves)
        for pod in filter(_is_evictable, running):
            self._evictions.start(pod, None, why)
            for record in eviction_effects(pod, ledger.cluster, leaves_at_once=False):
                ledger.write(record)
        progress.undone = f"{why}, so its room was freed."
        if bare := sorted(pod.name for pod in running if not pod.controller):
            more = f" and {len(bare) - _MOST_NAMED} more" if len(bare) > _MOST_NAMED else ""
            names = ", ".join(bare[:_MOST_NAMED]) + more
            progress.undone += f" No controller would recreate these members, so they are still bound: {names}."
        ledger.stats.undone_gangs += 1
        _log.warning("%s", progress.undone)


def _is_evictable(pod: PodInfo) -> bool:
    return bool(pod.controller) and not pod.terminating


def _has_run(leaves: list[Members]) -> bool:
    """A first placement has all its members before any starts. So one that is younger than that is a replacement."""
    starts = [pod.started for leaf in leaves for pod in leaf.bound.values() if pod.started is not None]
    first = min(starts, default=float("inf"))
    return any(leaf.succeeded or any(pod.created > first for pod in leaf.unbound.values()) for leaf in leaves)
