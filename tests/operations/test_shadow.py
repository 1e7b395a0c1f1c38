"""`berth run --shadow` beside the real kube-scheduler, with a token that can only list and watch."""

import re

import pytest

from berth.api.kinds import KINDS
from tests.benchmarks import workloads
from tests.kube.helpers import RBAC, account
from tests.operations.helpers import Endpoint, log_lines, status
from tests.support.builders import node, pod, thing
from tests.support.processes import run_berth, wait_until


def reader(cluster):
    rules = [{"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["list", "watch"]} for kind in KINDS]
    cluster.create(thing(RBAC, "ClusterRole", "reader", rules=rules))
    return cluster.kubeconfig_for(account(cluster, "reader")[1])


def test_it_agrees_with_kube_scheduler_and_catches_what_is_planted(cluster, berth):
    workload, endpoint = workloads.build("mixed", nodes=200, pods=400, seed=3), Endpoint()
    workload.pending += workloads.build("spread", nodes=200, pods=100).pending  # These land out of order most.
    cluster.create_all([*workload.nodes, *workload.pending])
    run = berth("run", "--shadow", "--kubeconfig", reader(cluster), "--metrics-port", endpoint.port)
    run.wait_until(lambda: "judging every scheduler" in run.log(), "the shadow to start")
    asking = re.search(r'berth status (--shadow --redis [^"]+)', run.log())[1].split()

    def found(*results):
        return sum(endpoint.value("berth_shadow_findings_total", result=each) for each in results)

    with cluster.kube_scheduler():
        cluster.wait_for_placements(500)
    wait_until(lambda: found("agreed", "raced", "refused", "unjudged") == 500, "every bind to be judged", every=0.3)
    assert found("agreed", "raced") == 500, run.log()
    assert not found("left_pending")

    cluster.create(pod("planted", 1))
    cluster.bind("planted", "node-00009")
    text = "default/planted was bound to node-00009, and Berth would have refused: node(s) had untolerated taint(s)"
    wait_until(lambda: status(*asking)["findings"] == [text], "the finding to show")
    assert run_berth("status", *asking).stdout.endswith(f"The latest disagreements:\n{text}\n")
    assert run.stop() == 0
    *warnings, summary = (line for line in log_lines(run) if line["level"] != "info")
    assert [(line["message"], line["pod"], line["result"]) for line in warnings] == [
        (text, "default/planted", "refused")
    ]
    assert summary["message"] == "shadow summary: binds seen 501, disagreements 1"


def test_it_reports_a_pod_left_pending_and_writes_nothing_even_if_it_may(cluster, berth):
    def everything():
        ours = [cluster.list(kind, labelSelector="app.kubernetes.io/name=berth") for kind in ("Lease", "ConfigMap")]
        return ours, cluster.list("Pod"), cluster.list("Event", "default")

    cluster.create_all([node("n1", 4), pod("fits", 1), pod("huge", 64)])
    before = everything()
    run = berth("run", "--shadow", "--kubeconfig", cluster.kubeconfig, env={"BERTH_SHADOW_PATIENCE": 1})
    run.wait_until(lambda: "left pending" in run.log(), "the report")
    assert run.stop() == 0
    assert [(line["pod"], line["node"]) for line in log_lines(run) if "pod" in line] == [("default/fits", "n1")]
    assert everything() == before


@pytest.mark.parametrize(
    ("command", "complaint"),
    [(("run", "-f", "absent.yaml"), "cannot go with -f"), (("status",), "give --redis"), (("pause",), "no pods")],
)
def test_what_a_shadow_cannot_do_gets_one_line(command, complaint, tmp_path):
    variables = {"BERTH_SHADOW": "true", "KUBECONFIG": tmp_path / "absent"}
    (line,) = run_berth(*command, expect=2, env=variables).stderr.splitlines()
    assert complaint in line
