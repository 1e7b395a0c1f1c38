"""The queue owner under `--karmada`: one term feeds the pods' owner and the bindings'. Imported only then."""

from collections.abc import Iterable
from typing import Self

from berth.api.karmada import KARMADA_KINDS
from berth.multicluster.live.owner import BindingOwner
from berth.multicluster.live.records import is_carried
from berth.multicluster.rounding import RULES
from berth.owner.core import Owner
from berth.owner.messages import Failure, Instructions, JournalEntry, Patch
from berth.owner.settings import OwnerSettings
from berth.plugins.profile import Profiles
from berth.state.records import Record
from berth_workers.telemetry.metrics import Counter, Gauge

_RESOURCES = frozenset(kind.resource for kind in KARMADA_KINDS)

_DIVISIONS = Counter("berth_divisions_total", "Divisions of Karmada's bindings, and their failed writes, by result")
_PENDING = Gauge("berth_pending_bindings", "Karmada's bindings that wait or are being written, by queue")
_PROMISED = Gauge("berth_promised_replicas", "Replicas given to clusters whose summaries do not show them yet")


class KarmadaOwner(Owner):
    """Karmada's objects stay out of the log, since no filter worker reads them."""

    def __init__(self, profiles: Profiles, settings: OwnerSettings, epoch: int, rounding: str) -> None:
        super().__init__(profiles, settings, epoch)
        self._bindings = BindingOwner(profiles, settings, RULES[rounding])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _PENDING.clear()
        _PROMISED.clear()

    def load(self, records: Iterable[Record], journal: Iterable[JournalEntry], now: float) -> None:
        karmadas, others = _split(records)
        super().load(others, journal, now)
        self._bindings.load(karmadas, now)

    def observe(self, records: Iterable[Record], now: float) -> None:
        karmadas, others = _split(records)
        super().observe(others, now)
        self._bindings.observe(karmadas, now)

    def receive_failure(self, failure: Failure, now: float) -> None:
        if isinstance(failure.order, Patch) and failure.order.resource in _RESOURCES:
            self._bindings.receive_failure(failure, now)
        else:
            super().receive_failure(failure, now)

    def advance(self, now: float) -> Instructions:
        paused = self._bindings.paused = self.paused
        # A control plane has no nodes, and its pods are templates, whose status is Karmada's to write.
        self.paused = paused or not len(self.cluster.nodes)
        instructions = super().advance(now)
        self.paused = paused
        instructions.orders += self._bindings.advance(now)
        self._export()
        return instructions

    def next_wake(self) -> float | None:
        return min(
            (time for time in (super().next_wake(), self._bindings.next_wake()) if time is not None), default=None
        )

    def _export(self) -> None:
        bindings = self._bindings
        for result, count in bindings.outcomes.items():
            _DIVISIONS.add(count, result=result)
        bindings.outcomes.clear()
        for pool, count in bindings.queue.stats.pending.items():
            _PENDING.set(count, queue=pool.value)
        _PROMISED.set(bindings.clusters.promises.replicas)


def _split(records: Iterable[Record]) -> tuple[list[Record], list[Record]]:
    karmadas: list[Record] = []
    others: list[Record] = []
    for record in records:
        (karmadas if is_carried(record) else others).append(record)
    return karmadas, others
