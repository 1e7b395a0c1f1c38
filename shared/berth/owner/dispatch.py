"""Sends batches to the filter workers, a round at a time, and copes with tasks that never come back."""

from collections import deque
from dataclasses import dataclass, field

from berth.owner.admission import Admission
from berth.owner.ledger import Ledger
from berth.owner.log import Changes
from berth.owner.partition import partition
from berth.planner.plan import Plan, Stripe, Task, Unit
from berth.planner.tree import Tree
from berth.state.recent import Recent

_LARGE_GANG = 32
_WAIT_FOR_ROOM = 0.5
_SPLIT = 4
_MAX_PATIENCE = 8
_MAX_TROUBLED = 10_000
_CRASHES = "planning this pod crashed or stalled a filter worker, so it is set aside; see the workers' logs"


@dataclass(eq=False)
class Flight:
    task: Task
    deadline: float
    changes: Changes = field(default_factory=Changes)
    plan: Plan | None = None


@dataclass(slots=True)
class _Record:
    """What has gone wrong for a unit since its last attempt that ran to an end."""

    losses: int = 0
    alone: bool = False
    timeouts: int = 0
    company: int | None = None
    """The most units that its batch may have."""


def _cannot_be_striped(tree: Tree) -> bool:
    """A stripe cuts through every domain, and two plans side by side would both count the same spare resources."""
    groups = [branch.group for branch in tree.root.walk()]
    return len(tree.pods) > _LARGE_GANG or any(group.topology_key or group.min_resources for group in groups)


class Dispatch:
    def __init__(self, ledger: Ledger, admission: Admission, epoch: int) -> None:
        self._ledger, self._admission, self._epoch = ledger, admission, epoch
        self.flights: deque[Flight] = deque()
        self._number = 0
        # It outlives a unit's time aside, so that a unit which still crashes workers comes back alone.
        self._troubled: Recent[str, _Record] = Recent()
        self._patience = 1
        self._send_by: float | None = None

    def send_round(self, workers: int, room: int) -> list[Task]:
        """Start the next round if the last is over. `room` is how many more pods may be committed."""
        ledger, size = self._ledger, self._ledger.settings.batch_size_for(workers)
        waiting = ledger.queue.active_count
        if self.flights or not workers or not waiting or room <= 0:
            self._send_by = None
            return []
        # Each batch costs a journal write, so wait for room for a whole one. But binds that are stuck free none.
        if room < min(size, waiting, ledger.settings.max_unsettled):
            self._send_by = self._send_by or ledger.now + _WAIT_FOR_ROOM
            if ledger.now < self._send_by:
                return []
        self._send_by = None
        parts = max(1, min(workers, -(-waiting // size), room // size, len(ledger.cluster.nodes)))
        # One priority at a time, so that no plan can commit ahead of a more urgent pod that is being planned again.
        units = self._with_allowed_company(
            ledger.queue.pop(min(size * parts, room), ledger.now, same_priority=parts > 1)
        )
        if parts == 1 or any(map(self._needs_all_nodes, units)):
            return [self._send(units, None)] if units else []
        batches = partition(units, parts, ledger.cluster, ledger.profiles)
        return [
            self._send(each, Stripe(part, len(batches)) if len(batches) > 1 else None)
            for part, each in enumerate(batches)
        ]

    def _with_allowed_company(self, units: list[Unit]) -> list[Unit]:
        most = len(units)
        for index, unit in enumerate(units if self._troubled else ()):
            if (record := self._troubled.get(unit.key)) and record.company:
                most = min(most, max(record.company, index))
        for unit in units[most:]:
            self._ledger.queue.retry(unit.key, self._ledger.now)
        return units[:most]

    def _needs_all_nodes(self, unit: Unit) -> bool:
        record = self._troubled.get(unit.key)
        return bool(record and record.alone) or (isinstance(unit, Tree) and _cannot_be_striped(unit))

    def _send(self, units: list[Unit], stripe: Stripe | None) -> Task:
        ledger, settings = self._ledger, self._ledger.settings
        self._number += 1
        task = Task.model_construct(
            epoch=self._epoch,
            number=self._number,
            position=ledger.log.position,
            units=tuple(map(self._as_nominated, units)),
            stripe=stripe,
            may_preempt=settings.preemption and stripe is None,
            victims_leave_at_once=settings.victims_leave_at_once,
        )
        self.flights.append(Flight(task, ledger.now + settings.task_timeout * self._patience))
        ledger.log.watchers.add(self.flights[-1].changes)
        return task

    def _as_nominated(self, unit: Unit) -> Unit:
        if isinstance(unit, Tree):
            return unit.model_copy(update={"pods": tuple(map(self._ledger.as_nominated, unit.pods))})
        return self._ledger.as_nominated(unit)

    def receive(self, plan: Plan) -> None:
        """A plan of another epoch, or for a task that was given up, is dropped."""
        for flight in self.flights:
            if (plan.epoch, plan.number) == (self._epoch, flight.task.number):
                flight.plan = plan
                self._patience = 1

    def next_planned(self) -> Flight | None:
        """The oldest flight, once its plan is in: plans commit in the order of dispatch."""
        while self.flights and (self.flights[0].plan or self.flights[0].deadline <= self._ledger.now):
            flight = self.flights.popleft()
            self._ledger.log.watchers.remove(flight.changes)
            if flight.plan:
                return flight
            self._give_up(flight.task)
        return None

    def _give_up(self, task: Task) -> None:
        """Once is bad luck. After that the batch is split, again and again, until one unit alone takes the blame."""
        ledger = self._ledger
        ledger.stats.lost_tasks += 1
        self._patience = min(self._patience * 2, _MAX_PATIENCE)  # the workers may only be slow
        for unit in task.units:
            record = self._record_of(unit)
            record.timeouts += 1
            if record.company == 1 and record.timeouts > 2 and ledger.queue.get(unit.key):
                self._admission.set_aside(unit, _CRASHES)
            elif record.timeouts > 1:
                record.company, record.alone = max(1, len(task.units) // _SPLIT), True
            ledger.queue.retry(unit.key, ledger.now)

    def plan_again(self, unit: Unit, lost: bool = False, alone: bool = False) -> None:
        """At once, with no backoff. What has lost twice, or failed in a stripe, gets all nodes to itself."""
        if lost or alone:
            record = self._record_of(unit)
            record.losses += lost
            record.alone |= alone or record.losses > 1
        self._ledger.queue.retry(unit.key, self._ledger.now)

    def _record_of(self, unit: Unit) -> _Record:
        return self._troubled.use(unit.key) or self._troubled.keep(unit.key, _Record(), _MAX_TROUBLED)

    def finished_with(self, unit: Unit) -> None:
        self._troubled.pop(unit.key, None)

    def wake_times(self) -> tuple[float | None, ...]:
        return (self.flights[0].deadline if self.flights else self._send_by,)
