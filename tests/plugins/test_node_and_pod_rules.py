"""Cases that other schedulers got wrong, and corners that the recorded verdicts do not reach."""

from collections import Counter

import pytest

from berth.plugins.node_resources_fit import NodeResourcesFit
from tests.support.builders import (
    HOST,
    REQUIRED,
    ZONE,
    apart,
    container,
    near,
    node,
    pinned_to,
    pod,
    service,
    spread,
    taint,
    term,
)
from tests.support.scheduling import explained, simulated

WEB = {"app": "web"}


def on_port(**port):
    return container(ports=[{"containerPort": 80, "hostPort": 8081, **port}])


def test_sidecars_hold_their_host_ports():
    sidecar = on_port() | {"restartPolicy": "Always"}
    result = simulated(node("n"), *(pod(name, initContainers=[sidecar]) for name in "ab"))
    assert result.placements == {"default/a": "n"}
    assert "free ports" in result.pending["default/b"]


@pytest.mark.parametrize(
    ("held", "wanted", "fits"),
    [
        ({"hostIP": "192.0.2.1"}, {"hostIP": "192.0.2.2"}, True),
        ({"hostIP": "192.0.2.1"}, {"hostIP": "192.0.2.1"}, False),
        ({"hostIP": "192.0.2.1"}, {}, False),
        ({"hostIP": "0.0.0.0"}, {"hostIP": "192.0.2.2"}, False),
        ({"protocol": "UDP"}, {}, True),
    ],
)
def test_host_ports_clash_by_address_and_protocol(held, wanted, fits):
    running = pod("r", node="n", containers=[on_port(**held)])
    assert explained(node("n"), running, pod("p", containers=[on_port(**wanted)])).verdict.fits == fits


def test_a_sidecar_adds_to_the_request():
    found = explained(node("n", 4), pod("p", 4, initContainers=[container({"cpu": "250m"}, restartPolicy="Always")]))
    assert found.message.startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert found.nearest_miss == "n is short by 250m CPU"


def test_node_affinity_terms_are_alternatives():
    impossible = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in "ab"]
    terms = [{"matchFields": impossible}, {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["z"]}]}]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    assert explained(node("a"), node("b"), node("c", zone="z"), pod("p", affinity=affinity)).feasible == ["c"]


@pytest.mark.parametrize(("policy", "each"), [("Ignore", 1), ("Honor", 3)])
def test_a_tainted_node_is_a_domain_unless_taints_are_honoured(policy, each):
    rule = [spread(WEB, HOST, nodeTaintsPolicy=policy)]
    replicas = [pod(f"p{i}", labels=WEB, topologySpreadConstraints=rule) for i in range(6)]
    result = simulated(node("a"), node("b"), node("c", taints=[taint("closed")]), *replicas)
    assert Counter(result.placements.values()) == {"a": each, "b": each}


def test_pods_with_no_requests_do_not_pile_up():
    result = simulated(*(node(f"n{i}") for i in range(10)), *(pod(f"p{i}") for i in range(200)))
    per_node = Counter(result.placements.values())
    assert len(per_node) == 10
    assert max(per_node.values()) - min(per_node.values()) <= 2


def test_equal_nodes_share_the_load_where_no_score_changes():
    pods = [pod(f"p{i}", 0, "0") for i in range(800)]
    nodes = [node(f"n{i}", pods=1000) for i in range(8)]
    result = simulated(*nodes, *pods)
    assert min(Counter(result.placements.values())[f"n{i}"] for i in range(8)) > 70
    assert simulated(*reversed(nodes), *pods) == result


def test_a_pinned_pod_is_judged_on_its_own_node_alone(monkeypatch):
    seen, original = [], NodeResourcesFit.filter
    monkeypatch.setattr(NodeResourcesFit, "filter", lambda *args: seen.append(args[-1]) or original(*args))
    result = simulated(*(node(f"n{i}") for i in range(50)), pod("p", affinity=pinned_to("n7")))
    assert result.placements == {"default/p": "n7"}
    assert [each.stop - each.start for each in seen] == [1]


def test_a_pod_pinned_to_a_missing_node_says_so():
    result = simulated(node("a"), pod("p", affinity=pinned_to("gone")))
    assert result.pending["default/p"] == "0/1 nodes are available: 1 node(s) didn't satisfy plugin(s) [NodeAffinity]."


def test_label_keys_narrow_a_spread_to_one_revision():
    old = [pod(f"old{i}", labels=WEB | {"rev": "1"}, node="a") for i in range(3)]
    new = pod("new", labels=WEB | {"rev": "2"}, topologySpreadConstraints=[spread(WEB, matchLabelKeys=["rev"])])
    assert explained(node("a", zone="a"), node("b", zone="b"), *old, new).feasible == ["a", "b"]


def test_a_service_spreads_its_pods_even_without_zones():
    running = [pod(f"r{i}", labels=WEB, node="a") for i in range(3)]
    scores = explained(node("a"), node("b"), service("web", WEB), *running, pod("p", labels=WEB)).scores
    assert scores["b"]["PodTopologySpread"] == 200 > scores["a"]["PodTopologySpread"]


def test_a_pod_waits_for_the_peer_that_is_placed_after_it():
    result = simulated(node("a"), node("b"), pod("first", affinity=near(term(WEB))), pod("second", labels=WEB))
    assert result.placements["default/first"] == result.placements["default/second"]


def test_a_nominees_anti_affinity_holds_before_it_lands():
    nominee = pod("nominee", affinity=apart(term(WEB)), status={"nominatedNodeName": "a"})
    assert explained(node("a"), node("b"), nominee, pod("p", labels=WEB)).feasible == ["b"]
    assert explained(node("a"), node("b"), nominee, pod("p", labels=WEB, priority=1)).feasible == ["a", "b"]


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims"),
        ({"workloadRef": {"name": "job"}}, "spec.workloadRef"),
        ({"schedulingGates": [{"name": "example.test/quota"}]}, "example.test/quota"),
    ],
)
def test_a_pod_that_cannot_be_judged_waits_and_says_why(spec, named):
    assert named in simulated(node("n"), pod("p", **spec)).pending["default/p"]
    assert named in explained(node("n"), pod("p", **spec)).message


def test_a_cluster_with_no_nodes():
    assert simulated(pod("p")).pending == {"default/p": "no nodes available to schedule pods"}
