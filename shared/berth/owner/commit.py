"""Turns plans, which are only proposals, into commitments. Only what changed under a plan is checked again."""

from dataclasses import replace

from berth.owner.admission import Admission
from berth.owner.commitments import Commitments
from berth.owner.dispatch import Dispatch, Flight
from berth.owner.evictions import Evictions
from berth.owner.ledger import Ledger
from berth.owner.log import Changes
from berth.owner.trees import Trees
from berth.planner.effects import effects
from berth.planner.gangs.casualties import leaves_no_gang_in_part
from berth.planner.gangs.rules import keeps_rules
from berth.planner.placing import placed, placement_on
from berth.planner.plan import SCHEDULER_ERROR, UNSCHEDULABLE, Decision, Placement, Unit, pods_of
from berth.planner.tree import Tree
from berth.planner.verdict import fits_on
from berth.queue.entry import Pool
from berth.state.pod_info import PodInfo
from berth.words import counted

_OVER_THE_CAP = "held back by the cap on evictions per minute."


def _held_back(evictions: int, cap: int | None) -> str:
    if cap is None or evictions <= cap:
        return _OVER_THE_CAP
    return (
        f"{_OVER_THE_CAP} It needs {counted(evictions, 'eviction', commas=False)} and the cap is {cap}, "
        "so it can never go ahead until the cap is raised."
    )


def _rooms(decision: Decision) -> list[Placement]:
    """Where the decision puts pods, or newly keeps room for them."""
    if not decision.victims:
        return list(decision.placements)
    return [
        *decision.placements,
        *(Placement(each.pod, each.nominated) for each in decision.refusals if each.nominated),
    ]


class Committer:
    def __init__(
        self,
        ledger: Ledger,
        dispatch: Dispatch,
        commitments: Commitments,
        evictions: Evictions,
        admission: Admission,
        trees: Trees,
    ) -> None:
        self._ledger, self._dispatch, self._trees = ledger, dispatch, trees
        self._commitments, self._evictions, self._admission = commitments, evictions, admission

    def commit(self, flight: Flight, paused: bool) -> None:
        ledger, units = self._ledger, flight.task.units
        proposals = flight.plan.decisions if flight.plan and not paused else ()
        diverged = False  # whether the plan counts on something that was not committed
        held_back: int | None = None  # the highest priority that has to be planned again
        for unit, proposal in zip(units, proposals, strict=False):
            is_outranked = held_back is not None and unit.priority < held_back
            if is_outranked or (diverged and proposal.refusals):
                decision = None
                self._dispatch.plan_again(unit)
            else:
                decision = self._commit_unit(unit, proposal, flight)
            if decision is None and held_back is None and ledger.queue.pool_of(unit.key) is Pool.ACTIVE:
                held_back = unit.priority
            if (decision is None or decision.placements != proposal.placements) and _rooms(proposal):
                diverged = True
                self._mark_as_changed(unit, proposal, flight.changes)
        for unit in units[len(proposals) :]:
            self._dispatch.plan_again(unit)
        ledger.stats.plans += 1
        ledger.stats.collided_plans += diverged

    def _commit_unit(self, unit: Unit, proposal: Decision, flight: Flight) -> Decision | None:
        """Returns what was committed; None if the unit went back to the queue instead."""
        ledger, dispatch = self._ledger, self._dispatch
        if (pods := self._unchanged_pods(unit)) is None:
            dispatch.plan_again(unit)
        elif flight.task.stripe and any(each.reason == UNSCHEDULABLE for each in proposal.refusals):
            dispatch.plan_again(unit, alone=True)
        elif (decision := self._rechecked(proposal, unit, pods, flight.changes)) is None:
            ledger.stats.lost_races += 1
            dispatch.plan_again(unit, lost=True)
        elif not self._evictions.allows(evictions := self._evictions_for(decision)):
            self._postpone(decision, unit, pods, evictions)
        else:
            self._accept(decision, unit, pods)
            return decision
        return None

    def _evictions_for(self, decision: Decision) -> int:
        """Victims that are leaving already do not count against the cap."""
        victims = decision.victims
        return sum(not self._ledger.cluster.pods[key].terminating for key in victims) if victims else 0

    def _mark_as_changed(self, unit: Unit, dropped: Decision, changes: Changes) -> None:
        """The rest of the plan saw this proposal carried out, so what lies on its nodes has to be checked again."""
        running = self._ledger.cluster.pods
        changes.anything = True
        changes.nodes.update(room.node for room in _rooms(dropped))
        changes.nodes.update(pod.nominated for pod in pods_of(unit))
        changes.nodes.update(running[key].node for key in dropped.victims if key in running)

    def _unchanged_pods(self, unit: Unit) -> dict[str, PodInfo] | None:
        """The unit's pods at their latest versions; None if one has gone, or changed in a way that a rule reads."""
        ledger = self._ledger
        if ledger.queue.get(unit.key) is None:
            return None
        pods = {}
        for planned in pods_of(unit):
            pod = ledger.pending.get(planned.key)
            if pod is None or pod.key in self._commitments:
                return None
            if pod is not planned and not (pod.uid == planned.uid and pod.schedules_like(planned)):
                return None
            pods[pod.key] = pod
        return pods

    def _rechecked(self, decision: Decision, unit: Unit, pods: dict[str, PodInfo], changes: Changes) -> Decision | None:
        """The decision if it still holds, with its volumes chosen afresh; else None."""
        if isinstance(unit, Tree) and not self._tree_allows(decision, unit, pods):
            return None
        if not changes.anything:
            return decision
        cluster, rooms = self._ledger.cluster, _rooms(decision)
        if any(key in changes.pods or key not in cluster.pods for key in decision.victims):
            return None
        if not leaves_no_gang_in_part(decision.victims, cluster):
            return None
        if not any(room.node in changes.nodes or self._reaches_beyond_its_node(pods[room.pod]) for room in rooms):
            return decision
        self._ledger.stats.rechecks += len(rooms)
        checked = []
        with cluster.trial():
            for key in decision.victims:
                cluster.remove_pod(key)
            for key in pods.keys() & cluster.nominees.pods.keys():
                cluster.remove_pod(key)
            for room in rooms:
                pod = pods[room.pod]
                profile = self._ledger.profiles.of(pod)
                if not fits_on(pod, profile, cluster, room.node):
                    return None
                checked.append(placement_on(pod, profile, cluster, cluster.nodes.slots[room.node]))
                if room is not rooms[-1]:
                    cluster.apply(placed(pod, checked[-1]))
        return replace(decision, placements=tuple(checked[: len(decision.placements)]))

    def _tree_allows(self, decision: Decision, planned: Tree, pods: dict[str, PodInfo]) -> bool:
        """No filter would notice that a minimum has risen, a running member has gone or a node has left its domain."""
        tree = self._ledger.queue.get(planned.key)
        rooms = [(pods[room.pod], room.node) for room in _rooms(decision)]
        if not isinstance(tree, Tree) or (decision.victims and tree.priority < planned.priority):
            return False
        return not rooms or keeps_rules(tree.root, rooms, self._ledger.cluster)

    def _reaches_beyond_its_node(self, pod: PodInfo) -> bool:
        cluster = self._ledger.cluster
        return any(
            plugin.couples(pod) or any(True for _ in plugin.rivals(pod, cluster))
            for plugin in self._ledger.profiles.of(pod).wide_filters
        )

    def _accept(self, decision: Decision, unit: Unit, pods: dict[str, PodInfo]) -> None:
        ledger, cluster = self._ledger, self._ledger.cluster
        rooms = _rooms(decision) if decision.victims else []
        heirs = {room.node: room.pod for room in rooms}
        for victim in [cluster.pods[key] for key in decision.victims]:
            self._evictions.start(victim, pods[heirs.get(victim.node, rooms[0].pod)])
            if victim.group:
                self._trees.preempted(victim)
        if isinstance(unit, Tree):
            self._trees.decided(unit, [pods[placement.pod] for placement in decision.placements])
        ledger.stats.preemptions += bool(decision.victims)
        if not decision.refusals:
            ledger.queue.done(unit.key, ledger.now)
        for record in effects(decision, pods, cluster, ledger.settings.victims_leave_at_once):
            ledger.write(record)
            if isinstance(record, PodInfo) and not record.node and record.key not in pods:
                self._admission.activate(record)  # a lesser nominee, which has just lost its room
        if decision.placements:
            self._commitments.open(cluster.pods[placement.pod] for placement in decision.placements)
            ledger.stats.placed += len(decision.placements)
        if decision.refusals:
            self._report(decision, pods)
            ledger.queue.park(unit.key, {name for each in decision.refusals for name in each.plugins}, ledger.now)
        self._dispatch.finished_with(unit)

    def _postpone(self, decision: Decision, unit: Unit, pods: dict[str, PodInfo], evictions: int) -> None:
        why = _held_back(evictions, self._ledger.settings.max_evictions_per_minute)
        refusals = tuple(each._replace(preemption=why, nominated="") for each in decision.refusals)
        postponed = Decision(unit.key, refusals=refusals)
        for record in effects(postponed, pods, self._ledger.cluster, leave_at_once=False):
            self._ledger.write(record)
        self._report(postponed, pods)
        self._ledger.queue.back_off(unit.key, self._ledger.now)

    def _report(self, decision: Decision, pods: dict[str, PodInfo]) -> None:
        stats = self._ledger.stats
        for refusal in decision.refusals:
            stats.errors += refusal.reason == SCHEDULER_ERROR
            stats.refused += refusal.reason != SCHEDULER_ERROR
            self._ledger.report(pods[refusal.pod], refusal.reason, refusal.text, refusal.nominated)
