import pytest

from berth.api.manifests import manifests_of
from berth.errors import InputError
from berth.whatif.node_templates import Templates
from berth.whatif.scale_up import scale_up
from tests.support.builders import GPU, HOST, apart, near, node, pinned_to, pod, spread, taint, term, toleration
from tests.support.gangs import gang, group, members
from tests.whatif.helpers import attach_limit, claim_spec, replica, settled, storage_class, workload

WEB = {"app": "web"}
SMALL = node("small")


def scaled(objects, *templates, like=(), **options):
    box = settled(*objects)
    maker = Templates(box.cluster, manifests_of(objects).daemon_sets)
    chosen = maker.in_manifests(manifests_of(templates).objects) + list(map(maker.like, like))
    before = box.cluster.records()
    result = scale_up(box, chosen or maker.of_each_group(), **options)
    assert {id(each) for each in box.cluster.records()} == set(map(id, before))
    return result


def needed(objects, *templates, **options):
    return {each.template.name: len(each.nodes) for each in scaled(objects, *templates, **options).options}


def pods(count, cpu, name="web", **details):
    return [pod(f"{name}-{n}", cpu, **details) for n in range(count)]


def test_each_template_is_sized_alone_after_the_cluster_has_taken_what_it_can():
    result = scaled([node("old"), *pods(21, 1)], SMALL, node("large", 16))
    assert [(each.template.name, len(each.nodes)) for each in result.options] == [("small", 5), ("large", 2)]
    assert (len(result.fit_already), result.unhelped) == (4, {})


def test_a_template_that_gives_no_number_of_pods_has_the_kubelets():
    assert needed(pods(111, "1m"), SMALL | {"status": {"allocatable": {"cpu": "4"}}}) == {"small": 2}


def test_large_pods_are_packed_first():
    assert needed([*pods(3, 1, "a"), *pods(3, 3, "b")], SMALL) == {"small": 3}


def test_daemon_sets_take_their_share_where_they_would_run():
    agents = [workload("DaemonSet", "agent", 1), workload("DaemonSet", "driver", 2, nodeSelector={"gpu": "yes"})]
    found = needed([*agents, *pods(6, 1)], SMALL, node("gpu", labels={"gpu": "yes"}))
    assert found == {"small": 2, "gpu": 6}


def test_a_daemon_set_is_known_by_its_pods_where_the_input_lacks_it():
    agent = replica("agent-x", "old", 2, owner="DaemonSet", affinity=pinned_to("old"))
    proxy = replica("proxy-old", "old", 1, owner="Node")
    objects = [node("old"), agent, proxy, *pods(7, 1)]
    assert needed(objects, SMALL, like=["old"]) == {"small": 3, "old": 6}


def test_a_daemon_set_is_not_counted_twice():
    objects = [node("old"), workload("DaemonSet", "agent", 2), *pods(6, 1)]
    assert needed(objects, like=["old"]) == {"old": 2}


def test_pods_that_no_template_helps():
    gpu = node("gpu", resources={GPU: "1"}, taints=[taint(GPU)])
    train = pod("train", 1, requests={GPU: 1}, tolerations=[toleration(GPU)])
    gated = pod("gated", 1, schedulingGates=[{"name": "quota"}])
    objects = [node("old", 0), pod("web", 1), train, pod("huge", 99), gated, pod("tied", 1, affinity=pinned_to("old"))]
    result = scaled(objects, SMALL, gpu)
    assert sorted(result.unhelped) == ["default/gated", "default/huge", "default/tied"]
    by_name = {each.template.name: each for each in result.options}
    assert by_name["gpu"].placements == {"default/train": "gpu~1"}
    assert by_name["small"].unplaced["default/huge"] == "a new node refuses it: Insufficient cpu"
    assert len(by_name["small"].nodes) == 1


def test_a_node_that_takes_nothing_is_not_counted():
    assert needed([pod("huge", 99)], SMALL) == {"small": 0}


def test_each_new_node_is_a_host_of_its_own():
    assert needed(pods(5, "100m", labels=WEB, affinity=apart(term(WEB, HOST))), SMALL) == {"small": 5}


def test_a_pod_follows_the_smaller_one_that_it_wants():
    objects = [pod("follower", 2, affinity=near(term(WEB))), pod("web", 1, labels=WEB)]
    assert scaled(objects, SMALL).options[0].placements == {"default/follower": "small~1", "default/web": "small~1"}


def test_new_nodes_in_the_full_zone_let_other_zones_take_more():
    objects = [node("a", 0, zone="a"), node("b", 64, zone="b")]
    objects += pods(9, 1, labels=WEB, topologySpreadConstraints=[spread(WEB)])
    found = {
        each.template.name: each for each in scaled(objects, node("in-a", zone="a"), node("in-b", zone="b")).options
    }
    assert (len(found["in-a"].nodes), found["in-a"].unplaced) == (1, {})
    assert (len(found["in-b"].nodes), len(found["in-b"].unplaced)) == (0, 8)


def test_the_limit_on_nodes_falls_on_the_least_urgent():
    (option,) = scaled([*pods(3, 4), pod("urgent", 3, priority=5)], SMALL, most=2).options
    assert (len(option.nodes), len(option.unplaced)) == (2, 2)
    assert "default/urgent" in option.placements


def test_a_templates_volume_limit_holds():
    claims = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}
    objects = [storage_class(), workload("StatefulSet", "db", "100m", 6, spec=claims)]
    assert needed(objects, SMALL, attach_limit("small", 2)) == {"small": 3}


def test_a_gang_is_sized_whole():
    (option,) = scaled([node("old"), *gang("train", 6, 3)], SMALL).options
    assert (len(option.nodes), len(option.placements)) == (5, 6)
    (option,) = scaled([node("old"), *gang("train", 6, 3)], SMALL, most=4).options
    assert (option.nodes, len(option.unplaced)) == ([], 6)


def test_a_gang_in_one_domain_cannot_use_room_in_another():
    objects = [node("old", 6, labels={"rack": "1"}), *gang("train", 4, 2, key="rack")]
    templates = [node("same", labels={"rack": "1"}), node("other", labels={"rack": "2"}), SMALL]
    assert needed(objects, *templates) == {"same": 1, "other": 2, "small": 0}


def test_no_node_is_bought_for_a_gang_that_lacks_members():
    result = scaled([group("train", 3), *members("train", 2)], SMALL)
    assert (result.options[0].nodes, len(result.unhelped)) == ([], 2)


def test_by_default_each_kind_of_node_is_a_template_without_its_mishaps():
    ill = node("b1", 8, zone="b", unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")])
    master = node("master", 0, labels={"node-role.kubernetes.io/control-plane": ""})
    objects = [node("a1", zone="a"), node("a2", memory="16380Mi", zone="a"), ill, master, *pods(10, 4)]
    assert needed(objects) == {"a1": 8, "b1": 4}
    with pytest.raises(InputError, match="--template"):
        needed([master])
