import pytest

from tests.support.builders import GPU, container, pinned_to, pod, records

MI = 1 << 20


def requests(**spec):
    return records(pod("p", **spec))[0].shape.requests


def sidecar(cpu):
    return container({"cpu": cpu}, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container({"cpu": 1}), container({"cpu": "0.5"})]}, 1500),
        ({"cpu": 1, "initContainers": [container({"cpu": 3})]}, 3000),
        ({"cpu": 4, "initContainers": [sidecar("250m")]}, 4250),
        ({"cpu": 1, "initContainers": [sidecar(1), container({"cpu": 3})]}, 4000),
        ({"cpu": 1, "initContainers": [container({"cpu": 3}), sidecar(1)]}, 3000),
        ({"cpu": 1, "overhead": {"cpu": "250m"}, "resources": {"requests": {"cpu": "2"}}}, 2250),
        ({"containers": [{"name": "c", "resources": {"limits": {"cpu": "2"}}}]}, 2000),
        ({"containers": [{"name": "c", "resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "0"}}}]}, 0),
        ({"resources": {"limits": {"cpu": "2"}}}, 2000),
        ({"cpu": 1, "resources": {"limits": {"cpu": "2"}}}, 1000),
    ],
)
def test_what_must_fit(spec, millicores):
    assert dict(requests(**spec).real).get("cpu", 0) == millicores


def test_amounts_are_exact_and_rounded_once():
    halves = [container({"memory": "500m", GPU: 1}), container({"memory": "4000000000000001500m"})]
    assert dict(requests(containers=halves).real) == {"pods": 1, "memory": 4_000_000_000_000_002, GPU: 1}


def test_scoring_assumes_absent_requests_but_keeps_a_zero():
    assert requests().held == (100, 200 * MI)
    assert requests(cpu=0, memory="0").held == (0, 0)


def test_pod_level_requests_count_on_the_node_but_not_in_the_pods_own_score():
    found = requests(resources={"requests": {"cpu": "2"}})
    assert found.held == (2000, 200 * MI)
    assert dict(found.scored)["cpu"] == 100


@pytest.mark.parametrize(("reason", "millicores"), [("Deferred", 8000), ("Infeasible", 3000)])
def test_a_resize_holds_the_largest_amount_that_it_may_need(reason, millicores):
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [
            {"name": "main", "allocatedResources": {"cpu": "3"}, "resources": {"requests": {"cpu": "2"}}}
        ],
    }
    assert dict(requests(cpu=8, node="n", status=status).real)["cpu"] == millicores


def test_pods_that_differ_only_in_their_own_parts_share_a_shape():
    def replica(i):
        volumes = [{"name": f"v{i}", "persistentVolumeClaim": {"claimName": f"data-{i}"}}]
        return pod(f"p{i}", 1, labels={"index": str(i)}, affinity=pinned_to(f"n{i}"), volumes=volumes, priority=i)

    first, second = records(replica(1), replica(2))
    assert first.shape is second.shape
    assert (second.pinned, second.claims[0].key) == ("n2", "default/data-2")


def test_secrets_have_no_place_in_a_record():
    secretive = container(env=[{"name": "TOKEN", "value": "hunter2"}], command=["login", "hunter2"])
    (record,) = records(pod("p", containers=[secretive], metadata={"annotations": {"note": "hunter2"}}))
    assert "hunter2" not in repr(record)


def test_pods_that_differ_only_in_their_requests_share_their_rules():
    small, large, picky = records(pod("a", 1), pod("b", 2, "1Gi"), pod("c", 1, nodeSelector={"resources": "x"}))
    assert small.shape is not large.shape
    assert small.shape.rules is large.shape.rules is not picky.shape.rules
    assert large.shape.spec.containers[0].requests == {"cpu": "2", "memory": "1Gi"}
