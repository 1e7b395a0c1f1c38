"""Spans, one for each batch. A span's context travels in messages as a W3C `traceparent` string."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

current: ContextVar[str] = ContextVar("traceparent", default="")
"""The context of the innermost open span. Messages and log lines take it from here."""

_tracer: "Tracer | None" = None


def use(tracer: "Tracer") -> None:
    global _tracer
    _tracer = tracer


@contextmanager
def span(name: str, parent: str = "", links: Iterable[str] = (), **attributes: str | int | float) -> Iterator[str]:
    """Open a span under `parent`, or at the root of a new trace, and yield its context: empty if tracing is off."""
    if _tracer is None:
        yield ""
        return
    from opentelemetry.trace import Link, get_current_span
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    codec = TraceContextTextMapPropagator()
    linked = [Link(get_current_span(codec.extract({"traceparent": each})).get_span_context()) for each in links if each]
    named = {f"berth.{key}": value for key, value in attributes.items()}
    with _tracer.start_as_current_span(name, codec.extract({"traceparent": parent}), attributes=named, links=linked):
        carrier: dict[str, str] = {}
        codec.inject(carrier)
        token = current.set(carrier.get("traceparent", ""))
        try:
            yield current.get()
        finally:
            current.reset(token)
