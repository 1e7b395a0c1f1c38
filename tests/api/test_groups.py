"""Each API's groups, read from files into the one model."""

import pytest

from berth.api.groups import Disruption
from berth.api.manifests import manifests_of
from berth.errors import InputError
from berth.plugins.config import default_profiles
from berth.state.records import to_record
from berth.whatif.simulate import simulate
from tests.support.builders import node, pod, priority_class
from tests.support.gangs import APIS, RACK, composite, group, member
from tests.support.operators import pytorch_job, ray_cluster, spark_application


def read(*objects):
    return [to_record(each) for each in manifests_of(objects).objects]


def one(*objects):
    return read(*objects)[0]


def test_groups_of_one_name_in_every_api_stay_apart_and_each_pod_finds_its_own():
    found = read(*(each for api in APIS for each in (group("g", 2, api), member(api, "g", api=api))))
    keys = [each.key for each in found if each.kind == "Group"]
    assert len(set(keys)) == len(APIS)
    assert [each.group for each in found if each.kind == "Pod"] == keys


@pytest.mark.parametrize("version", ["v1beta1", "v1alpha3"])
def test_the_native_fields(version):
    given = group("g", 3, "native", parent="top", key=RACK, whole=True, priority=5, preemptionPolicy="Never")
    found = one(given | {"apiVersion": f"scheduling.k8s.io/{version}"})
    assert (found.minimum, found.topology_key, found.disruption) == (3, RACK, Disruption.ALL)
    assert (found.priority, found.may_preempt) == (5, False)
    assert found.parent == one(composite("top", 1, "native")).key


def test_the_disruption_mode_of_v1alpha2_is_a_word():
    given = group("g", 2, "native", disruptionMode="PodGroup") | {"apiVersion": "scheduling.k8s.io/v1alpha2"}
    assert one(given).disruption is Disruption.ALL


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        (group("g", 1, "volcano", networkTopology={"highestTierAllowed": 1}), "spec.networkTopology"),
        (group("g", 1, "volcano", networkTopology={"mode": "soft"}), ""),
        (group("g", 1, "volcano", subGroupPolicy=[{"name": "a", "subGroupSize": 2}]), "spec.subGroupPolicy"),
        (group("g", 1, "volcano", queue="research"), ""),
        (group("g", 1, "native", schedulingConstraints={"distance": 1}), "spec.schedulingConstraints.distance"),
    ],
)
def test_a_placement_rule_that_berth_lacks_is_named(given, rule):
    assert one(given).unsupported == rule


@pytest.mark.parametrize(("least", "minimum", "roles"), [(0, 3, 2), (2, 2, 0), (3, 3, 2), (5, 5, 2)])
def test_role_minimums_hold_unless_min_member_is_below_their_sum(least, minimum, roles):
    found = one(group("g", least, "volcano", minTaskMember={"ps": 1, "worker": 2, "idle": 0}))
    assert (found.minimum, len(found.role_minimums), bool(found.not_enforced)) == (minimum, roles, not roles)


def test_min_resources_may_be_written_as_a_quota():
    quota = {"requests.cpu": "1500m", "limits.cpu": 9, "count/pods": 3, "pods": 3, "memory": "1Ki"}
    assert one(group("g", 1, "volcano", minResources=quota)).min_resources == {"cpu": 1500, "pods": 3, "memory": 1024}


@pytest.mark.parametrize("field", ["annotations", "labels"])
def test_a_pod_may_name_its_volcano_group_by_the_newer_key(field):
    found = one(pod("p", metadata={field: {"scheduling.volcano.sh/group-name": "g"}}))
    assert found.group == one(group("g", 1, "volcano")).key


@pytest.mark.parametrize("api", APIS)
def test_a_minimum_below_zero_is_an_error_that_names_the_field(api):
    with pytest.raises(InputError, match=r"min(Count|Member)"):
        read(group("g", -1, api))


@pytest.mark.parametrize("api", ["coscheduling", "volcano"])
@pytest.mark.parametrize(("workload", "pods"), [(pytorch_job, 3), (ray_cluster, 2), (spark_application, 1)])
def test_what_operators_emit_starts_on_three_cpus_and_not_on_two(api, workload, pods):
    def placed(cpu):
        return len(simulate(read(node("n", cpu), *workload(api, "any")), default_profiles()).placements)

    assert (placed(2), placed(3)) == (0, pods)


@pytest.mark.parametrize("build", [group, composite])
@pytest.mark.parametrize(
    ("api", "name", "priority"), [("native", "high", 100), ("native", "unknown", None), ("berth", "high", None)]
)
def test_a_priority_class_is_resolved_as_the_api_server_would_or_else_reported(build, api, name, priority):
    found = one(build("g", 1, api, priorityClassName=name), priority_class("high", 100))
    assert found.priority == priority
    assert found.not_enforced == (() if priority else (f"the group's priority class {name}",))
