"""What the recorded verdicts do not reach: owned ephemeral claims, and pods that follow one another."""

import pytest

from berth.errors import InputError
from berth.plugins.config import profiles_from
from tests.support import storage
from tests.support.builders import HOST, ZONE, node, owned_by, pod
from tests.support.scheduling import explained, simulated
from tests.support.storage import DRIVER, bound, claim, csi_node, mounts, storage_class, volume

LOCAL = storage_class("local")
DYNAMIC = storage_class("dynamic", DRIVER)
NODES = [node("a", zone="east"), node("b", zone="west")]


def on(name, *claims, **more):
    return pod(name, volumes=mounts(*claims), **more)


def pinned(name, where, *claims):
    return on(name, *claims, nodeSelector={HOST: where})


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ([], 'waiting for ephemeral volume controller to create the persistentvolumeclaim "p-tmp"'),
        ([claim("p-tmp")], "PVC default/p-tmp was not created for pod default/p (pod is not owner)"),
        ([claim("p-tmp", metadata=owned_by("Pod", "earlier", "v1"))], "(pod is not owner)"),
    ],
)
def test_an_ephemeral_claim_must_be_the_pods_own(claims, message):
    user = pod("p", metadata={"uid": "uid-p"}, volumes=[storage.ephemeral("tmp")])
    assert message in explained(*NODES, LOCAL, volume("v"), *claims, user).message


def test_an_owned_ephemeral_claim_is_met_like_any_other():
    user = pod("p", metadata={"uid": "uid-p"}, volumes=[storage.ephemeral("tmp")])
    own = claim("p-tmp", metadata=owned_by("Pod", "p", "v1"))
    assert simulated(*NODES, LOCAL, volume("v", at={HOST: ["b"]}), own, user).placements == {"default/p": "b"}


def test_the_smaller_claim_chooses_first_even_if_the_larger_then_finds_nothing():
    gold = {"matchLabels": {"tier": "gold"}}
    volumes = [volume("gold", "5Gi", labels={"tier": "gold"}), volume("plain", "6Gi")]
    objects = [*NODES, LOCAL, *volumes, claim("picky", "2Gi", selector=gold)]
    assert explained(*objects, claim("any", "1Gi"), on("p", "picky", "any")).feasible == []
    assert explained(*objects, claim("any", "3Gi"), on("p", "any", "picky")).feasible == ["a", "b"]


def test_a_claim_takes_the_smallest_volume_and_leaves_the_large_one():
    objects = [*NODES, LOCAL, volume("large", "50Gi"), volume("small", "2Gi"), claim("c1"), claim("c2", "40Gi")]
    assert len(simulated(*objects, on("first", "c1", priority=1), on("second", "c2")).placements) == 2


def test_replicas_use_each_local_volume_once():
    volumes = [volume(f"v{i}", at={HOST: [where]}) for i, where in enumerate("aab")]
    replicas = [each for i in range(4) for each in (claim(f"c{i}"), on(f"p{i}", f"c{i}"))]
    result = simulated(*NODES, LOCAL, *volumes, *replicas)
    assert sorted(result.placements.values()) == ["a", "a", "b"]
    assert list(result.pending.values()) == [
        "0/2 nodes are available: 2 node(s) didn't find available persistent volumes to bind."
    ]


@pytest.mark.parametrize("of", ["local", "dynamic"])
def test_pods_that_share_an_unbound_claim_agree(of):
    volumes = [volume(name, at={HOST: [name]}) for name in "ab"]
    result = simulated(*NODES, LOCAL, DYNAMIC, *volumes, claim("c", of=of), *(on(f"p{i}", "c") for i in range(4)))
    assert len(result.placements) == 4
    assert len(set(result.placements.values())) == 1


def test_a_volume_reserved_by_hand_is_bound_offline():
    reserved = volume("v", at={HOST: ["b"]}, claimRef=storage.reference("c"))
    assert simulated(*NODES, LOCAL, reserved, volume("other"), claim("c"), on("p", "c")).placements == {
        "default/p": "b"
    }


def test_a_provisioned_volume_keeps_to_its_drivers_topology():
    drivers = [csi_node(name, {DRIVER: None}, topologyKeys=[ZONE]) for name in "abc"]
    objects = [*NODES, node("c", zone="east"), *drivers, DYNAMIC, claim("data", of="dynamic")]
    first = on("first", "data", nodeSelector={HOST: "a"}, priority=1)
    result = simulated(*objects, first, pinned("far", "b", "data"), pinned("near", "c", "data"))
    assert result.placements == {"default/first": "a", "default/near": "c"}
    assert "didn't match PersistentVolume's node affinity" in result.pending["default/far"]


def test_provisioned_volumes_count_against_the_nodes_limit():
    replicas = [each for i in range(5) for each in (claim(f"c{i}", of="dynamic"), on(f"p{i}", f"c{i}"))]
    result = simulated(*NODES, csi_node("a", {DRIVER: 1}), csi_node("b", {DRIVER: 2}), DYNAMIC, *replicas)
    assert sorted(result.placements.values()) == ["a", "b", "b"]
    assert set(result.pending.values()) == {"0/2 nodes are available: 2 node(s) exceed max volume count."}


def test_provisioning_uses_capacity_up():
    pools = [storage.capacity(name, "dynamic", {HOST: name}, size) for name, size in (("a", "10Gi"), ("b", "35Gi"))]
    replicas = [each for i in range(6) for each in (claim(f"c{i}", "10Gi", "dynamic"), on(f"p{i}", f"c{i}"))]
    result = simulated(*NODES, DYNAMIC, storage.csi_driver(storageCapacity=True), *pools, *replicas)
    assert sorted(result.placements.values()) == ["a", "b", "b", "b"]
    assert set(result.pending.values()) == {"0/2 nodes are available: 2 node(s) did not have enough free storage."}


def test_a_claim_for_one_pod_goes_to_one_of_two_replicas():
    result = simulated(*NODES, *bound("c", ["ReadWriteOncePod"]), on("p", "c"), on("q", "c"))
    assert len(result.placements) == 1
    assert "ReadWriteOncePod" in next(iter(result.pending.values()))


def test_only_the_user_of_a_claim_for_one_pod_is_preempted():
    running = [on("user", "c", node="b"), pod("bystander", node="b"), pod("elsewhere", node="a")]
    result = simulated(*NODES, *bound("c", ["ReadWriteOncePod"]), *running, on("urgent", "c", priority=9))
    assert (result.preempted, result.placements) == (["default/user"], {"default/urgent": "b"})


@pytest.mark.parametrize(("second_home", "victims"), [("b", ["default/one", "default/two"]), ("a", [])])
def test_two_users_of_a_claim_for_one_pod_are_preempted_together_or_not_at_all(second_home, victims):
    objects = [*NODES, *bound("c", ["ReadWriteOncePod"]), on("one", "c", node="b"), on("two", "c", node=second_home)]
    assert simulated(*objects, on("urgent", "c", priority=9)).preempted == victims
    assert " is unavailable due to PersistentVolumeClaim" in explained(*objects, on("late", "c")).nearest_miss


def test_a_nominees_disk_counts_against_the_limit():
    nominee = on("nominee", "c1", priority=9, status={"nominatedNodeName": "a"})
    objects = [*NODES, csi_node("a", {DRIVER: 1}), *bound("c1"), *bound("c2"), nominee]
    assert explained(*objects, on("p", "c2")).feasible == ["b"]


def test_a_driver_may_insist_on_being_installed():
    objects = [*NODES, node("c"), csi_node("a", {DRIVER: None}), csi_node("b", {}), *bound("data")]
    insisting = storage.csi_driver(preventPodSchedulingIfMissing=True)
    assert explained(*objects, storage.csi_driver(), on("p", "data")).feasible == ["a", "b", "c"]
    assert explained(*objects, insisting, on("p", "data")).feasible == ["a"]
    refused = explained(*objects, insisting, pinned("p", "c", "data"))
    assert f"1 {DRIVER} CSI driver is not installed on the node" in refused.message


@pytest.mark.parametrize(
    ("args", "named"),
    [({"shape": [{"utilization": 0, "score": 0}]}, "shape"), ({"bindTimeoutSeconds": -1}, "bindTimeoutSeconds")],
)
def test_arguments_that_cannot_be_honoured_are_refused_by_name(args, named):
    with pytest.raises(InputError, match=named):
        profiles_from(storage.configuration(**args))
