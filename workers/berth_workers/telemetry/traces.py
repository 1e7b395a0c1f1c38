"""Spans, one for each batch. A span's context travels in messages as a W3C `traceparent` string."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

log = logging.getLogger(__name__)

current: ContextVar[str] = ContextVar("traceparent", default="")
"""The context of the innermost open span. Messages and log lines take it from here."""

_tracer: "Tracer | None" = None


def use(tracer: "Tracer") -> None:
    global _tracer
    _tracer = tracer


def enabled() -> bool:
    """For a caller whose span takes work to prepare."""
    return _tracer is not None


def is_sampled(context: str) -> bool:
    return bool(context and int(context[-2:], 16) & 1)


def trace_id(context: str) -> str:
    """The id under which a viewer has the trace; empty if it was not sampled."""
    return context.split("-")[1] if is_sampled(context) else ""


@contextmanager
def span(
    name: str,
    parent: str = "",
    links: Iterable[str] = (),
    *,
    pods: Collection[str] = (),
    since: float | None = None,
    **attributes: str | int | float,
) -> Iterator[str]:
    """Open a span under `parent`, or at the root of a new trace, and yield its context: empty if tracing is off.

    The keys in `pods` let a pod's spans be found by its name. `since` is a Unix time at which it has already begun.
    """
    if _tracer is None:
        yield ""
        return
    from opentelemetry.trace import Link, get_current_span
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    codec = TraceContextTextMapPropagator()
    linked = [Link(get_current_span(codec.extract({"traceparent": each})).get_span_context()) for each in links if each]
    named = {f"berth.{key}": value for key, value in attributes.items()}
    start = None if since is None else int(since * 1e9)
    above = codec.extract({"traceparent": parent})
    with _tracer.start_as_current_span(name, above, attributes=named, links=linked, start_time=start) as opened:
        if pods and opened.is_recording():  # One string: a list would be checked and encoded item by item.
            opened.set_attributes({"berth.pods": " ".join(pods), "berth.pod_count": len(pods)})
        carrier: dict[str, str] = {}
        codec.inject(carrier)
        token = current.set(carrier.get("traceparent", ""))
        try:
            log.debug("%s", name, extra={"pods": pods})
            yield current.get()
        finally:
            current.reset(token)
