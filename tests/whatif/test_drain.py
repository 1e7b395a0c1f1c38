import pytest

from berth.errors import InputError
from berth.whatif import blockers
from berth.whatif.blocker_kinds import Blocker
from berth.whatif.drain import drain
from berth.whatif.node_choice import chosen_nodes
from tests.support.builders import HOST, ZONE, apart, near, node, owned_by, pinned_to, pod, spread, term
from tests.support.gangs import group
from tests.whatif.helpers import bound_in_zone, budget, replica, sandbox, storage_class, using

WEB = {"app": "web"}
IN_TRAIN = {"scheduling.berth.dev/pod-group": "train"}
SCRATCH = [{"name": "scratch", "emptyDir": {}}]
SAFE = {blockers.SAFE_TO_EVICT: "true"}


def drained(*objects, nodes=("a",), **options):
    return drain(sandbox(*objects), nodes, **options)


def test_moved_pods_use_up_room_as_they_land():
    result = drained(node("a", 8), node("b", 5), *(replica(f"web-{n}", "a", 2) for n in range(3)))
    assert result.moves == {"default/web-0": "b", "default/web-1": "b"}
    why = "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were being drained."
    assert result.blocked == {"default/web-2": why}


def test_no_pod_lands_on_a_drained_node_even_if_it_tolerates_everything():
    tolerant = replica("web-0", "a", tolerations=[{"operator": "Exists"}])
    result = drained(node("a", 64), node("b", 64), node("c", 1), tolerant, nodes=("a", "b"))
    assert result.moves == {"default/web-0": "c"}


def test_the_urgent_and_then_the_large_go_first():
    pods = [replica("small-0", "a", 1), replica("large-0", "a", 3), replica("urgent-0", "a", 1, priority=9)]
    assert list(drained(node("a", 8), node("b"), *pods).blocked) == ["default/small-0"]


@pytest.mark.parametrize(
    ("details", "why"),
    [
        ({"owner": "DaemonSet", "volumes": SCRATCH, "namespace": "kube-system"}, "DaemonSet pod"),
        ({"annotations": {blockers.DAEMON_SET_POD: "true"}}, "DaemonSet pod"),
        ({"annotations": {blockers.MIRROR: "1f"}, "metadata": {"ownerReferences": []}}, "mirror pod"),
        ({"owner": "Node"}, "mirror pod"),
        ({"metadata": {"ownerReferences": [], "deletionTimestamp": "2020-01-01T00:00:00Z"}}, "terminating"),
    ],
)
def test_some_pods_need_no_place(details, why):
    result = drained(node("a"), replica("p-0", "a", **details))
    assert (result.moves, result.blocked, list(result.ignored.values())) == ({}, {}, [why])


def test_a_finished_pod_is_no_obstacle():
    assert not drained(node("a"), pod("done", 1, node="a", status={"phase": "Succeeded"})).blocked


@pytest.mark.parametrize(
    ("details", "kind", "words"),
    [
        ({"metadata": {"ownerReferences": []}}, Blocker.NO_CONTROLLER, "no controller"),
        ({"namespace": "kube-system"}, Blocker.KUBE_SYSTEM, "no disruption budget"),
        ({"annotations": {blockers.SAFE_TO_EVICT: "false"}}, Blocker.ANNOTATION, "safe-to-evict: false"),
        ({"annotations": SAFE | {blockers.DO_NOT_DISRUPT: "true"}}, Blocker.ANNOTATION, "do-not-disrupt"),
        ({"volumes": SCRATCH}, Blocker.LOCAL_STORAGE, "local storage: scratch"),
        ({"volumes": [{"name": "logs", "hostPath": {"path": "/var/log"}}]}, Blocker.LOCAL_STORAGE, "storage: logs"),
        ({"labels": WEB}, Blocker.BUDGET, "default/web allows no disruption"),
    ],
)
def test_a_blocker_holds_a_pod_unless_it_is_ignored(details, kind, words):
    objects = [node("a"), node("b"), budget("web", WEB, 0), replica("p-0", "a", **details)]
    (why,) = drained(*objects).blocked.values()
    assert words in why
    assert list(drained(*objects, ignored=[kind]).moves.values()) == ["b"]
    assert drained(*objects, ignored=set(Blocker) - {kind}).blocked


@pytest.mark.parametrize(
    "details",
    [
        {"annotations": SAFE, "metadata": {"ownerReferences": []}, "volumes": SCRATCH, "labels": WEB},
        {"annotations": {blockers.SAFE_VOLUMES: "other,scratch"}, "volumes": SCRATCH},
        {"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]},
        {"annotations": {blockers.DO_NOT_DISRUPT: "false"}},
        {"namespace": "kube-system", "labels": WEB},
    ],
)
def test_these_do_not_block(details):
    budgets = [budget("web", WEB, 0), budget("dns", WEB, 1, "kube-system")]
    assert list(drained(node("a"), node("b"), *budgets, replica("p-0", "a", **details)).moves.values()) == ["b"]


def test_a_node_that_must_not_be_disrupted_blocks_its_pods():
    guarded = node("a")
    guarded["metadata"]["annotations"] = {blockers.DO_NOT_DISRUPT: "true"}
    assert "its node is annotated" in drained(guarded, node("b"), replica("p-0", "a")).blocked["default/p-0"]


def test_a_budget_is_spent_across_nodes_unless_evictions_are_gradual():
    pods = [replica(f"web-{n}", name, labels=WEB) for n, name in enumerate("aab")]
    objects = [node("a"), node("b"), node("c"), budget("web", WEB, 2), *pods]
    result = drained(*objects, nodes="ab")
    assert (len(result.moves), list(result.blocked)) == (2, ["default/web-2"])
    assert len(drained(*objects, nodes="ab", gradual=True).moves) == 3


def test_an_empty_selector_covers_the_namespace_and_two_budgets_block():
    objects = [node("a"), node("b"), replica("p-0", "a", labels=WEB)]
    assert drained(*objects, budget("all", {}, 0)).blocked
    assert "several budgets" in drained(*objects, budget("all", {}, 5), budget("web", WEB, 5)).blocked["default/p-0"]


def test_rules_about_other_pods_hold():
    pods = [replica(f"web-{n}", name, labels=WEB, affinity=apart(term(WEB))) for n, name in enumerate("ab")]
    assert "anti-affinity" in drained(node("a"), node("b"), *pods).blocked["default/web-0"]
    follower = replica("follower-0", "a", 2, affinity=near(term(WEB, HOST)))
    result = drained(node("a"), node("b"), node("c"), follower, replica("web-0", "a", labels=WEB))
    assert result.moves["default/follower-0"] == result.moves["default/web-0"]


@pytest.mark.parametrize(("policy", "moves"), [("Ignore", False), ("Honor", True)])
def test_a_drained_zone_still_counts_for_spread_unless_taints_are_honoured(policy, moves):
    rule = {"labels": WEB, "topologySpreadConstraints": [spread(WEB, nodeTaintsPolicy=policy)]}
    pods = [replica("web-0", "a", **rule), replica("web-1", "b", **rule)]
    assert bool(drained(node("a", zone="a"), node("b", zone="b"), *pods).moves) == moves


def test_a_bound_volume_keeps_its_pod_in_its_zone():
    objects = [node("a", zone="a"), node("far", 64, zone="b"), *bound_in_zone("data", "a")]
    objects.append(replica("db-0", "a", volumes=using("data")))
    assert "PersistentVolume's node affinity" in drained(*objects).blocked["default/db-0"]
    assert drained(*objects, node("near", 1, zone="a")).moves == {"default/db-0": "near"}


@pytest.mark.parametrize("classes", [[storage_class()], []])
def test_an_ephemeral_volume_is_made_again_wherever_the_pod_goes(classes):
    volumes = bound_in_zone("job-0-tmp", "a", owned_by("Pod", "job-0", "v1"))
    moving = replica("job-0", "a", volumes=[{"name": "tmp", "ephemeral": {}}])
    result = drained(node("a", zone="a"), node("b", zone="b"), *classes, *volumes, moving)
    assert result.moves == {"default/job-0": "b"}


def test_pending_pods_that_would_lose_their_place_are_named():
    daemon = pod("agent", metadata=owned_by("DaemonSet", "agent"), affinity=pinned_to("a"))
    result = drained(node("a"), node("b"), replica("web-0", "a", 3), pod("new", 3), pod("huge", 9), daemon)
    assert (result.moves, list(result.crowded_out)) == ({"default/web-0": "b"}, ["default/new"])


def _gang(*nodes):
    members = [replica(f"train-{n}", name, 3, labels=IN_TRAIN) for n, name in enumerate(nodes)]
    return [group("train", len(nodes), key=ZONE), *members]


def test_a_member_stays_in_its_groups_domain():
    objects = [node("a", zone="a"), node("a2", zone="a"), node("far", 64, zone="b"), *_gang("a", "a2")]
    assert list(drained(*objects).blocked) == ["default/train-0"]
    assert drained(*objects, node("a3", zone="a")).moves == {"default/train-0": "a3"}


def test_a_whole_gang_moves_to_one_domain_or_not_at_all():
    objects = [node("a", 8, zone="a"), node("b", zone="b"), node("c", zone="c"), *_gang("a", "a")]
    assert (len(drained(*objects).blocked), drained(*objects).moves) == (2, {})
    assert sorted(drained(*objects, node("c2", zone="c")).moves.values()) == ["c", "c2"]


def test_a_misspelt_node_gets_a_suggestion():
    table = sandbox(node("worker-12")).cluster.nodes
    assert chosen_nodes(table, ["node/worker-12", "worker-12"]) == ["worker-12"]
    with pytest.raises(InputError, match=r"no node named worker12\. Did you mean worker-12\?"):
        chosen_nodes(table, ["worker12"])
