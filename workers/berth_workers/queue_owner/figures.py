"""What the owner shows of itself, to `berth status` and to Prometheus."""

from collections import Counter as Tally
from dataclasses import asdict

from berth.owner.core import Owner
from berth.queue.entry import Pool
from berth_workers.bus.status import Status
from berth_workers.queue_owner.attempts import Attempts
from berth_workers.telemetry.metrics import Counter, Gauge, Histogram

EPOCHS = Counter("berth_epochs_total", "Epochs that this queue owner has begun")
LEADING = Gauge("berth_leader", "1 while this queue owner leads")
BATCH_PODS = Histogram("berth_batch_pods", "Pods in a task", (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 10_000))
JOURNAL_SECONDS = Histogram("berth_journal_write_duration_seconds", "Time to write the journal")
_OUTCOMES = Counter("berth_owner_outcomes_total", "What the queue owner has done, by outcome")
_INCOMING = Counter("scheduler_queue_incoming_pods_total", "Pods that came into a queue, by queue and event")
_PENDING = Gauge("scheduler_pending_pods", "Pending pods, by queue")
_CACHED = Gauge("scheduler_cache_size", "Nodes, pods that hold room, and those of them not yet seen bound")
_LAG = Gauge("berth_stream_lag", "Messages waiting, by stream")
_WORKERS = Gauge("berth_filter_workers", "Filter workers that can take a task")
_PAUSED = Gauge("berth_paused", "1 while `berth pause` is in force")
_HELD = Gauge("berth_held", "1 while nothing may be scheduled for another cause, such as a watch that is behind")


class Figures:
    """Of one epoch's owner. The counters belong to the process, so they get only what is new, and never fall."""

    def __init__(self, owner: Owner) -> None:
        self.attempts = Attempts()
        self._owner = owner
        self._outcomes: dict[str, int] = {}
        self._incoming: Tally[tuple[Pool, str]] = Tally()

    def export(self, paused: bool, held: bool) -> dict[str, int]:
        owner = self._owner
        self._export_counters()
        self.attempts.export()
        pools = owner.queue.stats.pending
        for pool, pods in pools.items():
            if pool is not Pool.IN_FLIGHT:
                _PENDING.set(pods, queue=pool.value)
        sizes = {"nodes": len(owner.cluster.nodes), "pods": len(owner.cluster.pods), "assumed_pods": owner.unsettled}
        for name, size in sizes.items():
            _CACHED.set(size, type=name)
        _WORKERS.set(owner.workers)
        _PAUSED.set(int(paused))
        _HELD.set(int(held))
        figures = {"position": owner.position, "paused": int(paused)}
        figures |= {f"pool.{name}": pods for name, pods in (*pools.items(), ("binding", owner.unsettled))}
        return figures | {f"total.{name}": total for name, total in self._outcomes.items()}

    def end(self) -> None:
        """A process that no longer leads must not add its last readings to its successor's."""
        self._export_counters()
        self.attempts.end()
        for gauge in (_PENDING, _CACHED, _LAG, _WORKERS, _PAUSED, _HELD):
            gauge.clear()

    def _export_counters(self) -> None:
        outcomes, incoming = asdict(self._owner.stats), self._owner.queue.stats.incoming.copy()
        for name, total in outcomes.items():
            _OUTCOMES.add(total - self._outcomes.get(name, 0), outcome=name)
        for (pool, event), pods in (incoming - self._incoming).items():
            if pool is not Pool.IN_FLIGHT:  # kube-scheduler counts a gated pod's arrival as an unschedulable one's.
                _INCOMING.add(pods, queue=(Pool.UNSCHEDULABLE if pool is Pool.GATED else pool).value, event=event)
        self._outcomes, self._incoming = outcomes, incoming


def export_lags(status: Status) -> None:
    for stream, lag in status.lags.items():
        _LAG.set(lag, stream=stream)
