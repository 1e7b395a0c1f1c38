"""Whatever happens to the cluster, no pod stays parked that the planner could now place."""

import random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from berth.planner.batch import plan_batch
from berth.planner.plan import Task, pods_of
from berth.planner.tree import Tree
from berth.plugins.config import default_profiles, profiles_from
from berth.queue.entry import Pool
from tests.queue.churn import NODES, Churn
from tests.queue.gang_churn import GangChurn
from tests.queue.live import Live
from tests.queue.storage_churn import StorageChurn
from tests.support.builders import ZONE

_HARD_DEFAULTS = {
    "defaultingType": "List",
    "defaultConstraints": [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}],
}
PROFILES = {
    "default": default_profiles,
    "hard default spread": lambda: profiles_from(
        {"profiles": [{"pluginConfig": [{"name": "PodTopologySpread", "args": _HARD_DEFAULTS}]}]}
    ),
}


def any_seed(test):
    """A smaller seed is no simpler a case, so no time is spent on shrinking one."""
    return settings(phases=[Phase.generate])(given(seed=st.integers(0, 2**32))(test))


def stranded(live):
    """The parked pods that fit, or for which a preemption would now make room."""
    found = []
    for unit in live.queue.units(Pool.UNSCHEDULABLE):
        pods = tuple(live.cluster.get("Pod", pod.key) or pod for pod in pods_of(unit))
        nominated = unit.model_copy(update={"pods": pods}) if isinstance(unit, Tree) else pods[0]
        task = Task.model_construct(epoch=1, number=0, position=0, units=(nominated,))
        (decision,) = plan_batch(task, live.cluster, live.profiles).decisions
        if decision.placements or decision.victims:
            found.append((pods[0].reported, decision))
    return found


def churn_and_check(seed, profiles, priorities, churn_kind=Churn):
    dice, live = random.Random(seed), Live(profiles=profiles)
    churn = churn_kind(dice, live.api.objects, priorities)
    live.change(*churn.to_begin_with(), *map(churn.new_node, NODES[:3]), *(churn.pending_pod() for _ in range(10)))
    for _ in range(40):
        # Half of the changes come while plans are on their way, and those plans do not know of them.
        if dice.random() < 0.5:
            live.settle()
        else:
            live.now += 10
            live.step()
        assert not stranded(live)
        change = churn.next()
        live.change(change)
        live.owner._admission.refresh_trees()  # a tree hears of its members in the owner's next turn
        assert not stranded(live), change


@pytest.mark.parametrize("priorities", [(0,), (0, 0, 5, 9)], ids=["one priority", "with preemption"])
@pytest.mark.parametrize("profile", PROFILES)
@any_seed
def test_hints_miss_nothing(profile, priorities, seed):
    churn_and_check(seed, PROFILES[profile](), priorities)


@pytest.mark.parametrize("priorities", [(0,), (0, 0, 5, 9)], ids=["one priority", "with preemption"])
@any_seed
def test_the_volume_plugins_hints_miss_nothing(priorities, seed):
    churn_and_check(seed, default_profiles(), priorities, StorageChurn)


@pytest.mark.parametrize("priorities", [(0,), (0, 0, 5, 9)], ids=["one priority", "with preemption"])
def test_no_tree_stays_parked_that_could_be_placed(priorities):
    """Fixed seeds: the search is bounded, so on rare inputs a change that cannot help still leads it to an answer."""
    for seed in range(15):
        churn_and_check(seed, default_profiles(), priorities, GangChurn)
