"""A Binding that is held up on its way to the API server, and lands long after it was sent."""

import contextlib
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.faults.installation import Installation
from tests.support.builders import apart, node, pod, priority_class, term
from tests.support.client import ApiError
from tests.support.gangs import group, member
from tests.support.operators import crds
from tests.support.processes import wait_until

APP = {"app": "db"}
RIVALS = {"labels": APP, "affinity": apart(term(APP))}


class SlowRoad:
    """Passes a binder's requests on, but answers the pod `first`'s Bindings with 504 and keeps them for later."""

    def __init__(self, cluster, folder):
        self.held, self._cluster = [], cluster
        road = self

        class Handler(BaseHTTPRequestHandler):
            def relay(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                status, answer = road.answer(self.command, self.path, body)
                with contextlib.suppress(ConnectionError):
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(json.dumps(answer).encode())

            do_GET = do_POST = do_PATCH = do_DELETE = relay

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        config = json.loads(cluster.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server.server_port}"}
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def answer(self, method, path, body):
        if path.endswith("/pods/first/binding"):
            self.held.append((path, body))
            return 504, {"message": "the request timed out"}
        try:
            return 200, self._cluster.call(method, path, body)
        except ApiError as error:
            return error.status, {"message": str(error)}

    def let_the_earliest_land(self):
        self._cluster.call("POST", *self.held[0])


@pytest.fixture
def road(cluster, tmp_path):
    road = SlowRoad(cluster, tmp_path)
    threading.Thread(target=road.server.serve_forever, args=(0.05,), daemon=True).start()
    with road.server:
        yield road
        road.server.shutdown()


@pytest.fixture
def berth(cluster, redis_server, road):
    """The only node is promised to `first`, whose Binding is held up."""
    cluster.create_all([node("n1"), priority_class("urgent", 100), pod("first", **RIVALS)])
    with Installation(cluster, redis_server, lease_seconds=3, preemption=False) as berth:
        berth.start("informer", "filter", "queue-owner")
        berth.start("binder", kubeconfig=road.kubeconfig)
        wait_until(lambda: road.held, "the first Binding")
        yield berth


def check_that_the_room_is_kept(cluster, road):
    wait_until(lambda: cluster.scheduled_condition("second"), "a verdict on the second pod")
    assert "anti-affinity" in cluster.scheduled_condition("second").get("message", "it was bound")
    road.let_the_earliest_land()
    assert cluster.placements() == {"default/first": "n1"}
    cluster.create(node("n2"))
    assert cluster.wait_for_placements(2) == {"default/first": "n1", "default/second": "n2"}


def test_a_bind_that_times_out_keeps_its_room_until_it_lands(cluster, road, berth):
    cluster.create(pod("second", priorityClassName="urgent", **RIVALS))
    check_that_the_room_is_kept(cluster, road)


def test_a_deposed_owners_bind_cannot_collide_even_after_redis_was_wiped(cluster, road, berth):
    deposed = berth.roles["queue-owner"]
    deposed.signal(signal.SIGSTOP)
    berth.redis.wipe()
    # Only the journal can tell the successor that this more urgent pod must not have the node.
    cluster.create(pod("second", priorityClassName="urgent", **RIVALS))
    berth.start("queue-owner")
    wait_until(lambda: cluster.scheduled_condition("second"), "the successor's verdict")
    deposed.signal(signal.SIGCONT)
    deposed.wait_until(lambda: "standing by" in deposed.log(), "the deposed owner to step down")
    check_that_the_room_is_kept(cluster, road)


def test_a_gang_whose_owner_is_killed_between_its_binds_is_completed(cluster, redis_server, road):
    for crd in crds("berth"):
        cluster.install_crd(crd)
    gang = [group("g", 3), *(member(name, "g") for name in ("first", "other", "another"))]
    cluster.create_all([node("n1", 3), priority_class("urgent", 100), *gang])
    with Installation(cluster, redis_server, lease_seconds=3, preemption=False) as berth:
        berth.start("informer", "filter", "queue-owner")
        berth.start("binder", kubeconfig=road.kubeconfig)
        wait_until(lambda: road.held and len(cluster.placements()) == 2, "two of the gang's three binds")
        berth.roles["queue-owner"].kill()
        berth.roles["binder"].kill()
        redis_server.wipe()
        cluster.create(pod("rival", 1, priorityClassName="urgent"))
        berth.start("queue-owner", "binder")
        assert cluster.wait_for_placements(3).keys() == {"default/first", "default/other", "default/another"}
        wait_until(lambda: cluster.scheduled_condition("rival"), "a verdict on the rival")
        assert "Insufficient cpu" in cluster.scheduled_condition("rival").get("message", "it was bound")
