import pytest

from berth.api.manifests import manifests_of
from berth.api.selectors import compile_selector
from berth.errors import InputError
from berth.state.pod_info import PodInfo
from tests.api.workloads import dumped, of_kind, pending, replica, workload
from tests.support.builders import apart, node, owned_by, pinned_to, pod, taint, term, thing

SUCCEEDED = {"phase": "Succeeded"}


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"])
@pytest.mark.parametrize(("replicas", "names"), [(None, ["w-0"]), (0, []), (2, ["w-0", "w-1"])])
def test_replicas_become_pods(kind, replicas, names):
    assert pending(workload(kind, "w", replicas)) == names


def test_pods_stand_where_their_workload_did_and_take_no_name_twice():
    objects = [pod("first"), workload("Deployment", "w", 2), workload("StatefulSet", "w", 1), pod("w-1")]
    assert pending(*objects) == ["first", "w-0-2", "w-1-2", "w-0", "w-1"]


def test_a_deployment_brings_the_replica_set_that_default_spreading_needs():
    replica_set, made, _ = manifests_of([workload("Deployment", "web")]).objects
    assert made.metadata.controller.name == replica_set.metadata.name
    assert compile_selector(replica_set.spec.selector).matches(made.metadata.labels)
    assert not compile_selector(replica_set.spec.selector).matches({"app": "web"})


def test_replicas_share_one_spec():
    assert len({id(each.spec) for each in of_kind("Pod", workload("Deployment", "web", 50)).values()}) == 1


@pytest.mark.parametrize("with_replica_set", [True, False])
def test_a_dump_makes_only_the_pods_that_it_lacks(with_replica_set):
    labels = {"pod-template-hash": "abc"}
    replica_set = dumped(workload("ReplicaSet", "web-abc", 4, metadata=owned_by("Deployment", "web")))
    dump = [
        dumped(workload("Deployment", "web", 4)),
        *[replica_set] * with_replica_set,
        replica("web-abc-1", "ReplicaSet", "web-abc", "web", labels=labels),
        replica("web-abc-2", "ReplicaSet", "web-abc", "web", labels=labels, node=None),
        replica("web-abc-3", "ReplicaSet", "web-abc", "web", labels=labels, status={"phase": "Failed"}),
    ]
    assert pending(*dump) == ["web-0", "web-1", "web-abc-2"]
    assert of_kind("Pod", *dump)["web-0"].metadata.controller.name == "web-abc"
    assert list(of_kind("ReplicaSet", *dump)) == ["web-abc"]


def test_a_replica_set_adopts_the_orphans_that_it_selects():
    orphans = [pod("a", labels={"app": "w"}, node="n1"), pod("b", labels={"app": "other"}, node="n1")]
    assert pending(workload("ReplicaSet", "w", 2), *orphans) == ["w-0"]


def test_a_controller_that_is_being_deleted_or_has_no_template_makes_nothing():
    assert pending(workload("Deployment", "a", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})) == []
    assert pending(thing("apps/v1", "ReplicaSet", "a", spec={"selector": {"matchLabels": {"a": "b"}}})) == []


def test_a_stateful_set_fills_its_gaps_and_each_pod_has_its_own_claims_and_labels():
    keyed = apart(term({"app": "db"}, mismatchLabelKeys=["apps.kubernetes.io/pod-index"]))
    templates = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "new"}}]
    objects = [
        workload(
            "StatefulSet", "db", 3, ordinals={"start": 1}, volumeClaimTemplates=templates, pod_spec={"affinity": keyed}
        ),
        pod("db-2", node="n1", labels={"app": "db"}),
        thing("v1", "PersistentVolumeClaim", "data-db-3", spec={"storageClassName": "old"}),
    ]
    assert pending(*objects) == ["db-1", "db-3"]
    claims = of_kind("PersistentVolumeClaim", *objects)
    assert {name: each.spec.storage_class_name for name, each in claims.items()} == {
        "data-db-1": "new",
        "data-db-3": "old",
    }
    third = PodInfo.of(of_kind("Pod", *objects)["db-3"])
    assert [claim.key for claim in third.claims] == ["default/data-db-3"]
    assert ("apps.kubernetes.io/pod-index", "NotIn", {"3"}) in list(third.shape.rules.pod_terms[0].query.selector)


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({}, 1),
        ({"parallelism": 3}, 3),
        ({"parallelism": 3, "completions": 2}, 2),
        ({"parallelism": 3, "completions": 9, "status": {"succeeded": 8}}, 1),
        ({"parallelism": 3, "status": {"succeeded": 1}}, 0),
        ({"suspend": True}, 0),
        ({"status": {"conditions": [{"type": "Failed", "status": "True"}]}}, 0),
    ],
)
def test_a_job_runs_what_is_left_up_to_its_parallelism(spec, count):
    assert len(pending(workload("Job", "j", **spec))) == count


def test_an_indexed_job_takes_the_next_indexes():
    index = "batch.kubernetes.io/job-completion-index"
    objects = [
        workload("Job", "j", parallelism=3, completions=9, completionMode="Indexed"),
        replica("a", "Job", "j", "j", labels={index: "0"}, status=SUCCEEDED),
        replica("b", "Job", "j", "j", labels={index: "2"}),
    ]
    assert pending(*objects) == ["j-1", "j-3"]
    assert of_kind("Pod", *objects)["j-3"].metadata.labels[index] == "3"


def test_a_cron_job_makes_one_run_unless_it_is_suspended_or_running():
    cron = workload("CronJob", "c", parallelism=2)
    assert pending(cron) == ["c-0", "c-1"]
    assert pending(cron | {"spec": cron["spec"] | {"suspend": True}}) == []
    assert pending(cron, workload("Job", "c-123", metadata=owned_by("CronJob", "c"))) == ["c-123-0"]


def test_a_daemon_set_makes_a_pinned_pod_for_each_node_that_lacks_one():
    linux = {"os": "linux"}
    objects = [
        node("plain", labels=linux),
        node("cordoned", labels=linux, unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")]),
        node("reluctant", labels=linux, taints=[taint("x", effect="PreferNoSchedule")]),
        node("tainted", labels=linux, taints=[taint("x")]),
        node("windows"),
        node("running", labels=linux),
        node("waiting", labels=linux),
        dumped(workload("DaemonSet", "d", pod_spec={"nodeSelector": linux})),
        replica("a", "DaemonSet", "d", "d", node="running"),
        replica("b", "DaemonSet", "d", "d", node=None, affinity=pinned_to("waiting")),
    ]
    assert pending(*objects) == ["d-plain", "d-cordoned", "d-reluctant", "b"]
    assert PodInfo.of(of_kind("Pod", *objects)["d-cordoned"]).pinned == "cordoned"


def test_other_workload_kinds_are_named_unless_a_dump_shows_their_pods():
    template = {"workers": [{"template": {"spec": {"containers": []}}}]}
    objects = [
        thing("ray.io/v1", "RayJob", "train", "ml"),
        thing("batch.volcano.sh/v1alpha1", "Job", "v", spec=template),
        thing("example.test/v1", "Database", "db", spec={"replicas": 3}),
        dumped(thing("example.test/v1", "Database", "live", spec={"replicas": 1})),
        replica("a", "Database", "live", "db"),
        thing("kyverno.io/v1", "ClusterPolicy", "rule", spec=template),
        thing("networking.k8s.io/v1", "Ingress", "web", spec={"rules": []}),
    ]
    assert [each.title for each in manifests_of(objects).unexpanded] == ["RayJob ml/train", "Job v", "Database db"]


def test_too_many_replicas_are_refused_before_any_is_made():
    with pytest.raises(InputError, match=r"StatefulSet default/a.* more than 1,000,000"):
        manifests_of([workload("Deployment", "b", 999_999), workload("StatefulSet", "a", 2)])
