"""The numbers that Karmada gives, today and in 2022, and inputs that it has got wrong."""

import json
from collections import Counter
from pathlib import Path

import pytest

from tests.multicluster.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    binding,
    cluster,
    divide,
    divide_all,
    shares,
    static,
)

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
both_roundings = pytest.mark.parametrize("rounding", ["webster", "floor"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['rounding']}-{case['name']}")
def test_gives_karmadas_numbers(case):
    rules = case.get("rules") or [(each["name"], each["weight"]) for each in case["clusters"] if "weight" in each]
    scheduling = {"static": static(*rules), "dynamic": DYNAMIC, "aggregated": AGGREGATED, "duplicated": DUPLICATED}
    division = divide(
        *(cluster(each["name"], each.get("available", 0)) for each in case["clusters"]),
        binding(case["replicas"], scheduling[case["strategy"]], case["previous"], uid=case.get("uid", "")),
        rounding=case["rounding"],
    )
    assert division.scheduled == (case["want"] != "error")
    if division.scheduled:
        accepted = case["want"] if isinstance(case["want"], list) else [case["want"]]
        assert division.shares in [{name: count for name, count in want.items() if count} for want in accepted]


def test_one_more_replica_shrinks_no_cluster():  # karmada#6735
    fleet, weights = [cluster(name) for name in "abc"], static(("a", 170), ("b", 110), ("c", 60))
    five = shares(*fleet, binding(5, weights))
    assert five == {"a": 2, "b": 2, "c": 1}
    assert shares(*fleet, binding(6, weights, five)) == {"a": 3, "b": 2, "c": 1}


def graded(name, nodes):
    """`nodes` counts them by free CPU."""
    return cluster(
        name,
        sum(cpu * count for cpu, count in nodes.items()),
        resourceModels=[{"grade": cpu, "ranges": [{"name": "cpu", "min": cpu}]} for cpu in nodes],
        summary={"allocatableModelings": [{"grade": cpu, "count": count} for cpu, count in nodes.items()]},
    )


@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED])
def test_a_large_replica_goes_where_a_node_holds_it(scheduling):  # karmada#521
    assert shares(graded("a", {8: 10}), graded("b", {16: 2}), binding(1, scheduling, cpu="12")) == {"b": 1}


def test_grades_stand_in_for_the_summary_where_they_model_a_resource():
    busy = graded("a", {8: 2})
    busy["status"]["resourceSummary"] |= {"allocatable": {"pods": "9", "gpu": "3"}, "allocating": {"cpu": "16"}}

    def room(**requests):
        return divide(busy, binding(1, spec={"replicaRequirements": {"resourceRequest": requests}})).room["a"]

    assert (room(cpu=3), room(cpu=1), room(cpu=3, gpu=1), room(cpu=3, fpga=1)) == (4, 9, 3, 0)


def test_graded_nodes_are_used_up_smallest_first():
    small = [binding(1, name=f"a{number}", cpu="3") for number in range(4)]
    large = [binding(1, name=f"b{number}", cpu="12") for number in range(3)]
    results = divide_all(graded("a", {8: 2, 16: 2}), cluster("ungraded", 2), *small, *large)
    assert [name for name, division in results.items() if not division.scheduled] == ["b2"]


@both_roundings
@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED])
def test_workloads_that_arrive_together_share_the_room(scheduling, rounding):  # karmada#1385
    bindings = [binding(1, scheduling, name=f"w{number}") for number in range(20)]
    results = divide_all(cluster("a", 2), cluster("b", 2), *bindings, rounding=rounding).values()
    assert sum((Counter(each.shares) for each in results), Counter()) == {"a": 2, "b": 2}
    assert Counter(each.reason for each in results) == {"Success": 4, "Unschedulable": 16}


@both_roundings
@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED, static()])
@pytest.mark.parametrize("replicas", [2, 4, 5, 6])
@pytest.mark.parametrize("third", [[], [cluster("c", labels={"retired": "yes"})]], ids=["gone", "unselected"])
def test_a_former_candidate_gets_nothing(third, replicas, scheduling, rounding):  # karmada#7109
    affinity = {"labelSelector": {"matchExpressions": [{"key": "retired", "operator": "DoesNotExist"}]}}
    workload = binding(replicas, scheduling, dict.fromkeys("abc", 2), clusterAffinity=affinity)
    result = shares(cluster("a"), cluster("b"), *third, workload, rounding=rounding)
    assert "c" not in result
    assert sum(result.values()) == replicas


@both_roundings
def test_large_numbers_do_not_overflow(rounding):
    assert shares(cluster("a", 550_000), cluster("b", 110_000), binding(5000), rounding=rounding) == {
        "a": 4167,
        "b": 833,
    }
    heavy = binding(2**31 - 2, static(("a", 2**63 - 1), ("b", 2**63 - 1)), cpu="9E")
    assert shares(cluster("a", "99E"), cluster("b"), heavy, rounding=rounding) == dict.fromkeys("ab", 2**30 - 1)


@both_roundings
@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED, static(("a", 0))])
def test_scaling_to_zero_divides_by_nothing(scheduling, rounding):
    assert shares(cluster("a", 0), cluster("b", 0), binding(0, scheduling, {"a": 0, "b": 3}), rounding=rounding) == {}


def test_floor_gives_no_leftover_to_a_full_or_empty_cluster():
    fleet = cluster("a", 0), cluster("b", 2), cluster("c", 2)
    assert shares(*fleet, binding(4, AGGREGATED, {"a": 1}), rounding="floor") == {"a": 1, "b": 2, "c": 1}
    assert shares(*fleet, binding(5, DYNAMIC, {"a": 0, "b": 3, "c": 3}), rounding="floor") == {"b": 3, "c": 2}


def test_floor_takes_the_first_matching_weight_and_webster_the_largest():
    objects = cluster("a"), cluster("b"), binding(8, static(("a", 1), ("b", 1), ("a", 3)))
    assert shares(*objects, rounding="floor") == {"a": 4, "b": 4}
    assert shares(*objects) == {"a": 6, "b": 2}
