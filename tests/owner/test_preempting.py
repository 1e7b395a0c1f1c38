"""From the eviction to the bind."""

import pytest

from berth.owner.messages import Failure
from tests.owner.rig import Rig, told
from tests.support.builders import node, pod
from tests.support.gangs import gang, running_gang


def full_node(name="n"):
    return node(name), pod(f"on-{name}", 4, node=name)


def test_a_nominee_waits_for_its_victim_and_binds_without_backoff():
    rig = Rig(*full_node(), pod("p", 3, priority=5))
    assert told(rig.run()) == ["Evict on-n n", "Report p n"]
    rig.delete("Pod", "default/on-n")
    assert told(rig.run()) == ["Bind p n"]


def test_a_nominees_room_is_kept_from_its_equals_but_not_from_its_betters():
    nominee = pod("nominee", 3, priority=5, scheduler="other", status={"nominatedNodeName": "n"})
    rig = Rig(node("n"), nominee, pod("equal", 2, priority=5), scheduler_names=frozenset({"berth"}))
    assert told(rig.run()) == ["Report equal"]
    rig.put(pod("better", 2, priority=6))
    assert told(rig.run()) == ["Bind better n"]


def test_a_nominee_does_not_preempt_again_while_its_victims_terminate():
    rig = Rig(*full_node("a"), *full_node("b"), pod("p", 4, priority=5))
    evict, report = rig.run()
    rig.change(evict.pod.key.removeprefix("default/"), terminating=True, preempted=True)
    (again,) = rig.run(after=400)
    assert again.nominated == report.nominated
    assert "terminating pod on the nominated node" in again.message


def test_two_preemptors_never_count_on_the_same_room():
    rig = Rig(
        *full_node("a"), *full_node("b"), pod("p1", 4, priority=5), pod("p2", 4, priority=5), workers=2, batch_size=1
    )
    orders = rig.run()
    assert sorted(each.nominated for each in orders if each.kind == "Report") == ["a", "b"]
    assert sorted(each.node for each in orders if each.kind == "Evict") == ["a", "b"]


def test_a_lesser_nominee_loses_its_nomination_in_the_api_too():
    rig = Rig(*full_node(), pod("lesser", 4, priority=5))
    rig.carry_out([each for each in rig.run() if each.kind == "Report"])
    rig.put(pod("greater", 4, priority=9))
    assert told(rig.run()) == ["Report greater n", "Report lesser"]


def test_a_stale_nomination_is_cleared():
    rig = Rig(node("n"), pod("p", 5, status={"nominatedNodeName": "gone"}))
    assert told(rig.run()) == ["Report p"]
    assert not rig.owner.cluster.nominees


def test_the_nominated_node_is_tried_first():
    assert told(Rig(node("roomy", 64), node("n"), pod("p", 4, status={"nominatedNodeName": "n"})).run()) == ["Bind p n"]


def test_a_victim_that_is_not_bound_yet_only_loses_its_place():
    rig = Rig(node("n"), pod("victim", 4))
    rig.run()
    rig.put(pod("p", 4, priority=5))
    orders = rig.run()
    assert told(orders) == ["Withdraw victim", "Report p n"]
    rig.carry_out(orders)
    assert told(rig.run()) == ["Bind p n", "Report victim"]


def test_a_victim_whose_bind_wins_the_race_is_evicted_then():
    rig = Rig(node("n"), pod("victim", 4))
    binds = rig.run()
    rig.put(pod("p", 4, priority=5))
    rig.run()
    rig.carry_out(binds)
    assert told(rig.run()) == ["Evict victim n"]


def test_a_refused_eviction_is_tried_again_after_a_backoff():
    rig = Rig(*full_node(), pod("p", 4, priority=5))
    evict, _ = rig.run()
    rig.owner.receive_failure(Failure(order=evict, status=403, message="no"), rig.now)
    assert rig.run() == []
    assert "Evict on-n n" in told(rig.run(after=1))


def test_preemption_can_be_switched_off():
    assert told(Rig(*full_node(), pod("p", 4, priority=5), preemption=False).run()) == ["Report p"]


def test_evictions_keep_to_their_cap():
    urgent = [pod(f"p{i}", 4, priority=5) for i in range(2)]
    rig = Rig(*full_node("a"), *full_node("b"), *urgent, max_evictions_per_minute=1, order_timeout=1000)
    orders = rig.run()
    assert [each.kind for each in orders].count("Evict") == 1
    assert orders[-1].message.endswith("held back by the cap on evictions per minute.")
    assert "Evict" not in [each.kind for each in rig.run(after=59)]
    assert [each.kind for each in rig.run(after=11)].count("Evict") == 1


NEEDS_TWO = {
    "a pod": [node("n"), pod("v0", 2, node="n"), pod("v1", 2, node="n"), pod("p", 4, priority=5)],
    "a gang": [*full_node("a"), *full_node("b"), *gang("g", 2, 4, priority=5)],
    "a victim that goes whole": [
        node("a"),
        node("b"),
        *running_gang("g", "ab", 4, whole=True),
        pod("p", 4, priority=5),
    ],
}


@pytest.mark.parametrize("cap", [0, 1])
@pytest.mark.parametrize("case", NEEDS_TWO)
def test_a_preemption_larger_than_the_whole_cap_says_that_waiting_will_not_help(case, cap):
    rig = Rig(*NEEDS_TWO[case], max_evictions_per_minute=cap)
    orders = rig.run()
    assert {(each.kind, each.nominated) for each in orders} == {("Report", "")}
    for report in orders:
        assert report.message.endswith(
            "held back by the cap on evictions per minute. "
            f"It needs 2 evictions and the cap is {cap}, so it can never go ahead until the cap is raised."
        )
    rig.carry_out(orders)
    assert not {"Evict", "Report"} & {each.kind for each in rig.run(after=61)}


@pytest.mark.parametrize("case", NEEDS_TWO)
def test_a_preemption_as_large_as_the_cap_goes_ahead(case):
    assert [each.kind for each in Rig(*NEEDS_TWO[case], max_evictions_per_minute=2).run()].count("Evict") == 2


def test_a_preemption_larger_than_the_cap_goes_ahead_once_it_needs_fewer_victims():
    rig = Rig(*NEEDS_TWO["a pod"], max_evictions_per_minute=1)
    rig.carry_out(rig.run())
    rig.delete("Pod", "default/v0")
    assert told(rig.run(after=11)) == ["Evict v1 n", "Report p n"]
