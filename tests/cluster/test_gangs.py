"""Gangs on a real API server, with two filter workers."""

import pytest

from tests.cluster.gang_contest import contest
from tests.support.builders import node, priority_class
from tests.support.client import ApiError
from tests.support.control_plane import ControlPlane
from tests.support.gangs import CRD_APIS, RACK, VERSIONS, composite, gang, group, running_gang
from tests.support.operators import crds, pytorch_job
from tests.support.processes import start_berth, wait_until


@pytest.fixture(scope="module")
def live():
    """Berth is at work before any of the CRDs is installed, so every test also shows that it discovers them."""
    with ControlPlane() as cluster:
        names = ("--scheduler-name", "berth", "--scheduler-name", "volcano")
        with start_berth("run", "--kubeconfig", cluster.kubeconfig, "--filters", 2, "--batch-size", 16, *names) as run:
            wait_until(lambda: cluster.get("ConfigMap", "berth", "kube-system"), "the journal")
            for api in CRD_APIS:
                for crd in crds(api, status_subresource=api != "volcano"):  # as Volcano's older CRDs are
                    cluster.install_crd(crd)
            yield cluster
            assert "Traceback" not in run.log()


def status(cluster, api, name, kind="PodGroup"):
    return cluster.get(f"{VERSIONS[api]}/{kind}", name).get("status", {})


def conditions(cluster, name, kind="PodGroup"):
    return {each["type"]: each["reason"] for each in status(cluster, "berth", name, kind).get("conditions", ())}


def homes(cluster, prefix):
    return sorted(home for key, home in cluster.placements().items() if key.startswith(f"default/{prefix}"))


@pytest.mark.parametrize("api", CRD_APIS)
def test_competing_gangs_are_bound_whole_and_all_run_in_the_end(live, api):
    assert contest(live, api, count=40) >= 2


def test_the_training_operator_gets_the_phase_that_it_waits_for_before_it_creates_pods(live):
    pod_group, *pods = pytorch_job("volcano", "volcano")
    live.create_all([node("kubeflow", 3), pod_group])
    wait_until(lambda: status(live, "volcano", "mnist").get("phase") == "Inqueue", "the group to be admitted")
    live.create_all(pods)
    wait_until(lambda: status(live, "volcano", "mnist").get("running") == 3, "the pods to be counted")
    assert status(live, "volcano", "mnist")["phase"] == "Running"


def test_a_tree_is_unschedulable_and_then_preempts_a_gang_whole(live):
    pool = {"nodeSelector": {"pool": "tree"}}
    machines = [node(f"tree-{index}", 1, labels={"pool": "tree", RACK: "a"}) for index in range(3)]
    live.create_all([priority_class("urgent", 100), *machines[:2]])
    live.create_all(running_gang("victim", ["tree-0", "tree-1"], api="coscheduling", terminationGracePeriodSeconds=0))
    urgent = pool | {"priorityClassName": "urgent", "parent": "top"}
    live.create_all([composite("top", 2, key=RACK), *gang("top-a", 2, **urgent), *gang("top-b", 1, **urgent)])
    wait_until(lambda: "Unschedulable" in conditions(live, "top-a").values(), "the group's condition")
    assert live.scheduled_condition("top-b-0")["reason"] == "Unschedulable"
    assert len(homes(live, "victim")) == 2

    live.create(machines[2])
    wait_until(lambda: len(homes(live, "top")) == 3, "the tree to be bound")
    assert homes(live, "victim") == []
    wait_until(lambda: "Scheduled" in conditions(live, "top", "CompositePodGroup").values(), "the root's condition")


@pytest.mark.parametrize(
    "invalid",
    [group("g", 0), group("g", 1, schedulingPolicy={}), group("g", None, whole=True), composite("g", 0)],
)
def test_berths_crds_refuse_an_invalid_policy(live, invalid):
    with pytest.raises(ApiError) as refusal:
        live.create(invalid)
    assert refusal.value.status == 422
