"""`berth run -f`."""

import json

from tests.faults.tight import as_placed, broken_rules, forgotten, tight_pool
from tests.support.builders import listing, near, node, pod, term
from tests.support.certificates import needs_openssl, self_signed
from tests.support.processes import free_port, run_berth
from tests.support.redis_server import RedisServer


def answer(command, objects, *options, **more):
    done = run_berth(command, "-f", "-", "-o", "json", *options, stdin=json.dumps(listing(objects)), **more)
    assert done.stderr == ""
    return json.loads(done.stdout)


def test_it_answers_as_simulate_does_and_waits_for_no_backoff(tmp_path):
    config = tmp_path / "config.json"
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config.write_text(json.dumps(head | {"podInitialBackoffSeconds": 900, "podMaxBackoffSeconds": 900}))
    objects = [
        node("n1", 4),
        pod("old", 3, node="n1"),
        pod("urgent", 2, priority=10, scheduler="another"),
        pod("follower", 1, priority=5, affinity=near(term({"app": "leader"}))),
        pod("leader", 1, labels={"app": "leader"}),
        pod("huge", 64),
    ]
    found = answer("run", objects, "--config", config)
    assert found == answer("simulate", objects, "--config", config)
    assert (len(found["placements"]), list(found["pending"]), found["preempted"]) == (
        3,
        ["default/huge"],
        ["default/old"],
    )


def test_parallel_plans_break_no_rule_and_leave_nothing_in_a_shared_redis(redis_server):
    machines, pods = tight_pool("tight", nodes=40, seed=3)
    found = answer("run", machines + pods, "--filters", 3, "--batch-size", 5, "--redis", redis_server.url)
    placed = as_placed(pods, found["placements"])
    assert not broken_rules(machines, placed)
    assert not forgotten(machines, placed)
    assert len(found["placements"]) + len(found["pending"]) == len(pods)
    assert redis_server.client().keys() == []


def test_nothing_to_place():
    assert answer("run", [node("n1")]) == {"placements": {}, "pending": {}, "preempted": []}


@needs_openssl
def test_redis_over_tls_is_verified(tmp_path):
    (certificate, key), port = self_signed(tmp_path), free_port()
    files = ("--tls-cert-file", certificate, "--tls-key-file", key)
    url, objects = f"rediss://127.0.0.1:{port}/2", [node("n1"), pod("web")]
    with RedisServer("--tls-port", port, "--tls-auth-clients", "no", *files):
        found = answer("run", objects, "--redis", f"{url}?ssl_ca_certs={certificate}")
        assert found["placements"] == {"default/web": "n1"}
        refused = run_berth("run", "-f", "-", "--redis", url, stdin=json.dumps(listing(objects)), expect=2)
        assert "CERTIFICATE_VERIFY_FAILED" in refused.stderr
