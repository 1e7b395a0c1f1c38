"""`berth run` while its children freeze, and while the cluster around it misbehaves."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.builders import node, pod, thing
from tests.support.certificates import needs_openssl, self_signed
from tests.support.client import ApiError


def test_frozen_children_are_replaced(cluster, berth):
    cluster.create_all([node("n1"), pod("before")])
    run = berth("run", "--kubeconfig", cluster.kubeconfig, env={"BERTH_LEASE_SECONDS": 3})
    cluster.wait_for_placements(1)
    names = ("queue-owner", "informer", "filter", "binder", "unixsocket")
    sleepers = [each for each in run.family() if any(name in " ".join(each.cmdline()) for name in names)]
    assert len(sleepers) == len(names)
    for each in sleepers:
        each.suspend()
    cluster.create(pod("after"))
    cluster.wait_for_placements(2)
    assert "Traceback" not in run.log()


def test_an_api_server_that_hangs_past_the_lease_and_returns_costs_no_restart(cluster, berth):
    cluster.create_all([node("n1"), pod("before")])
    run = berth("run", "--kubeconfig", cluster.kubeconfig, env={"BERTH_LEASE_SECONDS": 3})
    cluster.wait_for_placements(1)
    with cluster.paused():
        run.wait_until(lambda: "no longer leads" in run.log(), "the Lease to run out")
    cluster.create(pod("after"))
    cluster.wait_for_placements(2)
    assert "started again" not in run.log()


@contextmanager
def webhook(certificate, key, denied):
    """Denies the Bindings of the pods named in `denied`, for as long as they are."""

    class Review(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            verdict = {"allowed": request["name"] not in denied, "status": {"code": 409, "message": "not today"}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": verdict | {"uid": request["uid"]}}).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Review) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {
                "name": "bindings.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "rules": [
                    {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
                ],
                "clientConfig": {
                    "url": f"https://127.0.0.1:{server.server_port}/",
                    "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
                },
            }
        finally:
            server.shutdown()


@needs_openssl
def test_a_bind_that_a_webhook_denies_frees_its_room_and_is_tried_again(cluster, berth, tmp_path):
    def is_denied():
        try:
            binding = {"metadata": {"name": "denied"}, "target": {"name": "n1"}}
            cluster.call("POST", cluster.path("Pod", "denied", subresource="binding"), binding, dryRun="All")
        except ApiError as error:
            return "not today" in str(error)

    denied = {"denied"}
    cluster.create_all([node("n1", 4), pod("denied", 3)])
    with webhook(*self_signed(tmp_path), denied) as hook:
        cluster.create(thing("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "t", webhooks=[hook]))
        cluster.wait_until(is_denied, "the webhook to take effect")
        berth("run", "--kubeconfig", cluster.kubeconfig)
        shown = cluster.wait_until(lambda: cluster.scheduled_condition("denied"))
        assert (shown["reason"], "not today" in shown["message"]) == ("SchedulerError", True)
        cluster.create(pod("next", 3))
        assert cluster.wait_for_placements(1) == {"default/next": "n1"}
        denied.clear()
        cluster.delete("Pod", "next")
        assert cluster.wait_for_placements(1) == {"default/denied": "n1"}
