"""The hard rules that Kubernetes has added since 1.34."""

import pytest

from tests.owner.rig import Rig, told
from tests.support.builders import GPU, container, node, pod, taint, thing, toleration
from tests.support.scheduling import explained

RESTARTS_ALL = [container(restartPolicyRules=[{"action": "RestartAllContainers"}])]
GPUS = thing("resource.k8s.io/v1", "DeviceClass", "gpus", spec={"extendedResourceName": GPU})


def declaring(name, *features):
    made = node(name)
    made["status"]["declaredFeatures"] = list(features)
    return made


@pytest.mark.parametrize(
    ("spec", "feature"),
    [
        ({"containers": RESTARTS_ALL}, "RestartAllContainersOnContainerExits"),
        ({"initContainers": RESTARTS_ALL}, "RestartAllContainersOnContainerExits"),
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport"),
        ({"containers": [container(volumeMounts=[{"bindMountOptions": ["noexec"]}])]}, "VolumeBindMountOptions"),
    ],
)
def test_a_pod_goes_only_where_its_feature_is_declared(spec, feature):
    others = [node("silent"), declaring("other", "Unrelated")]
    assert explained(*others, declaring("able", "Unrelated", feature), pod("p", **spec)).feasible == ["able"]
    assert "2 node(s) didn't match Pod's required features" in explained(*others, pod("p", **spec)).message


@pytest.mark.parametrize(
    "spec",
    [
        {"hostNetwork": True},
        {"hostUsers": False},
        {"containers": [container(restartPolicyRules=[{"action": "Restart"}], volumeMounts=[{"name": "v"}])]},
    ],
)
def test_the_older_forms_need_no_feature(spec):
    assert explained(node("silent"), pod("p", **spec)).feasible == ["silent"]


def test_declaring_the_feature_wakes_the_pod():
    rig = Rig(node("n"), pod("p", containers=RESTARTS_ALL))
    rig.carry_out(rig.run())
    rig.put(declaring("n", "RestartAllContainersOnContainerExits"))
    assert told(rig.run(after=2)) == ["Bind p n"]


@pytest.mark.parametrize(
    ("operator", "bound", "level", "fits"),
    [
        ("Gt", "900", "950", True),
        ("Gt", "950", "950", False),
        ("Lt", "1000", "950", True),
        ("Lt", "950", "950", False),
        ("Gt", "-1", "0", True),
        ("Gt", "900", "0950", False),
        ("Gt", "+900", "950", False),
        ("Gt", "-0", "950", False),
        ("Gt", "900", "None", False),
        ("Gt", "900", "", False),
        ("Gt", "900", str(2**63), False),
    ],
)
def test_numeric_tolerations_read_only_plain_integers(operator, bound, level, fits):
    tolerant = pod("p", tolerations=[toleration("level", operator=operator, value=bound)])
    assert bool(explained(node("n", taints=[taint("level", level)]), tolerant).feasible) is fits


@pytest.mark.parametrize("resource", [GPU, "deviceclass.resource.kubernetes.io/gpus"])
def test_a_resource_that_only_a_device_class_provides_holds_the_pod_until_a_node_has_it(resource):
    rig = Rig(node("n"), GPUS, pod("p", requests={resource: 1}))
    (report,) = rig.run()
    assert (report.reason, "only DeviceClass gpus" in report.message) == ("UnsupportedRule", True)
    rig.carry_out([report])
    rig.put(node("plugged", resources={resource: "1"}))
    assert told(rig.run(after=2)) == ["Bind p plugged"]


def test_nothing_wakes_a_pod_with_a_resource_claim():
    rig = Rig(node("n"), pod("p", resourceClaims=[{"name": "gpu"}]))
    assert [order.reason for order in rig.run()] == ["UnsupportedRule"]
    rig.put(GPUS, node("other"))
    assert rig.owner.idle
