"""Turns on what the settings and the OTEL_* variables ask for. Only then is the SDK imported."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from berth.errors import InputError
from berth_workers.settings import Settings
from berth_workers.telemetry import logs, metrics, traces

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

    from berth_workers.telemetry.endpoints import Address


@contextmanager
def observed(role: str, settings: Settings, address: "Address | None") -> Iterator[None]:
    """`address` is where `/metrics`, `/healthz` and `/readyz` are served."""
    logs.configure(role, settings.log_level, settings.log_format)
    with ExitStack() as stack:
        if wants_traces():
            _start_traces(role, stack)
        if address:
            _start_metrics(role, address, stack)
        yield


def wants_traces() -> bool:
    variables = os.environ
    exporter = variables.get("OTEL_TRACES_EXPORTER", "").lower()
    if variables.get("OTEL_SDK_DISABLED", "").lower() == "true" or exporter == "none":
        return False
    endpoint = variables.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or variables.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not endpoint and exporter != "otlp":
        return False
    protocol = variables.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or variables.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol and protocol != "http/protobuf":
        raise InputError(f"OTEL_EXPORTER_OTLP_PROTOCOL: Berth exports over http/protobuf, not {protocol}")
    return True


def _resource(role: str) -> "Resource":
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    ours = Resource.create({"service.name": f"berth-{role}", "service.namespace": "berth", "berth.role": role})
    return ours.merge(OTELResourceDetector().detect())


def _start_traces(role: str, stack: ExitStack) -> None:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_EXPORTER_OTLP_TIMEOUT", "2")  # A collector that is away must not hold up a stop.
    provider = TracerProvider(resource=_resource(role), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    stack.callback(provider.shutdown)
    traces.use(provider.get_tracer("berth"))


def _start_metrics(role: str, address: "Address", stack: ExitStack) -> None:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider

    from berth_workers.telemetry import endpoints

    reader = PrometheusMetricReader(disable_target_info=True, scope_info_enabled=False)
    provider = MeterProvider([reader], _resource(role), AlwaysOffExemplarFilter(), shutdown_on_exit=False)
    metrics.use(provider.get_meter("berth"))
    stack.enter_context(endpoints.serving(address, endpoints.own_page))
