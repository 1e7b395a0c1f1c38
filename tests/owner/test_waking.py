"""Wake-ups that other schedulers lost."""

from tests.owner.rig import Rig, told
from tests.support.builders import apart, near, node, pod, taint, term

WEB = {"app": "web"}


def test_the_deletion_of_a_pod_that_repels_another_wakes_it():
    rig = Rig(node("n"), pod("x", node="n", affinity=apart(term(WEB))), pod("y", labels=WEB))
    assert told(rig.run()) == ["Report y"]
    rig.delete("Pod", "default/x")
    assert told(rig.run(after=1)) == ["Bind y n"]


def test_a_self_affine_pod_starts_afresh_when_its_last_peer_has_gone():
    peer = pod("peer", labels=WEB, node="old", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    rig = Rig(node("old", unschedulable=True), node("new"), peer, pod("p", labels=WEB, affinity=near(term(WEB))))
    assert told(rig.run()) == ["Report p"]
    rig.delete("Pod", "default/peer")
    assert told(rig.run(after=1)) == ["Bind p new"]


def test_a_node_that_joins_tainted_wakes_pods_when_it_becomes_ready():
    rig = Rig(node("small", 1), pod("p", 2))
    rig.run()
    rig.put(node("new", taints=[taint("node.kubernetes.io/not-ready")]))
    assert "Bind p new" not in told(rig.run(after=10))
    rig.put(node("new"))
    assert told(rig.run(after=10)) == ["Bind p new"]


def test_a_lifted_gate_lets_the_pod_in():
    rig = Rig(node("n"), pod("p", schedulingGates=[{"name": "example.test/hold"}]))
    assert [order.reason for order in rig.run()] == ["SchedulingGated"]
    rig.change("p", gates=())
    assert told(rig.run()) == ["Bind p n"]


def test_a_finished_pod_frees_its_room():
    rig = Rig(node("n"), pod("job", 4, node="n"), pod("p", 4))
    rig.run()
    rig.change("job", finished="Succeeded")
    assert told(rig.run(after=1)) == ["Bind p n"]
