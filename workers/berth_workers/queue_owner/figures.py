"""What the owner shows of itself, to `berth status` and to Prometheus."""

from dataclasses import asdict

from berth.owner.core import Owner
from berth_workers.bus.status import Status
from berth_workers.telemetry.metrics import Counter, Gauge, Histogram

EPOCHS = Counter("berth_epochs_total", "Epochs that this queue owner has begun")
LEADING = Gauge("berth_leader", "1 while this queue owner leads")
BATCH_PODS = Histogram("berth_batch_pods", "Pods in a task", (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 10_000))
JOURNAL_SECONDS = Histogram("berth_journal_write_duration_seconds", "Time to write the journal")
_OUTCOMES = Counter("berth_owner_outcomes_total", "What the queue owner has done, by outcome")
_PENDING = Gauge("scheduler_pending_pods", "Pending pods, by queue")
_UNSETTLED = Gauge("berth_unsettled_pods", "Pods that have a node, and are not yet seen bound")
_LAG = Gauge("berth_stream_lag", "Messages waiting, by stream")
_WORKERS = Gauge("berth_filter_workers", "Filter workers that can take a task")
_PAUSED = Gauge("berth_paused", "1 while `berth pause` is in force")


class Figures:
    """Of one epoch's owner."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._exported: dict[str, int] = {}

    def export(self, paused: bool) -> dict[str, int]:
        owner = self._owner
        pools = {pool.name.lower(): pods for pool, pods in owner.queue.stats.pending.items()}
        totals = asdict(owner.stats)
        for name, pods in pools.items():
            _PENDING.set(pods, queue=name)
        for name, total in totals.items():
            _OUTCOMES.add(total - self._exported.get(name, 0), outcome=name)
        self._exported = totals
        _UNSETTLED.set(owner.unsettled)
        _WORKERS.set(owner.workers)
        _PAUSED.set(paused)
        figures = {"position": owner.position, "paused": int(paused)}
        figures |= {f"pool.{name}": pods for name, pods in (pools | {"binding": owner.unsettled}).items()}
        return figures | {f"total.{name}": total for name, total in totals.items()}


def export_lags(status: Status) -> None:
    for stream, lag in status.lags.items():
        _LAG.set(lag, stream=stream)
