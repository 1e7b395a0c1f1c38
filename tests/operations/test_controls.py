"""The switches, and the way back to kube-scheduler, through the real command."""

import re

import yaml

from tests.support.builders import node, pod, priority_class
from tests.support.collector import Collector
from tests.support.processes import ROOT, run_berth, wait_until


def full_cluster(cluster, size):
    cluster.create_all([priority_class("high", 10), *(node(f"n{i}", 1) for i in range(size))])
    cluster.create_all([pod(f"low-{i}", 1, node=f"n{i}", terminationGracePeriodSeconds=0) for i in range(size)])
    cluster.create_all([pod(f"urgent-{i}", 1, priorityClassName="high") for i in range(size)])


def bound(cluster, prefix):
    return sum(key.startswith(f"default/{prefix}") for key in cluster.placements())


def test_no_preemption_evicts_nothing_and_the_cap_evicts_no_more_than_it_says(cluster, redis_server, berth):
    def messages():
        return [(cluster.scheduled_condition(f"urgent-{i}") or {}).get("message", "") for i in range(3)]

    full_cluster(cluster, 3)
    run = berth("run", "--kubeconfig", cluster.kubeconfig, "--no-preemption")
    wait_until(lambda: messages() == ["0/3 nodes are available: 3 Insufficient cpu."] * 3, "three refusals")
    assert run.stop() == 0
    assert (bound(cluster, "low"), bound(cluster, "urgent")) == (3, 0)

    run = berth("run", "--kubeconfig", cluster.kubeconfig, "--redis", redis_server.url, "--max-evictions-per-minute", 2)
    wait_until(lambda: bound(cluster, "urgent") == 2, "two preemptors")
    wait_until(lambda: any("cap on evictions" in each for each in messages()), "the third to be held back")
    assert bound(cluster, "low") == 1

    redis_server.wipe()
    run.wait_until(lambda: "starting over" in run.log(), "the epoch to end")
    cluster.create(pod("later"))  # It is planned after the third, whose priority is higher.
    wait_until(lambda: bound(cluster, "later"), "the next epoch's first bind")
    assert bound(cluster, "low") == 1
    assert any("cap on evictions" in each for each in messages())


def test_kube_scheduler_takes_over_berths_pods_as_the_manual_says(cluster, berth):
    manual = (ROOT / "docs/operations.md").read_text()
    (profiles,) = [each["profiles"] for each in map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", manual, re.S))]
    options = ("--kubeconfig", cluster.kubeconfig)
    cluster.create_all([node("n1", 2), pod("before", 1), pod("refused", 3)])
    run = berth("run", *options)
    wait_until(lambda: cluster.placements() and cluster.scheduled_condition("refused"), "both decisions")
    run_berth("pause", *options)
    cluster.create_all([node("n2", 4), pod("during", 1), pod("ordinary", scheduler=None)])
    assert run.stop() == 0
    assert list(cluster.placements()) == ["default/before"]
    with cluster.kube_scheduler(profiles=profiles):
        cluster.wait_for_placements(4)


def test_a_sampler_is_obeyed_and_with_nothing_turned_on_no_telemetry_is_imported():
    command = ("run", "-f", ROOT / "examples/cluster")
    imports = run_berth(*command, env={"PYTHONPROFILEIMPORTTIME": 1}).stderr
    assert "celery" in imports
    # Failed imports are listed too, so this asks for a module that every part of OpenTelemetry loads.
    assert not re.findall(r"opentelemetry\.context|prometheus|protobuf", imports)
    with Collector() as collector:
        sampler = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": 0}
        run_berth(*command, env=collector.variables | sampler)
        assert not collector.spans()
        run_berth(*command, env=collector.variables | sampler | {"OTEL_TRACES_SAMPLER_ARG": 1})
        assert {each.name for each in collector.spans()} == {"inform", "queue", "dispatch", "filter", "commit", "bind"}
