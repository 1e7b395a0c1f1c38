from tests.api.workloads import dumped, of_kind, workload
from tests.support.builders import pod, thing

CLAIM = "PersistentVolumeClaim"


def storage_class(name, default=False, created=None, **more):
    meta = {"annotations": {"storageclass.kubernetes.io/is-default-class": str(default).lower()}}
    return thing("storage.k8s.io/v1", "StorageClass", name, metadata=meta | {"creationTimestamp": created}, **more)


def claim(name, size="1Gi", status=None, **spec):
    return thing("v1", CLAIM, name, spec={"resources": {"requests": {"storage": size}}} | spec, status=status)


def volume(name, size="1Gi", **spec):
    return thing("v1", "PersistentVolume", name, spec={"capacity": {"storage": size}} | spec)


def bindings(*objects):
    return {name: each.spec.volume_name for name, each in of_kind(CLAIM, *objects).items() if each.is_bound}


def test_a_new_claim_that_names_no_class_takes_the_newest_default():
    claims = of_kind(
        CLAIM,
        storage_class("old", True, "2025-01-01T00:00:00Z"),
        storage_class("new", True, "2026-01-01T00:00:00Z"),
        storage_class("other"),
        claim("unnamed"),
        claim("none", storageClassName=""),
        dumped(claim("earlier", status={"phase": "Pending"})),
    )
    assert [each.spec.storage_class_name for each in claims.values()] == ["new", "", None]


def test_a_generic_ephemeral_volume_gets_a_claim_that_its_pod_owns():
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]
    objects = [
        storage_class("usual", True),
        pod("a", volumes=volumes),
        dumped(pod("still-waiting-for-its-controller", volumes=volumes)),
        workload("Job", "j", pod_spec={"volumes": volumes}),
    ]
    found = [
        (each.key, each.metadata.controller.name, each.spec.storage_class_name)
        for each in of_kind(CLAIM, *objects).values()
    ]
    assert found == [("default/a-tmp", "a", "usual"), ("default/j-0-tmp", "j-0", "usual")]


def test_a_claim_and_a_volume_that_name_each_other_are_bound():
    objects = [
        claim("a", volumeName="x"),
        volume("x"),
        claim("b"),
        volume("y", claimRef={"namespace": "default", "name": "b"}),
    ]
    assert bindings(*objects, claim("thief", volumeName="y")) == {"a": "x", "b": "y"}
    assert [each.status.phase for each in of_kind("PersistentVolume", *objects).values()] == ["Bound", "Bound"]


def test_two_claims_never_get_one_volume():
    assert bindings(claim("a", volumeName="x"), claim("b", volumeName="x"), claim("c"), volume("x")) == {"a": "x"}


def test_an_immediate_claim_takes_the_smallest_volume_that_will_do():
    volumes = [
        volume("huge", "9Gi"),
        volume("tiny", "1Mi"),
        volume("block", volumeMode="Block"),
        volume("right", "2Gi"),
    ]
    assert bindings(*volumes, claim("a"), claim("b"), claim("c")) == {"a": "right", "b": "huge"}


def test_a_claim_that_waits_for_a_pod_or_comes_from_a_server_is_left_unbound():
    waiting = storage_class("local", volumeBindingMode="WaitForFirstConsumer")
    objects = [waiting, volume("x", storageClassName="local"), claim("a", storageClassName="local")]
    assert bindings(*objects, volume("y"), dumped(claim("b", status={"phase": "Pending"}))) == {}
    assert of_kind("PersistentVolume", *objects)["x"].status.phase == "Available"
