"""Plans are proposals: how they are sent, rechecked, lost and repeated."""

import pytest

from berth.owner.core import Owner
from berth.owner.settings import OwnerSettings
from berth.planner.batch import plan_batch
from berth.planner.plan import SCHEDULER_ERROR
from berth.plugins.config import default_profiles
from tests.owner.rig import Rig, told
from tests.support.builders import ZONE, apart, node, pod, records, spread, term

WEB = {"app": "web"}


def nodes(count, **spec):
    return [node(f"n{i}", **spec) for i in range(count)]


def test_one_batch_sees_every_node_while_one_worker_keeps_up():
    (task,) = Rig(*nodes(4), pod("a"), pod("b"), workers=4).tasks()
    assert task.stripe is None


def test_a_backlog_is_planned_on_disjoint_stripes():
    rig = Rig(*nodes(8), *(pod(f"p{i}", 1) for i in range(8)), workers=2, batch_size=4)
    left, right = ({each.placements[0].node for each in plan.decisions} for plan in rig.plans())
    assert len(left) == len(right) == 4
    assert not left & right


def test_pods_linked_by_a_selector_share_a_batch():
    linked = [pod("spreader", topologySpreadConstraints=[spread(WEB)]), pod("counted", labels=WEB)]
    rig = Rig(*nodes(4, zone="a"), *linked, pod("x"), pod("y"), workers=2, batch_size=2)
    assert [[unit.name for unit in task.units] for task in rig.tasks()] == [["spreader", "counted"], ["x", "y"]]


def test_a_pod_that_fails_in_its_stripe_is_tried_on_all_nodes():
    pods = [pod(f"p{i}", 1, nodeSelector={"disk": "ssd"}) for i in range(4)]
    rig = Rig(*nodes(3), node("fast", labels={"disk": "ssd"}), *pods, workers=2, batch_size=2)
    assert sorted(told(rig.run())) == [f"Bind p{i} fast" for i in range(4)]


def test_only_what_changed_under_a_plan_is_rechecked():
    rig = Rig(*nodes(2), node("other", 0), pod("a", 1), pod("b", 1))
    plans = rig.plans()
    rig.put(pod("elsewhere", node="other"))
    rig.commit(plans)
    assert len(rig.run()) == 2
    assert rig.owner.stats.rechecks == 0


def test_a_zone_wide_rule_is_rechecked_though_the_node_is_untouched():
    rig = Rig(node("a", zone="z"), node("full", 0, zone="z"), pod("p", 1, labels=WEB))
    plans = rig.plans()
    rig.put(pod("hermit", node="full", affinity=apart(term(WEB, ZONE))))
    rig.commit(plans)
    assert told(rig.run()) == ["Report p"]


def test_the_loser_and_the_refusals_behind_it_are_planned_again_at_once():
    rig = Rig(node("n", 4), pod("large", 4), pod("small", 2))
    plans = rig.plans()
    rig.put(pod("intruder", 2, node="n"))
    rig.commit(plans)
    assert told(rig.run()) == ["Report large", "Bind small n"]


def test_nothing_commits_ahead_of_a_more_urgent_pod_that_lost():
    rig = Rig(node("a", 8), node("b", 4), pod("urgent", 4, priority=1), pod("lesser", 4, preemptionPolicy="Never"))
    plans = rig.plans()
    rig.put(pod("intruder", 8, node="a", priority=9))
    rig.commit(plans)
    assert told(rig.run()) == ["Bind urgent b", "Report lesser"]


def test_a_repeated_or_late_plan_is_dropped():
    rig = Rig(node("n"), pod("p"))
    late = rig.plans()
    assert told(rig.run(after=6)) == ["Bind p n"]
    rig.commit(late + late)
    assert rig.run() == []


def test_a_paused_owner_commits_nothing():
    rig = Rig(node("n"), pod("p"))
    rig.commit(rig.plans())
    rig.owner.paused = True
    assert rig.run() == []
    rig.owner.paused = False
    assert told(rig.run()) == ["Bind p n"]


def test_a_batch_that_crashes_its_worker_is_split_until_one_pod_is_set_aside():
    rig = Rig(node("n"), *(pod(f"p{i}") for i in range(40)))

    def work_for(rounds):
        crashes = 0
        for _ in range(rounds):
            for task in rig.tasks():
                if any(unit.name == "p17" for unit in task.units):
                    crashes += 1
                    rig.now = max(rig.now, rig.owner._dispatch.flights[0].deadline)
                else:
                    rig.commit([plan_batch(task, rig.owner.cluster, default_profiles())])
            rig.carry_out(rig.orders)
            rig.orders.clear()
        return crashes

    assert work_for(40) <= 6
    assert len(rig.world.simulation().placements) == 39
    reason, message = rig.world.objects["Pod", "default/p17"].reported
    assert reason == SCHEDULER_ERROR
    assert "set aside" in message
    rig.now += 300
    assert work_for(5) == 1


@pytest.mark.parametrize(("workers", "sizes"), [(1, [500]), (4, [250] * 4)])
def test_by_default_a_lone_worker_gets_larger_batches_and_four_are_all_kept_busy(workers, sizes):
    owner = Owner(default_profiles(), OwnerSettings(), epoch=1)
    owner.load(records(*nodes(8), *(pod(f"p{i}") for i in range(1200))), (), 0)
    owner.workers = workers
    assert [len(task.units) for task in owner.advance(0).tasks] == sizes
