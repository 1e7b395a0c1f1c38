import pytest

from berth.api.storage import SELECTED_NODE
from berth.owner.messages import ClaimStep, Patch, PodRef, PrepareVolumes, ReleaseVolumes
from berth_workers.binder.patches import covers
from tests.binder.helpers import carry_out
from tests.kube.helpers import WIDGETS, widget, widget_crd
from tests.support.builders import key, thing

POD = PodRef("default/a", "uid", "1", "berth")
ONCE = {"accessModes": ["ReadWriteOnce"]}


def claim(cluster, name):
    spec = ONCE | {"resources": {"requests": {"storage": "1Gi"}}}
    return cluster.create(thing("v1", "PersistentVolumeClaim", name, "default", spec=spec))


def volume(cluster, name, **more):
    spec = ONCE | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}} | more
    return cluster.create(thing("v1", "PersistentVolume", name, spec=spec))


def step(claim, volume=None):
    held = (key(volume), volume["metadata"]["resourceVersion"]) if volume else ("", "")
    return ClaimStep(key(claim), claim["metadata"]["uid"], claim["metadata"]["resourceVersion"], *held)


def holder(cluster, name):
    return cluster.get("PersistentVolume", name)["spec"].get("claimRef", {}).get("name")


def selected(cluster, name):
    return cluster.get("PersistentVolumeClaim", name)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def test_volumes_are_prepared_and_released_however_often_that_is_ordered(cluster):
    steps = (step(claim(cluster, "static"), volume(cluster, "v")), step(claim(cluster, "dynamic")))
    assert carry_out(cluster, *[[PrepareVolumes(POD, "n1", steps)]] * 2) == []
    assert (holder(cluster, "v"), selected(cluster, "dynamic")) == ("static", "n1")
    assert carry_out(cluster, *[[ReleaseVolumes(POD, "n1", steps)]] * 2) == []
    assert (holder(cluster, "v"), selected(cluster, "dynamic")) == (None, None)


def test_two_claims_never_get_one_volume_and_the_loser_frees_nothing(cluster):
    shared = volume(cluster, "v")
    first, second = ((step(claim(cluster, name), shared),) for name in ("first", "second"))
    late = PrepareVolumes(POD, "n1", second)
    failures = carry_out(cluster, [PrepareVolumes(POD, "n1", first)], [late], [ReleaseVolumes(POD, "n1", second)])
    assert [(each.order, each.status) for each in failures] == [(late, 409)]
    assert holder(cluster, "v") == "first"


def test_a_release_leaves_what_is_bound_and_what_a_user_reserved(cluster):
    reserved = volume(cluster, "reserved", claimRef={"namespace": "default", "name": "mine"})
    steps = (step(claim(cluster, "mine"), reserved), step(claim(cluster, "quick"), volume(cluster, "bound")))
    carry_out(cluster, [PrepareVolumes(POD, "n1", steps)])
    cluster.patch("PersistentVolume", "bound", {"status": {"phase": "Bound"}}, subresource="status")
    carry_out(cluster, [ReleaseVolumes(POD, "n1", steps)])
    assert (holder(cluster, "reserved"), holder(cluster, "bound")) == ("mine", "quick")


@pytest.mark.parametrize("has_status", [True, False])
def test_patches_land_in_order_and_a_stale_one_is_answered(cluster, has_status):
    cluster.install_crd(widget_crd(has_status))
    at = {"metadata": {"resourceVersion": cluster.create(widget("w"))["metadata"]["resourceVersion"]}}
    both = Patch(WIDGETS.resource, "default/w", at | {"spec": {"size": 1}}, at | {"status": {"phase": "A", "seen": 1}})
    later = Patch(WIDGETS.resource, "default/w", status={"status": {"phase": "B"}})
    failures = carry_out(cluster, [both, later], [both])
    stored = cluster.get("Widget", "w")
    assert (stored["spec"], stored["status"]) == ({"size": 1}, {"phase": "B", "seen": 1})
    assert [(each.order, each.status) for each in failures] == [(both, 409)]
    cluster.delete("CustomResourceDefinition", "widgets.example.test")
    cluster.wait_until(lambda: not cluster.get("CustomResourceDefinition", "widgets.example.test"))
    assert [each.status for each in carry_out(cluster, [later])] == [404]


@pytest.mark.parametrize(
    ("earlier", "later", "covered"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 2, "c": 3}}, True),
        ({"a": {"b": 1, "c": 3}}, {"a": {"b": 2}}, False),
        ({"a": None}, {"a": {"b": 2}}, False),
        ({"a": 1}, None, False),
    ],
)
def test_a_patch_replaces_only_one_that_it_overwrites_in_full(earlier, later, covered):
    assert covers(Patch("r", "k", status=later), Patch("r", "k", status=earlier)) == covered
