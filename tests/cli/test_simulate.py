import json

import yaml

from tests.api.workloads import workload
from tests.support.builders import listing, node, pod, priority_class, thing
from tests.support.processes import run_berth

TIGHT = [
    node("n1", "2"),
    priority_class("urgent", 100),
    pod("old", "2", node="n1"),
    pod("new", "2", priorityClassName="urgent", scheduler="another"),
    pod("big", "3"),
]
NO_CPU = "0/1 nodes are available: 1 Insufficient cpu."


def simulate(objects, *arguments, **options):
    return run_berth("simulate", "-f", "-", *arguments, stdin=yaml.safe_dump_all(objects), **options).stdout


def test_json_is_the_contracts():
    assert json.loads(simulate(TIGHT, "-o", "json")) == {
        "placements": {"default/new": "n1"},
        "pending": {"default/big": NO_CPU},
        "preempted": ["default/old"],
    }


def test_the_table_says_the_same_and_fail_on_pending_exits_1():
    assert simulate(TIGHT, "--fail-on-pending", expect=1).splitlines() == [
        "POD           NODE",
        "default/new   n1",
        "",
        "PENDING       WHY",
        f"default/big   {NO_CPU}",
        "",
        "PREEMPTED",
        "default/old",
        "",
        "1 pod placed, 1 pending, 1 preempted.",
    ]


def test_many_pods_make_a_short_table():
    objects = [node("n1", "100"), workload("Deployment", "web", 500)]
    assert simulate(objects).splitlines() == [
        "PODS            PLACED   NODES",
        "default/web-*   100      n1",
        "",
        f"{'PENDING':48}WHY",
        f"default/web-100, default/web-101 and 398 more   {NO_CPU}",
        "",
        "100 pods placed, 400 pending.",
    ]


def test_a_workload_that_is_not_expanded_is_named_and_fails_the_check():
    objects = [node("n1"), pod("a")]
    simulate(objects, "--fail-on-pending")
    objects.append(thing("ray.io/v1", "RayJob", "train", "ml"))
    assert "RayJob ml/train" in simulate(objects, "--fail-on-pending", expect=1)
    assert list(json.loads(simulate(objects, "-o", "json"))["unexpanded"]) == ["RayJob ml/train"]


def test_the_same_input_gives_the_same_output():
    objects = [*(node(f"n{n}") for n in range(9)), workload("Deployment", "web", 5), workload("DaemonSet", "logs")]
    assert len({simulate(objects, "-o", "json", env={"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_files_are_laid_over_a_live_cluster_which_is_left_as_it_is(cluster):
    for each in (node("n1", "2"), priority_class("urgent", 100), pod("old", "2", node="n1")):
        cluster.create(each)
    release = json.dumps(listing([workload("Deployment", "web", cpu="2", pod_spec={"priorityClassName": "urgent"})]))
    done = run_berth("simulate", "--kubeconfig", cluster.kubeconfig, "-f", "-", "-o", "json", stdin=release)
    assert json.loads(done.stdout) == {
        "placements": {"default/web-0": "n1"},
        "pending": {},
        "preempted": ["default/old"],
    }
    assert cluster.placements() == {"default/old": "n1"}
