"""Instruments. Declare one at the top of a module, under its Prometheus name, and record once for each batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry import metrics

_meter: "metrics.Meter | None" = None


def use(meter: "metrics.Meter") -> None:
    global _meter
    _meter = meter


def enabled() -> bool:
    """For a caller whose figures take work to gather."""
    return _meter is not None


def _active() -> "metrics.Meter":
    assert _meter is not None
    return _meter


def doubling(first: float, count: int) -> tuple[float, ...]:
    """Bucket bounds."""
    return tuple(first * 2**power for power in range(count))


@dataclass
class Counter:
    name: str
    description: str

    @cached_property
    def _instrument(self) -> "metrics.Counter":
        return _active().create_counter(self.name, description=self.description)

    def add(self, amount: float = 1, /, **labels: str) -> None:
        if _meter:
            self._instrument.add(amount, labels)


@dataclass
class Gauge:
    name: str
    description: str

    @cached_property
    def _values(self) -> dict[tuple[tuple[str, str], ...], float]:
        # The SDK's own gauge forgets a value once it has been scraped.
        from opentelemetry.metrics import Observation

        values: dict[tuple[tuple[str, str], ...], float] = {}
        _active().create_observable_gauge(
            self.name,
            [lambda _: [Observation(value, dict(labels)) for labels, value in values.copy().items()]],
            description=self.description,
        )
        return values

    def set(self, value: float, /, **labels: str) -> None:
        if _meter:
            self._values[tuple(labels.items())] = value

    def clear(self) -> None:
        """Show no series until one is set again."""
        if _meter:
            self._values.clear()


@dataclass
class Histogram:
    name: str
    description: str
    buckets: Sequence[float] = doubling(0.001, 15)

    @cached_property
    def _instrument(self) -> "metrics.Histogram":
        return _active().create_histogram(
            self.name, description=self.description, explicit_bucket_boundaries_advisory=self.buckets
        )

    def record(self, value: float, /, **labels: str) -> None:
        if _meter:
            self._instrument.record(value, labels)
