import random
from collections import Counter

from berth.whatif import blockers
from berth.whatif.scale_down import scale_down
from tests.support.builders import GPU, HOST, ZONE, apart, key, near, node, owned_by, pod, spread, term
from tests.support.gangs import group
from tests.support.random_clusters import random_node, random_pod
from tests.support.rules import clashes
from tests.whatif.helpers import budget, replica, settled

WEB = {"app": "web"}
IN_TRAIN = {"scheduling.berth.dev/pod-group": "train"}


def light(count, **details):
    """Nodes of four CPUs, with one used on each."""
    return [each for n in range(count) for each in (node(f"n{n}"), replica(f"web-{n}", f"n{n}", **details))]


def test_the_nodes_can_go_together_and_not_only_one_at_a_time():
    result = scale_down(settled(*light(8)))
    assert len(result.remove) == 6
    assert sorted(Counter(result.moves.values()).values()) == [3, 3]
    assert not set(result.moves.values()) & set(result.remove)
    assert set(result.kept.values()) == {"it takes pods from nodes that go"}


def test_remembered_destinations_pack_a_large_cluster_as_tightly():
    result = scale_down(settled(*light(800)))
    assert (len(result.remove), set(Counter(result.moves.values()).values())) == (600, {3})


def test_only_nodes_below_the_threshold_are_tried():
    objects = [node("half"), replica("half-0", "half", 2), node("big", 16), replica("big-0", "big", 9)]
    assert scale_down(settled(*objects)).utilization == {}
    assert scale_down(settled(*objects), below=0.51).moves == {"default/half-0": "big"}


def test_a_gpu_node_is_judged_by_its_gpus():
    objects = [node("g", 64, resources={GPU: "2"}), replica("train-0", "g", requests={GPU: 2})]
    assert scale_down(settled(*objects), below=9).utilization == {"g": 1.0}


def test_what_keeps_a_node():
    marked = node("marked")
    marked["metadata"]["annotations"] = {blockers.SCALE_DOWN_DISABLED: "true"}
    objects = [marked, node("master", labels={"node-role.kubernetes.io/control-plane": ""})]
    objects += [node("bare"), pod("bare", 1, node="bare"), node("idle"), replica("agent-0", "idle", owner="DaemonSet")]
    objects += [node("ssd", labels={"disk": "ssd"}), replica("db-0", "ssd", nodeSelector={"disk": "ssd"})]
    result = scale_down(settled(*objects))
    assert (result.remove, result.moves) == (["idle"], {})
    assert result.kept["bare"] == "pod default/bare: it has no controller to replace it"
    assert result.kept["master"] == "it is part of the control plane"
    assert blockers.SCALE_DOWN_DISABLED in result.kept["marked"]
    assert result.kept["ssd"].startswith("pod default/db-0 fits nowhere else: 0/5 nodes")


def test_a_budget_limits_the_whole_set_and_a_failed_try_spends_none():
    stuck = [node("a-stuck", labels={"x": "y"}), replica("stuck-0", "a-stuck", labels=WEB, nodeSelector={"x": "y"})]
    objects = [*light(8, labels=WEB), *stuck, budget("web", WEB, 2)]
    assert len(scale_down(settled(*objects)).remove) == 2
    assert len(scale_down(settled(*objects), gradual=True).remove) == 6


def test_pending_pods_keep_their_room():
    assert len(scale_down(settled(node("a"), node("b"))).remove) == 2
    result = scale_down(settled(node("a"), node("b"), pod("one", 1), pod("two", 1)))
    assert (len(result.remove), result.moves) == (1, {})


def test_emptied_nodes_count_for_spread_as_drained_ones_do():
    def removed(**policy):
        rule = [spread(WEB, HOST, **policy)]
        return len(scale_down(settled(*light(4, labels=WEB, topologySpreadConstraints=rule))).remove)

    assert removed() == 0
    assert removed(nodeTaintsPolicy="Honor") >= 2
    assert not scale_down(settled(*light(4, labels=WEB, affinity=apart(term(WEB))))).remove


def test_a_pod_is_not_moved_to_be_near_one_that_then_leaves():
    objects = [node("a", zone="x"), replica("follower-0", "a", "500m", affinity=near(term(WEB, ZONE)))]
    objects += [node("b", zone="x"), replica("web-0", "b", labels=WEB), node("full", zone="x"), node("far", zone="y")]
    result = scale_down(settled(*objects, replica("x-0", "full", "3500m"), replica("y-0", "far", 2)))
    assert (result.remove, result.moves) == (["a"], {"default/follower-0": "full"})
    assert "near a pod on it" in result.kept["b"]


def test_a_gang_is_not_split_across_its_domains():
    members = [replica(f"train-{n}", name, labels=IN_TRAIN) for n, name in enumerate("ab")]
    racks = [node("a", labels={"rack": "1"}), node("b", labels={"rack": "1"}), node("c", labels={"rack": "2"})]
    result = scale_down(settled(*racks, replica("busy-0", "c", 2), group("train", 2, key="rack"), *members))
    assert (result.remove, result.moves) == (["a"], {"default/train-0": "b"})


def _on(each, name):
    return each | {"spec": each["spec"] | {"nodeName": name}}


def test_random_clusters_hold_all_their_pods_afterwards():
    removed = 0
    for seed in range(60):
        dice = random.Random(seed)
        nodes = [random_node(f"n{n}", dice) for n in range(8)]
        pods = [random_pod(f"p{n}", dice, metadata=owned_by("ReplicaSet", "rs")) for n in range(14)]
        placements = settled(*nodes, *pods).simulation.placements
        running = [_on(each, placements[key(each)]) for each in pods if key(each) in placements]
        box = settled(*nodes, *running)
        result = scale_down(box, below=0.8)
        assert {name: each.node for name, each in box.cluster.pods.items()} == placements | result.moves, seed
        assert {name for name, at in placements.items() if at in result.remove} == set(result.moves), seed
        assert not set(result.moves.values()) & set(result.remove), seed
        left = {key(each): each for each in nodes if key(each) not in result.remove}
        after = {key(each): _on(each, result.moves.get(key(each), placements[key(each)])) for each in running}
        for name, target in result.moves.items():
            others = [each for other, each in after.items() if other != name]
            assert not clashes(after[name], left[target], left, others), seed
        assert set(result.remove) | set(result.kept) == set(result.utilization), seed
        removed += len(result.remove)
    assert removed > 60
