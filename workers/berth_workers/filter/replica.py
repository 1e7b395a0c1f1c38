"""A filter worker's copy of the cluster: a cache of the log, kept current by a thread of its own."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from berth.state.cluster import Cluster
from berth_workers import memory
from berth_workers.bus import connection
from berth_workers.bus.epochs import Latest
from berth_workers.bus.log import LogReader
from berth_workers.bus.members import Presence
from berth_workers.bus.messages import Assignment, Changes, Epoch
from berth_workers.telemetry import metrics
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

_CATCH_UP_SECONDS = 30.0
_CHECK_EPOCH_EVERY = 1.0
_RELOADS = metrics.Counter("berth_filter_reloads_total", "Times that this worker built its state from a checkpoint")


class Replica:
    def __init__(self, reader: LogReader, presence: Presence) -> None:
        self.position = 0
        self._reader, self._presence = reader, presence
        self._epoch: Epoch | None = None
        self._cluster = Cluster()
        self._changed = threading.Condition()
        self._needed: dict[str, int] = {}
        """The position that the latest task named, under its epoch's id. The log is written before the task."""

    def follow(self) -> None:
        """Runs for ever."""
        while True:
            try:
                self._follow_a_while()
                connection.note_success()
            except connection.UNAVAILABLE as error:
                connection.note_outage(error)
                time.sleep(connection.RETRY_AFTER)

    @contextmanager
    def state_for(self, assignment: Assignment) -> Iterator[Cluster | None]:
        """The cluster, at the task's position or later, held still. None if the task's epoch is over."""

        def ready() -> bool:
            epoch = self._epoch
            return bool(epoch and epoch.id == assignment.epoch_id and self.position >= assignment.task.position)

        self._needed = {assignment.epoch_id: assignment.task.position}
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        with self._changed:
            while not ready() and time.monotonic() < deadline and self._may_reach(assignment.epoch_id):
                self._changed.wait(0.5)
            yield self._cluster if ready() else None

    def _may_reach(self, epoch_id: str) -> bool:
        if self._epoch and self._epoch.id == epoch_id:
            return True
        live = self._reader.latest().live
        return bool(live and live.id == epoch_id)

    def _follow_a_while(self) -> None:
        progress.beat()
        latest = self._reader.latest()
        epoch = latest.joinable(self._reader.stamp)
        if epoch != self._epoch:
            self._reload(epoch)
        if epoch is None:
            self._reader.wait_for_next(latest)
            return
        until = time.monotonic() + _CHECK_EPOCH_EVERY
        while time.monotonic() < until and self._read_on(epoch, latest):
            pass

    def _read_on(self, epoch: Epoch, latest: Latest) -> bool:
        """Whether anything came. A worker offers itself once it has caught up."""
        offered, needed = self._presence.epoch == epoch.id, self._needed.get(epoch.id, 0)
        entries = self._reader.after(self.position, epoch, latest, wait=offered)
        passed = entries[0].sequence - 1 if entries else needed
        if self.position < passed:
            log.warning("the log was trimmed past position %d, so the checkpoint is loaded", self.position)
            self._reload(epoch)
            if self.position < passed:  # Not by the owner, then: no checkpoint covers the gap.
                self._reader.end(epoch)
            return False
        for entry in entries:
            with self._changed:
                _apply(entry, self._cluster)
                self.position = entry.sequence
                self._changed.notify_all()
        if len(entries) < 2:
            self._presence.works_in(epoch.id)
        return bool(entries)

    def _reload(self, epoch: Epoch | None) -> None:
        self._presence.works_in("")
        with self._changed:
            had_state = self.position > 0
            self._epoch, self._cluster, self.position = None, Cluster(), 0
        if had_state:
            memory.release()
        cluster, position = Cluster(), 0
        for part in self._reader.checkpoint(epoch) if epoch else ():
            progress.beat()
            _apply(part, cluster)
            position = part.sequence
        _RELOADS.add(position > 0)
        with self._changed:
            self._epoch, self._cluster, self.position = epoch, cluster, position
            self._changed.notify_all()


def _apply(changes: Changes, cluster: Cluster) -> None:
    for record in changes.records:
        cluster.apply(record)
