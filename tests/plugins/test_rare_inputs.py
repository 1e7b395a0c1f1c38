"""Rare cases that the seeded recordings do not pin down."""

from berth.plugins.config import default_profiles
from berth.state.cluster import Cluster
from berth.whatif.explain import explain_pod
from tests.support.builders import apart, container, node, pod, records, term

PROFILE = default_profiles().fallback
NOMINATED = {"nominatedNodeName": "n"}


def explained(probe, *objects):
    return explain_pod(*records(probe), PROFILE, Cluster(records(*objects))).as_json()


def test_an_amount_too_large_to_count_does_not_fit_a_node_that_has_less():
    assert explained(pod("p", memory="7Ei"), node("n", memory="5Pi"))["rejected"] == {"n": ["Insufficient memory"]}


def test_a_nominees_port_is_the_reason_before_the_room_that_it_keeps():
    holding = [container({"cpu": 3}, ports=[{"containerPort": 80, "hostPort": 80}])]
    answer = explained(pod("p", containers=holding), node("n", 4), pod("q", containers=holding, status=NOMINATED))
    assert answer["rejected"] == {"n": ["node(s) didn't have free ports for the requested pod ports"]}


def test_a_nominees_anti_affinity_holds_against_a_pod_with_no_rules():
    nominee = pod("q", affinity=apart(term({"app": "web"})), status=NOMINATED)
    assert explained(pod("p", labels={"app": "web"}), node("n"), node("m"), nominee)["feasible"] == ["m"]
