"""`berth run -f` with a plugin that crashes, loops or dawdles on some pods."""

import json

import pytest

from tests.support.builders import listing, near, node, pod, term
from tests.support.processes import run_berth
from tests.support.scheduling import simulated

PLUGIN = """
import os
import time

from berth.plugins.interface import Plugin


class Trouble(Plugin):
    name = "Trouble"

    def prefilter(self, pod, cluster):
        if "crash" in pod.labels:
            os._exit(9)
        if "slow" in pod.labels:
            time.sleep(1.05)
        while "loop" in pod.labels:
            pass
"""


@pytest.fixture
def run_with_plugin(tmp_path):
    (tmp_path / "trouble.py").write_text(PLUGIN)
    (package := tmp_path / "trouble-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: trouble\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[berth.plugins]\nTrouble = trouble:Trouble\n")
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    profile = {"plugins": {"multiPoint": {"enabled": [{"name": "Trouble"}]}}}
    (config := tmp_path / "config.json").write_text(json.dumps(head | {"profiles": [profile]}))
    command = ("run", "-f", "-", "-o", "json", "--config", config)
    return lambda objects, **env: run_berth(
        *command, stdin=json.dumps(listing(objects)), env={"PYTHONPATH": tmp_path} | env
    )


@pytest.mark.parametrize(("fault", "status"), [("crash", 9), ("loop", 1)])
def test_a_pod_that_breaks_its_worker_is_set_aside_and_the_rest_are_placed(run_with_plugin, fault, status):
    done = run_with_plugin([node("n1"), pod("a"), pod("bad", labels={fault: "yes"}), pod("c")], BERTH_TASK_TIMEOUT=0.5)
    answer = json.loads(done.stdout)
    assert answer["placements"] == {"default/a": "n1", "default/c": "n1"}
    assert "set aside" in answer["pending"]["default/bad"]
    assert "no plan came in time" in done.stderr
    assert f"filter-1 ended with status {status}, and is started again" in done.stderr


def test_slow_planning_lets_no_backoff_run_out_and_change_the_answer(run_with_plugin):
    objects = [
        node("n1", 4),
        pod("follower", 3, priority=9, affinity=near(term({"app": "leader"})), preemptionPolicy="Never"),
        pod("leader", priority=8, labels={"app": "leader"}),
        *(pod(f"slow-{number}", priority=5, labels={"slow": "yes"}) for number in range(2)),
        pod("rival", 3),
    ]
    assert json.loads(run_with_plugin(objects).stdout) == simulated(*objects).as_json()
