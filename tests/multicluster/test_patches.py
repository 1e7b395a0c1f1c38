"""Which bindings are ours and due, and what is written to them."""

import json
from datetime import UTC, datetime

import pytest

from berth.api.karmada import ResourceBinding
from berth.multicluster.bindings import APPLIED_PLACEMENT, is_ours, needs_division
from berth.multicluster.divider import Divider
from berth.multicluster.estimator import Replica, SummaryEstimator
from berth.multicluster.patches import merged, spec_patch, status_patch
from tests.multicluster.builders import AGGREGATED, DUPLICATED, EARLIER, LATER, binding, cluster, read

NOW, NOW_TEXT = datetime(2026, 1, 1, 12, 0, 0, 5, tzinfo=UTC), "2026-01-01T12:00:00Z"
FLEET = read(cluster("a", 4), cluster("b", 4)).fleet
VERSION = {"resourceVersion": "7", "generation": 3}
TERMS = [{"affinityName": "main", "clusterNames": ["a"]}, {"affinityName": "spare", "clusterNames": ["b"]}]


def patches(content):
    parsed = ResourceBinding.model_validate(content)
    division = Divider(FLEET, SummaryEstimator(FLEET.clusters.values())).divide(parsed, Replica.of(parsed))
    return spec_patch(parsed, division), status_patch(parsed, division, NOW)


def settled(content):
    for patch in patches(content):
        content = merged(content, patch or {})
    return content


def due(content, fleet=FLEET):
    return needs_division(ResourceBinding.model_validate(content), fleet)


@pytest.mark.parametrize(
    ("change", "names", "expected"),
    [
        ({}, ["berth"], True),
        ({}, ["other"], False),
        ({"spec": {"schedulerName": None}}, ["berth"], False),
        ({"spec": {"schedulerName": None}}, ["default-scheduler"], True),
        ({"metadata": {"labels": None}}, ["berth"], False),
        ({"metadata": {"deletionTimestamp": EARLIER}}, ["berth"], False),
        ({"spec": {"suspension": {"scheduling": True}}}, ["berth"], False),
    ],
)
def test_ours(change, names, expected):
    claimed = binding(
        1, meta={"labels": {"propagationpolicy.karmada.io/permanent-id": "1"}}, spec={"schedulerName": "berth"}
    )
    assert is_ours(ResourceBinding.model_validate(merged(claimed, change)), names) == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, False),
        ({"spec": {"replicas": 3}}, True),
        ({"spec": {"rescheduleTriggeredAt": EARLIER}}, False),
        ({"spec": {"rescheduleTriggeredAt": LATER}}, True),
        ({"spec": {"placement": {"replicaScheduling": AGGREGATED}}}, True),
        ({"spec": {"placement": {"spreadConstraints": []}}}, False),
        ({"spec": {"placement": {"clusterAffinities": TERMS[:1]}}}, False),
        ({"spec": {"placement": {"clusterAffinities": TERMS[1:]}}}, True),
        ({"metadata": {"annotations": {APPLIED_PLACEMENT: "{"}}}, True),
        ({"status": {"conditions": [{"type": "Scheduled", "status": "False"}]}}, True),
    ],
)
def test_due_after_a_change(change, expected):
    content = merged(settled(binding(2, clusterAffinities=TERMS)), change)
    assert due(content) == expected
    assert not due(settled(content))


def test_due_when_new_or_duplicated_or_when_a_target_leaves():
    assert due(binding(2))
    assert due(settled(binding(2, DUPLICATED)))
    for remaining in [cluster("a")], [cluster("a"), cluster("b", meta={"deletionTimestamp": EARLIER})]:
        assert due(settled(binding(2)), read(*remaining).fleet)


def test_success_writes_the_clusters_the_placement_and_the_status():
    other = {"type": "FullyApplied", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": EARLIER}
    tolerations = [{"key": "down", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}]
    content = binding(
        2, meta=VERSION, status={"conditions": [other]}, clusterAffinities=TERMS, clusterTolerations=tolerations
    )
    spec, status = patches(content)
    assert json.loads(spec["metadata"].pop("annotations")[APPLIED_PLACEMENT]) == content["spec"]["placement"]
    assert spec == {"metadata": {"resourceVersion": "7"}, "spec": {"clusters": [{"name": "a", "replicas": 2}]}}
    message = "Binding has been scheduled successfully."
    assert status == {
        "metadata": {"resourceVersion": "7"},
        "status": {
            "conditions": [
                other,
                {
                    "type": "Scheduled",
                    "status": "True",
                    "reason": "Success",
                    "message": message,
                    "lastTransitionTime": NOW_TEXT,
                },
            ],
            "schedulerObservedGeneration": 3,
            "lastScheduledTime": NOW_TEXT,
            "schedulerObservingAffinityName": "main",
        },
    }


@pytest.mark.parametrize(
    ("arguments", "reason", "clusters"),
    [
        ({}, "Unschedulable", None),
        ({"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}}, "SchedulerError", None),
        ({"spec": {"placement": None}}, "SchedulerError", None),
        ({"clusterAffinity": {"clusterNames": ["gone"]}}, "NoClusterFit", []),
    ],
)
def test_only_no_cluster_fit_clears_the_clusters(arguments, reason, clusters):
    spec, status = patches(binding(99, held={"a": 1}, **arguments))
    assert (spec and spec["spec"]["clusters"]) == clusters
    assert [(each["status"], each["reason"]) for each in status["status"].pop("conditions")] == [("False", reason)]
    assert status["status"] == {}


@pytest.mark.parametrize(
    "content", [binding(2), binding(2, DUPLICATED), binding(99), binding(1, clusterAffinity={"exclude": ["a", "b"]})]
)
def test_a_result_that_is_recorded_makes_no_patch(content):
    assert patches(settled(content)) == (None, None)


@pytest.mark.parametrize(("before", "expected"), [("True", EARLIER), ("False", NOW_TEXT)])
def test_the_transition_time_moves_only_with_the_status(before, expected):
    old = {"type": "Scheduled", "status": before, "lastTransitionTime": EARLIER}
    (condition,) = settled(binding(1, status={"conditions": [old]}))["status"]["conditions"]
    assert condition["lastTransitionTime"] == expected
