"""Keeps the workload forest current, and each of its trees in the queue or held with a reason.

A change only marks its group. `refresh` then looks at each changed tree once, however many of its pods changed.
"""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass

from berth.api.groups import Disruption, Group, Standing
from berth.owner.commitments import Commitments, Phase
from berth.owner.deadlines import Deadlines
from berth.owner.evictions import Evictions
from berth.owner.first_placements import FirstPlacements
from berth.owner.group_status import GroupStatuses, adapter_of
from berth.owner.ledger import Ledger
from berth.planner.plan import GATED, SCHEDULER_ERROR, WAITING
from berth.planner.preemption import awaits_victims
from berth.planner.tree import Branch, Tree
from berth.queue.forest import Forest
from berth.queue.readiness import Hold, bound, existing, hold_of, sort_out
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted

PATIENCE = 3.0
"""Seconds for which a tree may be incomplete before its pods are told so. Most are complete by then."""
STATUS_DELAY = 1.0
"""Seconds for which changes gather before a status is written, so that it costs one write and not one for each pod."""


@dataclass(slots=True)
class _State:
    ours: bool = False
    """Whether its members, when it last had any, were all Berth's."""
    failures: int = 0
    failed: bool = False
    """Whether a bind or an eviction was refused since it was last queued."""
    nudged: bool = False
    lost_room: bool = False
    patience_is_over: bool = False
    preempted: bool = False


class Trees:
    def __init__(self, ledger: Ledger, commitments: Commitments, evictions: Evictions) -> None:
        self._ledger, self._commitments = ledger, commitments
        self.forest = Forest(ledger.settings.composite_groups)
        self._first = FirstPlacements(ledger, self.forest, commitments, evictions)
        self._statuses = GroupStatuses(ledger)
        self._states: dict[str, _State] = {}
        self._patience = Deadlines(PATIENCE)
        self._status_due = Deadlines(STATUS_DELAY)
        self._on_files = ledger.settings.victims_leave_at_once

    # What the informer shows.

    def observe_group(self, group: Group) -> None:
        old = self.forest.groups.get(group.key)
        if old and old.parent != group.parent:
            self._ledger.touched_groups.add(self.forest.top_of(group.key))
        self._statuses.observe(group)
        self._ledger.touched_groups.add(group.key)
        if (held := self.forest.put_group(group)) != old:
            self._ledger.write(held)

    def remove_group(self, key: str) -> None:
        self._ledger.touched_groups.update((key, self.forest.top_of(key)))
        self.forest.remove_group(key)
        self._statuses.forget(key)
        self._first.forget(key)
        self._ledger.write(Deleted(of_kind="Group", key=key))

    def observe_pod(self, pod: PodInfo) -> None:
        if old := self.forest.put_pod(pod):
            self._ledger.touched_groups.add(old.group)
        if pod.group:
            self._ledger.touched_groups.add(pod.group)
            if pod.node and not (old and old.node):
                self._first.seen_bound(pod)

    def remove_pod(self, key: str) -> None:
        if old := self.forest.remove_pod(key):
            self._ledger.touched_groups.add(old.group)

    # What the rest of the owner does.

    def _state_of(self, pod: PodInfo) -> _State:
        top = self.forest.top_of(pod.group)
        self._ledger.touched_groups.add(top)
        return self._states.setdefault(top, _State())

    def failed(self, member: PodInfo) -> None:
        self._state_of(member).failed = True

    def nudge(self, member: PodInfo) -> None:
        """Its node's victims have left, its node's labels have changed, or it has lost the room kept for it."""
        state = self._state_of(member)
        state.nudged, state.lost_room = True, state.lost_room or not member.nominated

    def decided(self, tree: Tree, placed: list[PodInfo]) -> None:
        self._ledger.touched_groups.add(tree.key)
        self._first.committed(placed)

    def preempted(self, victim: PodInfo) -> None:
        self._state_of(victim).preempted = True

    def keeps_room(self, member: PodInfo) -> bool:
        return self._first.keeps_room(member)

    # Time, and the trees that have changed.

    def tick(self, paused: bool) -> None:
        ledger, now = self._ledger, self._ledger.now
        for top in self._patience.take_due(now):
            self._states[top].patience_is_over = True
            ledger.touched_groups.add(top)
        ledger.touched_groups.update(self._statuses.checks.take_due(now))
        for key in self._first.limits.take_due(now):
            if paused or self._on_files:  # what the owner sees may be behind; and files have no time
                self._first.limits.start(key, now)
            else:
                self._first.undo(self.forest.branch(key))
                ledger.touched_groups.add(key)
        for top in self._status_due.take_due(now):
            self._write_statuses(top)

    def wake_times(self) -> tuple[float | None, ...]:
        return self._patience.next, self._status_due.next, self._statuses.checks.next, self._first.limits.next

    def refresh(self, set_aside: Container[str]) -> None:
        ledger = self._ledger
        while ledger.touched_groups:
            touched, ledger.touched_groups = ledger.touched_groups, set()
            tops = {key: self.forest.top_of(key) for key in touched}
            for key in sorted(key for key, top in tops.items() if key != top and key in self._states):
                self._drop(key)
            for top in sorted(set(tops.values()), key=self._age):
                self.refresh_tree(top, set_aside)

    def _age(self, top: str) -> tuple[float, str]:
        group = self.forest.groups.get(top)
        return group.created if group else 0.0, top

    def _drop(self, top: str) -> None:
        self._ledger.queue.delete(top)
        self._states.pop(top, None)
        self._patience.cancel(top)
        self._status_due.cancel(top)

    def refresh_tree(self, top: str, set_aside: Container[str]) -> None:
        ledger, forest = self._ledger, self.forest
        leaves = [members for key in forest.keys_under(top) if (members := forest.members(key))]
        if not leaves and top not in forest.groups:
            self._drop(top)
            return
        state = self._states.setdefault(top, _State())
        if leaves:
            state.ours = all(ledger.answers_to(name) for leaf in leaves for name in leaf.schedulers)
        unbound = [ledger.pending[key] for leaf in leaves for key in leaf.unbound if key in ledger.pending]
        if not unbound:
            state.failures, state.failed, state.patience_is_over = 0, False, False
        waiting = [pod for pod in unbound if pod.key not in self._commitments and pod.key not in set_aside]
        root, hold = hold_of(forest, top)
        if root and state.ours:
            for branch in root.walk():
                self._first.review(branch, self._statuses.shows_start(branch.group.key))
        else:
            for key in forest.keys_under(top):
                self._first.forget(key)
        if root and not hold and self._rests_on_unsure(root, unbound):
            ledger.queue.delete(top)
        else:
            self._admit(top, root, hold, waiting, state)
        if not self._on_files and top not in self._status_due:
            self._status_due.start(top, ledger.now)
            if not leaves:
                self._write_statuses(top)  # an operator may be waiting for this to create the pods

    def _rests_on_unsure(self, root: Branch, unbound: list[PodInfo]) -> bool:
        """Whether a minimum is met only thanks to members whose volumes are not ready, or that are being withdrawn."""
        committed = [each for pod in unbound if (each := self._commitments.get(pod.key))]
        if all(each.phase is Phase.BINDING for each in committed):
            return False
        running = bound(self.forest, root)
        sure = _plus(running, (each.pod for each in committed if each.phase is Phase.BINDING))
        with_all = _plus(running, (each.pod for each in committed))
        return any(branch.lacks(sure) != branch.lacks(with_all) for branch in root.walk())

    def _admit(self, top: str, root: Branch | None, hold: Hold | None, waiting: list[PodInfo], state: _State) -> None:
        ledger = self._ledger
        resumes = root is not None and self._first.resumes(root)
        tree, held = sort_out(self.forest, root, hold, waiting, ledger.profiles, resumes)
        if tree is None:
            ledger.queue.delete(top)
        elif state.failed:
            state.failed, state.failures = False, state.failures + 1
            ledger.queue.add(tree, ledger.now, state.failures)
        else:
            ledger.queue.update(tree, ledger.now)
        if tree and state.nudged:
            nominees = (ledger.as_nominated(pod) for pod in tree.pods)
            if state.lost_room or not any(awaits_victims(pod, ledger.cluster) for pod in nominees):
                ledger.queue.activate([top], ledger.now)
        state.nudged = state.lost_room = False
        for pod, _ in () if resumes else held:
            if pod.key in ledger.cluster.nominees.pods:
                ledger.free_room_of(pod.key)
        self._tell(top, held, state)

    def _tell(self, top: str, held: list[tuple[PodInfo, Hold]], state: _State) -> None:
        ledger = self._ledger
        for pod, hold in held:
            if hold.reason == GATED and pod.reported and pod.reported[0] == GATED:
                continue  # the API server itself marks a pod that is created with gates
            if hold.reason != WAITING or state.patience_is_over or self._on_files:
                ledger.report_once(pod, hold.reason, hold.message)
            elif top not in self._patience:
                self._patience.start(top, ledger.now)
        if not held:
            self._patience.cancel(top)

    def _write_statuses(self, top: str) -> None:
        ledger, forest, state = self._ledger, self.forest, self._states[top]
        keys = forest.keys_under(top)
        admitter = adapter_of(top).admits_empty_for
        is_empty = not any(map(forest.members, keys))
        if not (state.ours or (is_empty and admitter and ledger.answers_to(admitter))):
            return
        root, hold = hold_of(forest, top)
        if root:
            self._write_tree(root, state)
        elif hold:
            for key in filter(forest.groups.__contains__, keys):
                self._statuses.write(key, Standing(False, False, False, 0, 0, hold.reason, hold.message))

    def _write_tree(self, root: Branch, state: _State) -> None:
        ledger, forest = self._ledger, self.forest
        running, present = bound(forest, root), existing(forest, root)
        state.preempted &= not root.is_met(running) or self._is_losing_members(root)
        for branch in root.walk():
            undone = self._first.undone(branch.group.key)
            leaves = [forest.members(each.group.key) for each in branch.walk()]
            reports = (ledger.last_report(key) for leaf in leaves for key in leaf.unbound)
            reason, message = (SCHEDULER_ERROR, undone) if undone else next(filter(None, reports), ("", ""))
            standing = Standing(
                complete=branch.is_met(present),
                met=branch.is_met(running),
                was_met=self._first.started(branch.group.key),
                running=sum(len(leaf.bound) for leaf in leaves),
                succeeded=sum(len(leaf.succeeded) for leaf in leaves),
                reason=reason,
                message=message,
                preempted=state.preempted
                and branch.group.disruption is Disruption.ALL
                and not any(each.bound for each in leaves),
            )
            self._statuses.write(branch.group.key, standing)

    def _is_losing_members(self, root: Branch) -> bool:
        placed = self._ledger.cluster.pods
        keys = (key for branch in root.walk() for key in self.forest.members(branch.group.key).bound)
        return any(key in placed and placed[key].terminating for key in keys)


def _plus(members: dict[str, Counter[str]], pods: Iterable[PodInfo]) -> dict[str, Counter[str]]:
    counts = {key: roles.copy() for key, roles in members.items()}
    for pod in pods:
        counts.setdefault(pod.group, Counter())[pod.role] += 1
    return counts
