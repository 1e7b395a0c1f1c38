"""Pods that must wait, from the wait to the bind."""

from tests.support.builders import node, pod, priority_class


def test_a_preemption_runs_from_the_eviction_to_the_bind(cluster, berth):
    cluster.create(priority_class("urgent", 1000))
    cluster.create_all([node("n", 4), pod("victim", 3, node="n"), pod("urgent", 3, priorityClassName="urgent")])
    berth("run", "--kubeconfig", cluster.kubeconfig)
    cluster.wait_until(lambda: "deletionTimestamp" in cluster.get("Pod", "victim")["metadata"], "the eviction")
    cluster.wait_until(lambda: cluster.get("Pod", "urgent")["status"].get("nominatedNodeName") == "n", "a nomination")
    marks = {each["type"]: each.get("reason") for each in cluster.get("Pod", "victim")["status"]["conditions"]}
    assert marks["DisruptionTarget"] == "PreemptionByScheduler"
    assert "nodeName" not in cluster.get("Pod", "urgent")["spec"]

    cluster.call("DELETE", "/api/v1/namespaces/default/pods/victim?gracePeriodSeconds=0")  # as its kubelet would
    cluster.wait_until(lambda: cluster.placements() == {"default/urgent": "n"}, "the bind")
    wanted = {"Preempted", "FailedScheduling", "Scheduled"}
    cluster.wait_until(lambda: wanted <= {each["reason"] for each in cluster.list("Event", "default")}, "the events")


def test_a_gated_pod_binds_once_its_gate_is_lifted(cluster, berth):
    cluster.create_all([node("n"), pod("gated", schedulingGates=[{"name": "example.test/quota"}]), pod("free")])
    berth("run", "--kubeconfig", cluster.kubeconfig)
    assert cluster.wait_for_placements(1) == {"default/free": "n"}
    assert cluster.scheduled_condition("gated")["reason"] == "SchedulingGated"
    cluster.patch("Pod", "gated", {"spec": {"schedulingGates": None}})
    assert cluster.wait_for_placements(2)["default/gated"] == "n"
