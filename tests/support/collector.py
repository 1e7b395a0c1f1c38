"""Receives traces over OTLP/HTTP."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Span(NamedTuple):
    service: str
    name: str
    trace: str
    id: bytes
    parent: bytes
    links: list[bytes]
    pods: list[str]
    start: float
    end: float


class Collector:
    def __init__(self):
        self.bodies = bodies = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self._server.server_port}"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def spans(self):
        return [
            Span(
                _text(batch.resource, "service.name"),
                span.name,
                span.trace_id.hex(),
                span.span_id,
                span.parent_span_id,
                [link.span_id for link in span.links],
                _text(span, "berth.pods").split(),
                span.start_time_unix_nano / 1e9,
                span.end_time_unix_nano / 1e9,
            )
            for body in self.bodies
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]


def _text(holder, name):
    return next((each.value.string_value for each in holder.attributes if each.key == name), "")
