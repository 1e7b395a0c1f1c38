import json

from tests.support.builders import listing, node, pod
from tests.support.processes import run_berth

PLUGIN = """
import os

from berth.plugins.interface import Plugin


class Crash(Plugin):
    name = "Crash"

    def prefilter(self, pod, cluster):
        if "crash" in pod.labels:
            os._exit(9)
"""


def test_a_pod_that_kills_its_worker_is_set_aside_and_the_rest_are_placed(tmp_path):
    (tmp_path / "crash.py").write_text(PLUGIN)
    (package := tmp_path / "crash-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: crash\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[berth.plugins]\nCrash = crash:Crash\n")
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    profile = {"plugins": {"multiPoint": {"enabled": [{"name": "Crash"}]}}}
    (config := tmp_path / "config.json").write_text(json.dumps(head | {"profiles": [profile]}))
    objects = [node("n1"), pod("a"), pod("bad", labels={"crash": "yes"}), pod("c")]
    done = run_berth(
        *("run", "-f", "-", "-o", "json", "--config", config),
        stdin=json.dumps(listing(objects)),
        env={"PYTHONPATH": tmp_path, "BERTH_TASK_TIMEOUT": 0.5},
    )
    answer = json.loads(done.stdout)
    assert answer["placements"] == {"default/a": "n1", "default/c": "n1"}
    assert "set aside" in answer["pending"]["default/bad"]
    assert "filter-1 ended with status 9, and is started again" in done.stderr
