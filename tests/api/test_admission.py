import pytest

from berth.api.manifests import manifests_of
from berth.errors import InputError
from berth.state.pod_info import PodInfo
from tests.api.workloads import dumped, of_kind, workload
from tests.support.builders import (
    IMAGE,
    apart,
    container,
    namespace,
    near,
    pod,
    priority_class,
    spread,
    term,
    thing,
    toleration,
)

SANDBOX = thing(
    "node.k8s.io/v1",
    "RuntimeClass",
    "sandbox",
    handler="sandbox",
    overhead={"podFixed": {"cpu": "250m"}},
    scheduling={"nodeSelector": {"sandbox": "yes"}, "tolerations": [toleration("sandbox")]},
)


def limit_range(space, **item):
    return thing("v1", "LimitRange", "limits", space, spec={"limits": [{"type": "Container"} | item]})


def asking(name="a", **resources):
    return {"name": name, "image": IMAGE, "resources": resources}


def as_scheduled(each):
    """All that any rule reads of a pod, in a form that does not depend on how it was spelt."""
    info = PodInfo.of(each)
    shape = info.shape
    requests = (dict(shape.requests.real), shape.requests.held, dict(shape.requests.scored))
    rules = (
        shape.rules.host_ports,
        shape.rules.required_nodes,
        shape.rules.pod_terms,
        shape.rules.spec.topology_spread_constraints,
    )
    return (info.key, info.priority, info.may_preempt, requests, shape.rules.tolerations.key, rules)


def test_defaults_equal_the_api_servers(cluster):
    policies = [
        namespace("defaults"),
        namespace("bounds"),
        SANDBOX,
        priority_class("usual", 10, globalDefault=True),
        priority_class("polite", 1000, preemptionPolicy="Never"),
        limit_range("defaults", default={"cpu": "2", "memory": "1Gi"}, defaultRequest={"cpu": "300m"}),
        limit_range("bounds", max={"cpu": "3"}, min={"cpu": "1m", "memory": "10Mi"}),
    ]
    keyed = term({"app": "web"}, matchLabelKeys=["hash", "absent"], mismatchLabelKeys=["tenant"])
    labels = {"app": "web", "hash": "abc", "tenant": "t"}
    specs = {
        "bare": {},
        "limits": {"containers": [asking(limits={"cpu": 1, "example.test/gpu": 1}, requests={"memory": "50Mi"})]},
        "init": {"initContainers": [asking(limits={"cpu": 2}), asking("b") | {"restartPolicy": "Always"}]},
        "host": {"hostNetwork": True, "containers": [container(ports=[{"containerPort": 53, "protocol": "UDP"}])]},
        "polite": {"priorityClassName": "polite"},
        "critical": {"priorityClassName": "system-node-critical"},
        "sandboxed": {"runtimeClassName": "sandbox", "nodeSelector": {"disk": "ssd"}},
        "tolerant": {"tolerations": [toleration("node.kubernetes.io/not-ready")]},
        "keys": {"labels": labels, "affinity": apart(keyed) | near(keyed, weight=5)},
        "spread": {"labels": labels, "topologySpreadConstraints": [spread({"app": "web"}, matchLabelKeys=["hash"])]},
        "pod-level": {"resources": {"limits": {"cpu": "3", "memory": "2Gi"}}},
        "pod-level-over-containers": {"cpu": "1", "resources": {"limits": {"cpu": "3"}}},
    }
    pods = [
        pod(name, namespace=space, **spec) for space in (None, "defaults", "bounds") for name, spec in specs.items()
    ]
    for each in policies:
        cluster.create(each)

    def admitted():
        """The server's admission plugins learn of the policies a moment after it stores them."""
        stored = [cluster.create(each, dryRun="All") for each in pods]
        return stored if all(each["spec"]["priority"] for each in stored) else None

    stored = cluster.wait_until(admitted, "the default priority")

    def read(objects):
        return [as_scheduled(obj) for obj in manifests_of([*policies, *objects]).objects if obj.kind == "Pod"]

    for ours, theirs in zip(read(pods), read(stored), strict=True):
        assert ours == theirs
    # Dumps are often stripped of their UIDs, and then defaulted again.
    assert read(each | {"metadata": each["metadata"] | {"uid": None}} for each in stored) == read(stored)


def test_a_pod_from_a_server_is_not_defaulted_again():
    later = [priority_class("usual", 10, globalDefault=True), limit_range("default", default={"cpu": "2"})]
    old = dumped(pod("old", priority=0))
    assert of_kind("Pod", *later, old) == of_kind("Pod", old)


def test_a_priority_that_is_written_stands():
    classes = [priority_class("usual", 10, globalDefault=True)]
    pods = of_kind("Pod", *classes, pod("a", priority=5), pod("b", priority=7, priorityClassName="gone"))
    assert [each.spec.priority for each in pods.values()] == [5, 7]


def test_a_class_that_a_dump_leaves_out_is_learnt_from_its_pods():
    classes = {"priorityClassName": "high", "runtimeClassName": "kata"}
    old = dumped(pod("old", node="n1", priority=900, overhead={"cpu": "1"}, **classes))
    new = of_kind("Pod", pod("new", **classes), old)["new"].spec
    assert (new.priority, new.overhead) == (900, {"cpu": "1"})


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (pod("a", priorityClassName="high"), r"\(Pod default/a\): spec.priorityClassName: .* no PriorityClass 'high'"),
        (workload("Job", "a", pod_spec={"runtimeClassName": "kata"}), "spec.template.spec.runtimeClassName: .* 'kata'"),
        (pod("a", runtimeClassName="sandbox", nodeSelector={"sandbox": "no"}), "conflicts with RuntimeClass"),
    ],
)
def test_what_the_server_would_refuse_is_an_error(obj, message):
    with pytest.raises(InputError, match=message):
        manifests_of([SANDBOX, obj])


def test_a_dumped_workload_without_its_class_is_named_and_stops_nothing():
    read = manifests_of([dumped(workload("CronJob", "nightly", pod_spec={"priorityClassName": "low"}))])
    assert [(each.title, "'low'" in each.reason) for each in read.unexpanded] == [("CronJob default/nightly", True)]


def test_every_namespace_has_its_name_as_a_label():
    spaces = of_kind("Namespace", namespace("a", {"env": "prod"}), pod("p", namespace="b"))
    name = "kubernetes.io/metadata.name"
    assert [each.metadata.labels for each in spaces.values()] == [{"env": "prod", name: "a"}, {name: "b"}]


def test_another_file_takes_the_clusters_defaults(tmp_path):
    (tmp_path / "pod.yaml").write_text("kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a}]}")
    cluster = manifests_of([limit_range("default", default={"cpu": "2"}), pod("other")])
    [admitted, _] = cluster.admit([tmp_path / "pod.yaml"]).objects
    assert admitted.spec.containers[0].requests == {"cpu": "2"}


def test_a_pod_in_memory_takes_a_class_that_only_the_clusters_pods_show():
    cluster = manifests_of([dumped(pod("old", priority=900, priorityClassName="high")), pod("other")])
    assert cluster.admit_objects([pod("new", priorityClassName="high")]).objects[0].spec.priority == 900


def test_new_pods_are_younger_than_a_dumps():
    pods = of_kind("Pod", pod("new"), dumped(pod("old", metadata={"creationTimestamp": "2026-01-01T00:00:00Z"})))
    assert pods["new"].metadata.creation_timestamp > pods["old"].metadata.creation_timestamp
