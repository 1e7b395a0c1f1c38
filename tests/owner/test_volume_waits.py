import pytest

from berth.api.storage import BIND_COMPLETED, SELECTED_NODE
from tests.owner.rig import Rig, told
from tests.support.builders import HOST, node, pod
from tests.support.storage import DRIVER, claim, mounts, reference, storage_class, volume

CLASSES = [storage_class("local"), storage_class("dynamic", DRIVER)]


def waiting(of, *more):
    """An owner that has just ordered the volumes of pod `p`."""
    rig = Rig(node("n"), *CLASSES, volume("v"), claim("c", of=of), pod("p", volumes=mounts("c")), *more)
    orders = rig.run()
    assert told(orders)[0] == "PrepareVolumes p n"
    return rig, orders


def selected(where="n"):
    return claim("c", of="dynamic", metadata={"annotations": {SELECTED_NODE: where}})


def bound_to(name):
    return claim("c", of="dynamic", metadata={"annotations": {BIND_COMPLETED: "yes"}}, volumeName=name)


@pytest.mark.parametrize(("of", "chosen"), [("local", "v"), ("dynamic", "")])
def test_the_pod_is_bound_after_its_claim(of, chosen):
    rig, (order,) = waiting(of)
    assert [(step.claim, step.volume) for step in order.steps] == [("default/c", chosen)]
    rig.carry_out([order])
    assert told(rig.run()) == ["Bind p n"]


@pytest.mark.parametrize(("where", "outcome"), [("n", "Bind p n"), ("other", "Withdraw p")])
def test_a_volume_that_arrives_after_its_claim_has_its_say(where, outcome):
    rig, _ = waiting("dynamic")
    rig.put(bound_to("new"))
    assert rig.run() == []
    rig.put(volume("new", at={HOST: [where]}, claimRef=reference("c")))
    assert told(rig.run()) == [outcome]


@pytest.mark.parametrize(
    ("of", "changes", "why"),
    [
        ("dynamic", [selected(), claim("c", of="dynamic")], "provisioning failed"),
        ("dynamic", [selected("other")], "provisioning failed"),
        ("dynamic", [claim("c", of="dynamic", metadata={"uid": "made-anew"})], "was deleted"),
        ("local", [volume("v", claimRef=reference("c")), volume("v")], "no longer available"),
        ("local", [volume("v", claimRef=reference("stranger"))], "no longer available"),
    ],
)
def test_a_setback_ends_the_wait(of, changes, why):
    rig, _ = waiting(of)
    rig.put(*changes)
    orders = rig.run() or rig.run(after=16)  # a stranger's claim on the volume is seen at the next resend
    assert told(orders) == ["ReleaseVolumes p n", "Withdraw p"]
    assert why in orders[1].message


def test_only_a_step_that_has_not_shown_is_sent_again():
    rig, _ = waiting("dynamic")
    assert told(rig.run(after=16)) == ["PrepareVolumes p n"]
    rig.put(selected())
    assert rig.run(after=16) == []


def test_a_wait_that_runs_out_frees_the_volume_for_another_pod():
    rig, orders = waiting("local", claim("d"), pod("q", volumes=mounts("d")))
    rig.carry_out(orders[1:])
    rig.now = 299  # the next flush of leftovers is then not due with the limit
    rig.run(after=200)
    orders = rig.run(after=101.5)
    assert told(orders) == ["ReleaseVolumes p n", "Withdraw p"]
    assert "within 600 seconds" in orders[1].message
    rig.carry_out(orders)
    assert "PrepareVolumes q n" in told(rig.run(after=0.9))


@pytest.mark.parametrize("gone", [("Pod", "default/p"), ("PersistentVolumeClaim", "default/c")])
def test_a_reservation_that_may_be_on_its_way_is_given_back(gone):
    rig, _ = waiting("local")
    rig.delete(*gone)
    release = rig.run()[0]
    assert (release.kind, [step.volume for step in release.steps]) == ("ReleaseVolumes", ["v"])


def test_a_shared_claim_is_prepared_once_and_kept_while_one_pod_waits():
    rig, orders = waiting("local", pod("q", volumes=mounts("c")))
    assert len(orders) == 1
    rig.delete("Pod", "default/p")
    assert rig.run() == []
    rig.carry_out(orders)
    assert told(rig.run()) == ["Bind q n"]


def test_parallel_plans_that_pick_one_volume_commit_one_pod():
    nodes = [node(f"n{i}") for i in range(8)]
    replicas = [each for i in range(4) for each in (claim(f"c{i}"), pod(f"p{i}", volumes=mounts(f"c{i}")))]
    rig = Rig(*nodes, *CLASSES, volume("v"), *replicas, workers=2, batch_size=1)
    assert sorted(order.kind for order in rig.run()) == ["PrepareVolumes", "Report", "Report", "Report"]


def test_a_parked_pod_sleeps_through_storage_that_cannot_help_it():
    rig = Rig(node("n"), *CLASSES, claim("c", "5Gi"), pod("p", volumes=mounts("c")))
    rig.carry_out(rig.run())
    rig.put(volume("small", "1Gi"), volume("foreign", of="dynamic"), volume("raw", volumeMode="Block"))
    rig.put(volume("taken", claimRef=reference("other")), claim("other"), node("empty"), storage_class("new"))
    assert rig.owner.idle
    rig.put(volume("right", at={HOST: ["n"]}))
    assert told(rig.run(after=2)) == ["PrepareVolumes p n"]
