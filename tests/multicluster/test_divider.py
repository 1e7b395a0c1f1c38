"""Candidates, spread, rescheduling and turns."""

import pytest

from berth.errors import InputError
from tests.multicluster.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EARLIER,
    LATER,
    binding,
    cluster,
    divide,
    divide_all,
    fresh,
    shares,
    static,
)

FLEET = [
    cluster("a", labels={"tier": "gold"}, provider="aws", region="eu", zones=["eu-1", "eu-2"]),
    cluster("b", labels={"tier": "tin"}, provider="gcp", region="eu", zone="eu-2"),
    cluster("c"),
]


def expression(selector, key, operator, *values):
    return {selector: {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}}


def term(name, *clusters, **more):
    return {"affinityName": name, "clusterNames": list(clusters), **more}


def by(field, least, most):
    return {"spreadByField": field, "minGroups": least, "maxGroups": most}


@pytest.mark.parametrize(
    ("affinity", "expected"),
    [
        ({}, "abc"),
        ({"labelSelector": {}}, "abc"),
        ({"clusterNames": ["a", "c", "z"], "exclude": ["c"]}, "a"),
        ({"labelSelector": {"matchLabels": {"tier": "gold"}}, "clusterNames": ["b"]}, ""),
        (expression("labelSelector", "tier", "NotIn", "gold"), "bc"),
        (expression("labelSelector", "tier", "NotIn"), ""),
        (expression("fieldSelector", "provider", "NotIn", "aws"), "bc"),
        (expression("fieldSelector", "region", "In", "eu"), "ab"),
        (expression("fieldSelector", "zone", "In", "eu-2"), "ab"),
        (expression("fieldSelector", "zone", "NotIn", "eu-1"), "bc"),
    ],
)
def test_cluster_affinity(affinity, expected):
    assert divide(*FLEET, binding(2, DUPLICATED, clusterAffinity=affinity)).shares == dict.fromkeys(expected, 2)


TROUBLED = [
    cluster("deleted", meta={"deletionTimestamp": EARLIER}),
    cluster("evicting"),
    cluster("no-api", apis=["StatefulSet"]),
    cluster("tainted", taints=[{"key": "k", "value": "v", "effect": "NoExecute"}]),
]
EVICTING = {"gracefulEvictionTasks": [{"fromCluster": "evicting"}]}


def test_no_fit_counts_each_objection_and_clears_the_clusters():
    division = divide(*TROUBLED, binding(1, held={"deleted": 1}, spec=EVICTING))
    assert (division.reason, division.shares) == ("NoClusterFit", {})
    assert division.message == (
        "0/4 clusters are available: does not serve apps/v1 Deployment (1); "
        "has the untolerated taint k=v:NoExecute (1); is being deleted (1); is evicting this workload (1)."
    )


def test_current_targets_skip_only_the_api_and_taint_checks():
    held = {each["metadata"]["name"]: 1 for each in TROUBLED}
    assert shares(*TROUBLED, binding(1, DUPLICATED, held, spec=EVICTING)) == {"no-api": 1, "tainted": 1}


def test_tolerated_and_soft_taints_are_no_objection():
    soft = cluster("soft", taints=[{"key": "other", "effect": "PreferNoSchedule"}])
    workload = binding(1, DUPLICATED, clusterTolerations=[{"key": "k", "operator": "Exists"}])
    assert shares(TROUBLED[-1], soft, workload) == {"soft": 1, "tainted": 1}


def test_apis_are_checked_once_any_cluster_lists_them():
    silent = cluster("silent")
    del silent["status"]["apiEnablements"]
    assert shares(silent, binding(1, DUPLICATED)) == {"silent": 1}
    assert shares(silent, cluster("a"), binding(1, DUPLICATED)) == {"a": 1}


def test_a_resource_without_replicas_reaches_every_candidate():
    assert shares(*FLEET, binding(0, cpu=None)) == dict.fromkeys("abc", 0)


def test_room_is_the_scarcest_resource_less_what_is_allocated_or_on_its_way():
    fleet = [
        cluster("cpu", 10, summary={"allocated": {"cpu": "6500m"}, "allocating": {"cpu": "1"}}),
        cluster("pods", summary={"allocatable": {"cpu": "99", "pods": "5"}, "allocated": {"pods": "2"}}),
        cluster("over", 1, summary={"allocated": {"cpu": "3"}}),
        cluster("unknown", summary={"allocatable": {"pods": "9"}}),
    ]
    assert divide(*fleet, binding(1, cpu="500m")).room == {"cpu": 5, "pods": 3, "over": 0, "unknown": 0}


def test_lack_of_room_says_how_much_and_keeps_what_runs():
    division = divide(cluster("a", 3), binding(9, held={"a": 2}))
    assert (division.reason, division.shares) == ("Unschedulable", {"a": 2})
    assert division.message == "Not enough room: 7 more replicas are needed, and the clusters have room for 3."


def test_steady_keeps_the_result_and_fresh_divides_by_room_plus_holding():
    fleet = cluster("a", 0), cluster("b", 12)
    assert shares(*fleet, binding(6, held={"a": 6})) == {"a": 6}
    assert shares(*fleet, binding(6, held={"a": 6}, **fresh())) == {"a": 2, "b": 4}
    assert shares(*fleet, binding(6, held={"a": 6}, spec={"rescheduleTriggeredAt": LATER})) == {"a": 6}


@pytest.mark.parametrize(
    ("replicas", "arguments", "name"),
    [
        (2, {}, "first"),
        (3, {}, "second"),
        (2, {"status": {"schedulerObservingAffinityName": "second"}}, "second"),
        (2, {"status": {"schedulerObservingAffinityName": "renamed"}}, "first"),
        (2, fresh(schedulerObservingAffinityName="second"), "first"),
    ],
)
def test_affinities_are_tried_from_the_one_in_use(replicas, arguments, name):
    terms = [term("first", "first"), term("second", "second")]
    division = divide(cluster("first", 2), cluster("second"), binding(replicas, clusterAffinities=terms, **arguments))
    assert (division.affinity_name, division.shares) == (name, {name: replicas})


def test_when_every_affinity_fails_the_first_failure_is_reported():
    terms = [term("first", "a"), term("second", "gone")]
    assert divide(cluster("a", 1), binding(2, clusterAffinities=terms)).reason == "Unschedulable"


@pytest.mark.parametrize(
    ("replicas", "held", "expected"),
    [
        (3, {}, {"a": 3}),
        (6, {}, {"a": 4, "b": 2}),
        (9, {}, {"a": 4, "b": 4, "c": 1}),
        (7, {"a": 2, "c": 9}, {"a": 6, "b": 1}),
        (13, {}, {}),
    ],
)
def test_overflow_fills_tier_by_tier(replicas, held, expected):
    terms = [term("own", "a", overflowAffinities=[term("rented", "a", "b"), term("dear", "c")])]
    fleet = [cluster(name, 4) for name in "abcd"]
    assert divide(*fleet, binding(replicas, DYNAMIC, held, clusterAffinities=terms)).shares == expected


SIZED = [
    cluster("a", 2, region="eu"),
    cluster("b", 6, region="eu"),
    cluster("c", 10, region="us"),
    cluster("d", 4, region="ap"),
]


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (binding(8, spreadConstraints=[by("cluster", 2, 2)]), {"b": 3, "c": 5}),
        (binding(3, DYNAMIC, {"a": 1}, spreadConstraints=[by("cluster", 1, 1)]), {"a": 3}),
        (binding(4, DYNAMIC, {"a": 1}, spreadConstraints=[by("cluster", 1, 1)]), {"c": 4}),
        (binding(50, DUPLICATED, {"a": 1}, spreadConstraints=[by("cluster", 1, 1)]), {"a": 50}),
        (binding(1, DUPLICATED, spreadConstraints=[{"minGroups": 2}]), dict.fromkeys("abcd", 1)),
        (binding(4, static(), spreadConstraints=[by("cluster", 1, 1)]), dict.fromkeys("abcd", 1)),
        (binding(2, DUPLICATED, spreadConstraints=[by("region", 2, 2), by("cluster", 2, 2)]), {"b": 2, "d": 2}),
        (binding(18, spreadConstraints=[by("region", 2, 2), by("cluster", 2, 4)]), {"a": 2, "b": 6, "c": 10}),
    ],
)
def test_spread(workload, expected):
    assert shares(*SIZED, workload) == expected


@pytest.mark.parametrize(
    ("constraints", "words"),
    [
        ([by("cluster", 5, 5)], "minGroups 5, and only 4"),
        ([by("cluster", 1, 1)], "the best 1 cluster(s) hold 10"),
        ([by("region", 4, 4)], "minGroups 4, and only 3"),
        ([by("region", 1, 1), by("cluster", 3, 3)], "no choice of regions"),
    ],
)
def test_spread_that_cannot_be_met(constraints, words):
    division = divide(*SIZED, binding(11, spreadConstraints=constraints))
    assert division.reason == "SchedulerError"
    assert words in division.message


def test_spread_by_provider_is_checked_and_never_ignored():
    assert shares(*FLEET, binding(1, None, spreadConstraints=[by("provider", 2, 2), by("cluster", 1, 3)])) == {
        "a": 1,
        "b": 1,
    }
    for constraints in [by("provider", 2, 2)], [by("provider", 2, 2), by("cluster", 1, 1)]:
        assert "spreadByField: provider" in divide(*FLEET, binding(1, None, spreadConstraints=constraints)).message


def test_many_regions_are_chosen_from_without_trying_every_set():
    fleet = [cluster(f"c{number}", number + 1, region=f"r{number}") for number in range(60)]
    workload = binding(1, DUPLICATED, spreadConstraints=[by("region", 30, 40), by("cluster", 30, 40)])
    assert len(shares(*fleet, workload)) == 30


@pytest.mark.parametrize(
    ("placement", "words"),
    [
        ({"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}}, "placement.workloadAffinity"),
        ({"spreadConstraints": [{"spreadByLabel": "rack"}]}, "placement.spreadConstraints.spreadByLabel"),
        ({"clusterAffinity": {"labelSelector": {"tier": "gold"}}}, "placement.clusterAffinity.labelSelector.tier"),
        ({"clusterAffinity": expression("fieldSelector", "rack", "In", "1")}, "'provider', 'region' or 'zone'"),
        ({"clusterAffinity": {}, "clusterAffinities": [term("x")]}, "cannot be used together"),
        ({"clusterAffinities": [term("x"), term("x")]}, "affinityName of its own"),
        ({"clusterAffinities": [term("x", overflowAffinities=[term("y")])]}, "needs dynamic weights"),
        ({"spreadConstraints": [by("cluster", 3, 2)]}, "maxGroups below"),
        ({"spreadConstraints": [by("cluster", 1, 2), {}]}, "same spreadByField"),
        ({"spreadConstraints": [by("region", 3, 3), by("cluster", 1, 2)]}, "more regions than"),
    ],
)
def test_a_placement_that_cannot_be_followed_is_refused_by_name(placement, words):
    with pytest.raises(InputError, match=words):
        divide(*FLEET, binding(1, DUPLICATED, **placement))


def test_turns_go_by_priority_then_age():
    results = divide_all(
        cluster("a", 2),
        binding(1, name="a-unborn"),
        binding(1, name="b-young", meta={"creationTimestamp": LATER}),
        binding(1, name="c-old", meta={"creationTimestamp": "2026-01-01T00:00:00"}),
        binding(1, name="d-urgent", spec={"schedulePriority": {"priority": 1}}),
        binding(1, name="e-suspended", spec={"schedulePriority": {"priority": 9}, "suspension": {"scheduling": True}}),
    )
    assert [(name, each.scheduled) for name, each in results.items()] == [
        ("d-urgent", True),
        ("c-old", True),
        ("b-young", False),
        ("a-unborn", False),
    ]


@pytest.mark.parametrize(
    ("first", "left"),
    [
        (binding(3, DUPLICATED), 7),
        (binding(30, static()), 0),
        (binding(5, AGGREGATED, {"a": 4}), 9),
        (binding(1, DYNAMIC, {"a": 4}), 10),
        (binding(11), 10),
    ],
)
def test_only_new_replicas_use_up_room(first, left):
    assert divide_all(cluster("a", 10), first, binding(1, name="zz"))["zz"].room == {"a": left}
