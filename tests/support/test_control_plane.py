"""The other tests trust the shared cluster to be empty, and their processes to end."""

import sys

import psutil

from tests.support.builders import namespace, node, pod, priority_class, service
from tests.support.processes import ROOT, Process, wait_until


def test_a_wipe_leaves_nothing_behind(cluster):
    cluster.create(namespace("team"))
    held = pod("held", namespace="team", node="n1", metadata={"finalizers": ["example.test/hold"]})
    cluster.create_all([node("n1"), held, priority_class("high", 9), service("web", {"app": "web"})])
    cluster.patch("Namespace", "default", {"metadata": {"labels": {"env": "prod"}}})

    cluster.wipe()

    assert cluster.list("Pod") == cluster.list("Node") == []
    assert cluster.get("Namespace", "team") is cluster.get("PriorityClass", "high") is None
    assert [each["metadata"]["name"] for each in cluster.list("Service")] == ["kubernetes"]
    assert "env" not in cluster.get("Namespace", "default")["metadata"]["labels"]


def test_an_object_is_created_with_its_status(cluster):
    cluster.create(pod("web", node="n1", status={"phase": "Running"}))
    assert cluster.get("Pod", "web")["status"]["phase"] == "Running"
    assert cluster.placements() == {"default/web": "n1"}


def test_children_end_when_the_run_is_killed():
    script = "from tests.support.processes import *; print(Process('sleep', 600).pid, flush=True); time.sleep(600)"
    with Process(sys.executable, "-c", script, cwd=ROOT) as run:
        child = psutil.Process(int(run.wait_until(run.log)))
        run.popen.kill()

        def ended():
            try:
                return child.status() == psutil.STATUS_ZOMBIE
            except psutil.NoSuchProcess:
                return True

        wait_until(ended, "the child to end")
