"""The queue owner. It has no I/O and no clock: messages and the time go in, and `advance` gives instructions."""

from collections.abc import Iterable

from berth.owner.admission import Admission
from berth.owner.commit import Committer
from berth.owner.commitments import Commitments
from berth.owner.dispatch import Dispatch
from berth.owner.evictions import Evictions
from berth.owner.intake import Intake
from berth.owner.ledger import Ledger
from berth.owner.messages import Bind, Evict, Failure, Instructions, JournalEntry, PrepareVolumes
from berth.owner.settings import OwnerSettings
from berth.owner.trees import Trees
from berth.planner.plan import Plan
from berth.plugins.profile import Profiles
from berth.state.records import Record


class Owner:
    def __init__(self, profiles: Profiles, settings: OwnerSettings, epoch: int) -> None:
        self.workers = 1
        """How many filter workers can take a task."""
        self.paused = False
        """While set, no plan is asked for or committed. Changes are still taken in, and commitments settled."""
        self._ledger = ledger = Ledger(profiles, settings)
        self.cluster, self.queue, self.stats = ledger.cluster, ledger.queue, ledger.stats
        self._commitments = Commitments(ledger)
        self._evictions = Evictions(ledger, self._commitments)
        self.recent_evictions = self._evictions.last_minute
        """The times of those that count against the cap. Give a new owner its predecessor's."""
        self._trees = Trees(ledger, self._commitments, self._evictions)
        self._admission = Admission(ledger, self._trees)
        parts = (self._commitments, self._evictions, self._admission, self._trees)
        self._intake = Intake(ledger, *parts)
        self._dispatch = Dispatch(ledger, self._admission, epoch)
        self._committer = Committer(ledger, self._dispatch, *parts)

    def load(self, records: Iterable[Record], journal: Iterable[JournalEntry], now: float) -> None:
        """Call it once, first, with a listing that was made after the journal was taken over."""
        self._ledger.now = now
        self._intake.load(records, journal)
        self._admission.refresh_trees()

    def observe(self, records: Iterable[Record], now: float) -> None:
        self._ledger.now = now
        for record in records:
            self._intake.observe(record)

    def receive_plan(self, plan: Plan, now: float) -> None:
        self._ledger.now = now
        self._dispatch.receive(plan)

    def receive_failure(self, failure: Failure, now: float) -> None:
        self._ledger.now = now
        order = failure.order
        if isinstance(order, Bind | PrepareVolumes):
            commitment = self._commitments.get(order.pod.key)
            if commitment and (commitment.pod.uid, commitment.pod.node) == (order.pod.uid, order.node):
                step = "Binding rejected" if isinstance(order, Bind) else "binding volumes"
                self.stats.errors += 1
                self._commitments.withdraw(order.pod.key, f"{step}: {failure.message}", failed=True)
        elif isinstance(order, Evict):
            self._evictions.refused(order.pod)
            preemptor = order.preemptor and self._ledger.pending.get(order.preemptor.key)
            if preemptor and preemptor.key not in self._commitments:
                self._admission.offer_after_failure(preemptor)

    def advance(self, now: float) -> Instructions:
        ledger = self._ledger
        ledger.now = now
        while flight := self._dispatch.next_planned():
            self._admission.refresh_trees()  # a plan is checked against each tree as it is now
            self._committer.commit(flight, self.paused)
        self._commitments.tick(may_bind=not self.paused)
        self._evictions.tick()
        self._admission.tick()
        self._admission.refresh_trees()
        self._trees.tick(self.paused)
        self._admission.refresh_trees()
        self.queue.flush(now)
        log = ledger.log.flush()
        room = ledger.settings.max_unsettled - self._commitments.unsettled
        tasks = self._dispatch.send_round(0 if self.paused else self.workers, room)
        orders, ledger.orders = ledger.orders, []
        return Instructions(log, tasks, self._commitments.take_journal(), orders)

    def next_wake(self) -> float | None:
        """When `advance` next has something to do, if no message comes first."""
        parts = (self._dispatch, self._commitments, self._evictions, self._admission, self._trees)
        times = (self.queue.next_wake(), *(time for part in parts for time in part.wake_times()))
        return min((time for time in times if time is not None), default=None)

    @property
    def idle(self) -> bool:
        """Whether nothing more will happen until the cluster changes."""
        queue = self.queue
        return not (
            self._dispatch.flights
            or self._commitments
            or self._evictions
            or self._ledger.touched_groups
            or queue.active_count
            or queue.backing_off_count
        )

    @property
    def position(self) -> int:
        return self._ledger.log.position

    @property
    def unsettled(self) -> int:
        return len(self._commitments)

    def checkpoint(self) -> list[Record]:
        """The log up to `position`, compacted. Call it straight after `advance`."""
        return self.cluster.records()
