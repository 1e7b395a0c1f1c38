"""Properties of the volume plugins on clusters that keep changing."""

import numpy as np
import pytest

from berth.planner.placing import find_place, placed, placement_on
from berth.planner.plan import Placement
from berth.planner.verdict import judge
from berth.plugins.config import default_profiles
from berth.plugins.events import events_between
from berth.plugins.interface import Veto
from berth.state.arrays import one
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted
from tests.conformance.random_objects import Dice
from tests.conformance.random_storage import storage_case
from tests.support.builders import records

PROFILE = default_profiles().fallback
PLUGINS = [plugin for plugin in PROFILE.filters if "Volume" in plugin.name]


def case(dice, probes):
    objects, pending = storage_case(dice, probes)
    return records(*(each for each in objects if each["kind"] != "PriorityClass")), records(*pending)


def changes(cluster, dice, count):
    """Objects go, others take their place, and pods are committed with their volumes."""
    others, pods = case(dice, 20)
    for step in range(count):
        roll = dice.random()
        if roll < 0.3:
            gone = dice.choice(dice.choice([cluster.records(), list(cluster.pods.values()) or others]))
            yield Deleted(of_kind=gone.kind, key=gone.key)
        elif roll < 0.8:
            kind = dice.choice(sorted({each.kind for each in others} - {"Pod"}) + 2 * ["PersistentVolume"])
            yield dice.choice([each for each in others if each.kind == kind])
        else:
            pod = PodInfo(f"default/late{step}-{dice.random()}", (like := dice.choice(pods)).shape, claims=like.claims)
            if isinstance(found := find_place(pod, PROFILE, cluster), Placement):
                yield placed(pod, found)


def answers(cluster, pods):
    found = {}
    for pod in pods:
        verdict = judge(pod, PROFILE, cluster)
        slots = np.flatnonzero(verdict.feasible).tolist()
        found[pod.key] = verdict.message(), {placement_on(pod, PROFILE, cluster, slot) for slot in slots}
    return found


def passes(plugin, pod, cluster):
    try:
        plugin.prefilter(pod, cluster)
    except Veto:
        return None
    refused = np.zeros(len(cluster.nodes), bool)
    for rejection in plugin.filter(pod, cluster, cluster.nodes.all):
        refused |= rejection.nodes
    return {name for name, out in zip(cluster.nodes.names, refused, strict=True) if not out}


@pytest.mark.parametrize("seed", range(8))
def test_indexes_that_were_kept_current_answer_as_new_ones_do_and_reverts_restore_them(seed):
    dice = Dice(seed)
    objects, pods = case(dice, 25)
    cluster = Cluster(objects)
    for _ in range(3):
        before = answers(cluster, pods)
        with cluster.trial():
            for record in changes(cluster, dice, 40):
                cluster.apply(record)
            assert answers(cluster, pods) == answers(Cluster(cluster.records()), pods)
        assert answers(cluster, pods) == before
        for record in changes(cluster, dice, 15):
            cluster.apply(record)


@pytest.mark.parametrize("seed", range(4))
def test_a_node_gets_the_same_verdict_alone_as_among_all(seed):
    objects, pods = case(Dice(seed), 40)
    cluster = Cluster(objects)
    for pod in pods:
        verdict = judge(pod, PROFILE, cluster)
        if verdict.veto is None:
            alone = [judge(pod, PROFILE, cluster, one(slot)).fits for slot in range(len(cluster.nodes))]
            assert alone == verdict.feasible.tolist()
            assert judge(pod, PROFILE, cluster, np.array([1, 4])).feasible.tolist() == [alone[1], alone[4]]
            assert judge(pod, PROFILE, cluster, slice(2, 5)).feasible.tolist() == alone[2:5]


@pytest.mark.parametrize("seed", range(8))
def test_no_volume_is_given_to_two_claims_and_no_claim_gets_two_volumes(seed):
    objects, pods = case(Dice(seed), 60)
    cluster, choices = Cluster(objects), set()
    for pod in pods:
        if isinstance(found := find_place(pod, PROFILE, cluster), Placement):
            cluster.apply(placed(pod, found))
            choices.update((claim, volume or (claim, found.node)) for claim, volume in found.volumes)
    assert choices
    assert len(choices) == len({claim for claim, _ in choices}) == len({volume for _, volume in choices})


@pytest.mark.parametrize("seed", [*range(6), 10, 45])
def test_a_pod_that_a_change_lets_onto_a_node_is_woken(seed):
    dice = Dice(seed)
    objects, pods = case(dice, 12)
    cluster, helped = Cluster(objects), 0
    known = {(plugin, pod): passes(plugin, pod, cluster) for plugin in PLUGINS for pod in pods}
    for record in changes(cluster, dice, 60):
        everywhere = set(cluster.nodes.names)
        held = {choice.volume for each in cluster.pods.values() for choice in each.volume_choices}
        old = cluster.apply(record)
        new = None if isinstance(record, Deleted) else record
        for (plugin, pod), before in known.items():
            known[plugin, pod] = after = passes(plugin, pod, cluster)
            if before == everywhere or not (after or set()) - (before or set()):
                continue
            if plugin.name == "VolumeBinding" and (isinstance(new, PodInfo) or record.key in held):
                continue  # a commitment ends with its claims bound or its pod gone, and either wakes the pod
            if passes(PROFILE.plugins["VolumeBinding"], pod, cluster) is None:
                continue
            helped += 1
            assert any(wakes(plugin, pod, event, cluster) for event in events_between(old, new)), (plugin.name, record)
    assert helped


def wakes(plugin, pod, event, cluster):
    concerned = plugin.concerns(event, cluster)
    asked = concerned is True or any(claim.key == concerned for claim in pod.claims)
    return event.action & plugin.events.get(event.kind, 0) and asked and plugin.hint(pod, event, cluster)
