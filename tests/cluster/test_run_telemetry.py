"""Traces over real OTLP, metrics and health, from `berth run`."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import node, pod
from tests.support.processes import free_port, wait_until


@pytest.fixture
def collector():
    """Its `spans` are pairs of a service's name and a span."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in request.resource_spans:
                service = attributes(batch.resource)["service.name"]
                server.spans += [(service, span) for scope in batch.scope_spans for span in scope.spans]
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


def test_one_trace_follows_a_batch_through_all_four_roles(cluster, berth, collector):
    cluster.create_all([node("n1"), pod("first")])
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
    run = berth("run", "--kubeconfig", cluster.kubeconfig, env=variables)
    cluster.wait_for_placements(1)
    cluster.create(pod("web"))
    cluster.wait_for_placements(2)
    run.stop()

    by_id = {span.span_id: (service, span) for service, span in collector.spans}
    (step,) = [
        each
        for each in collector.spans
        if (each[1].name, attributes(each[1]).get("berth.pods")) == ("bind", "default/web")
    ]
    path = [step]
    while step := by_id.get(step[1].parent_span_id):
        path.insert(0, step)
    assert [(service, span.name) for service, span in path] == [
        ("berth-informer", "inform"),
        ("berth-queue-owner", "dispatch"),
        ("berth-filter", "filter"),
        ("berth-queue-owner", "commit"),
        ("berth-binder", "bind"),
    ]
    assert len({span.trace_id for _, span in path}) == 1
    assert all({"time", "level", "role", "message"} <= json.loads(line).keys() for line in run.log().splitlines())


def test_metrics_and_health_cover_every_role(cluster, redis_server, berth):
    port = free_port()

    def get(path):
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            reply = urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)
            return reply.status, reply.data.decode()
        return 0, ""

    def value(name, **labels):
        samples = [each for family in text_string_to_metric_families(get("/metrics")[1]) for each in family.samples]
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    cluster.create_all([node("n1", 4), pod("web", 1), pod("huge", 64)])
    berth(
        "run", "--kubeconfig", cluster.kubeconfig, "--redis", redis_server.url, "--metrics-port", port, "--filters", 2
    )
    wait_until(lambda: get("/readyz") == (200, "ok\n"), "readiness")
    wait_until(lambda: value("berth_owner_outcomes_total", outcome="bound") == 1, "the bind to be counted")
    assert value("scheduler_pending_pods", queue="unschedulable", process="queue-owner") == 1
    assert value("berth_filter_batch_duration_seconds_count") >= 1
    assert value("berth_process_up") == 5

    redis_server.stop()
    wait_until(lambda: "binder: Redis is unavailable" in get("/readyz")[1], "the outage to show")
    assert (get("/readyz")[0], get("/healthz")[0]) == (503, 200)
    redis_server.start()
    wait_until(lambda: get("/readyz")[0] == 200, "readiness to return")
