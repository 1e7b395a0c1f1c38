import pickle
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

import berth
from berth import (
    ClusterSnapshot,
    FailingPredicateError,
    InputError,
    NoNodesPassingPredicatesFoundError,
    NotInSnapshotError,
    SchedulingError,
    SchedulingInternalError,
)
from tests.support.builders import apart, node, pinned_to, pod, priority_class, term, thing
from tests.support.random_clusters import random_node, random_pod
from tests.whatif.helpers import using, workload

ROOT = Path(__file__).parents[2]


def state(snapshot):
    return {info.name: ([each.key for each in info.pods], info.requested) for info in snapshot.node_infos()}


@pytest.fixture
def snapshot():
    return ClusterSnapshot([node("a"), node("b"), node("c"), pod("old", 3, node="a", labels={"app": "old"})])


def test_checking_changes_nothing_and_scheduling_takes_room(snapshot):
    before = state(snapshot)
    snapshot.check_predicates(pod("new", 1), "a")
    assert state(snapshot) == before
    snapshot.schedule_pod(pod("new", 1), "a")
    assert state(snapshot)["a"] == (["default/new", "default/old"], {"cpu": 4000, "pods": 2})


@pytest.mark.parametrize(
    ("new", "plugin", "reasons"),
    [
        (pod("new", 2, "99Gi"), "NodeResourcesFit", ("Insufficient cpu", "Insufficient memory")),
        (
            pod("new", affinity=apart(term({"app": "old"}))),
            "InterPodAffinity",
            ("node(s) didn't match pod anti-affinity rules",),
        ),
        (pod("new", affinity=pinned_to("b")), "NodeAffinity", ("node(s) didn't satisfy plugin(s) [NodeAffinity]",)),
        (pod("new", volumes=using("gone")), "VolumeRestrictions", ('persistentvolumeclaim "gone" not found',)),
    ],
)
def test_a_failing_predicate_names_its_plugin_and_reasons(snapshot, new, plugin, reasons):
    with pytest.raises(FailingPredicateError) as caught:
        snapshot.schedule_pod(new, "a")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.pod, error.plugin, error.reasons) == ("default/new", plugin, reasons)


FAILURES = [
    (SchedulingInternalError, lambda it: it.schedule_pod(pod("new"), "nowhere")),
    (SchedulingInternalError, lambda it: it.check_predicates(pod("new"), "nowhere")),
    (SchedulingInternalError, lambda it: it.schedule_pod(pod("old"), "b")),
    (SchedulingInternalError, lambda it: it.force_add_pod(pod("new"), "nowhere")),
    (SchedulingInternalError, lambda it: it.force_add_node(node("a"))),
    (SchedulingInternalError, lambda it: it.force_add_node(node("d"), [pod("new", 1), pod("old")])),
    (FailingPredicateError, lambda it: it.schedule_pod(pod("new", 2), "a")),
    (FailingPredicateError, lambda it: it.schedule_pod_on_any_node_matching(pod("new", volumes=using("gone")))),
    (NoNodesPassingPredicatesFoundError, lambda it: it.schedule_pod_on_any_node_matching(pod("new", 9))),
    (NoNodesPassingPredicatesFoundError, lambda it: it.schedule_pod_on_any_node_matching(pod("new"), lambda _: False)),
    (NoNodesPassingPredicatesFoundError, lambda it: it.schedule_pod_on_best_node(pod("new", 9))),
    (ZeroDivisionError, lambda it: it.schedule_pod_on_any_node_matching(pod("new"), lambda _: 1 / 0)),
    (NotInSnapshotError, lambda it: it.unschedule_pod("default", "old", "b")),
    (NotInSnapshotError, lambda it: it.force_remove_pod("default", "old", "nowhere")),
    (NotInSnapshotError, lambda it: it.force_remove_node("nowhere")),
    (InputError, lambda it: it.schedule_pod(pod("new", "lots"), "b")),
    (InputError, lambda it: it.schedule_pod(workload("Deployment", "web"), "b")),
    (InputError, lambda it: it.set_cluster_state([node("z"), pod("new", "lots")])),
]


@pytest.mark.parametrize(("kind", "call"), FAILURES)
def test_a_failed_call_raises_its_own_kind_and_changes_nothing(snapshot, kind, call):
    before = state(snapshot)
    with pytest.raises(kind) as caught:
        call(snapshot)
    assert type(caught.value) is kind
    assert state(snapshot) == before


def test_the_search_goes_round_and_a_revert_leaves_its_place(snapshot):
    with snapshot.fork():
        assert [snapshot.schedule_pod_on_any_node_matching(pod(f"p{n}")) for n in range(4)] == list("abca")
    assert snapshot.schedule_pod_on_any_node_matching(pod("p")) == "b"
    assert snapshot.schedule_pod_on_any_node_matching(pod("q"), lambda info: bool(info.pods)) == "a"


def test_the_search_skips_a_cordoned_node_even_for_a_pod_that_tolerates_it():
    snapshot, tolerant = (
        ClusterSnapshot([node("a", unschedulable=True)]),
        pod("p", tolerations=[{"operator": "Exists"}]),
    )
    with pytest.raises(NoNodesPassingPredicatesFoundError):
        snapshot.schedule_pod_on_any_node_matching(tolerant)
    snapshot.schedule_pod(tolerant, "a")
    assert state(snapshot)["a"][0] == ["default/p"]


def test_forced_changes_check_no_rule(snapshot):
    snapshot.force_add_pod(pod("huge", 99), "b")
    snapshot.force_add_node(node("d"), snapshot.force_remove_node("b"))
    assert snapshot.node_names() == ["a", "c", "d"]
    assert snapshot.node_info("d").requested["cpu"] == 99_000


def test_forks_nest(snapshot):
    before = state(snapshot)
    snapshot.commit()
    snapshot.revert()
    snapshot.fork()
    snapshot.schedule_pod(snapshot.unschedule_pod("default", "old", "a"), "b")
    snapshot.fork()
    snapshot.force_remove_node("a")
    snapshot.commit()
    assert snapshot.node_names() == ["b", "c"]
    snapshot.revert()
    assert state(snapshot) == before


def test_a_block_reverts_unless_it_commits_and_leaves_outer_forks_alone(snapshot):
    before = state(snapshot)
    with snapshot.fork():
        with snapshot.fork():
            snapshot.force_remove_node("b")
            snapshot.commit()
        with pytest.raises(KeyError), snapshot.fork():
            snapshot.force_remove_node("a")
            snapshot.fork()
            raise KeyError
        assert snapshot.node_names() == ["a", "c"]
    assert state(snapshot) == before


def test_a_new_state_discards_all_forks(snapshot):
    with snapshot.fork():
        snapshot.set_cluster_state([node("z")])
    assert snapshot.node_names() == ["z"]


def test_new_pods_get_the_clusters_defaults():
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "3"}}]}
    defaults = [thing("v1", "LimitRange", "limits", "default", spec=limits), priority_class("high", 7)]
    snapshot = ClusterSnapshot([node("a"), *defaults])
    snapshot.schedule_pod({"metadata": {"name": "p"}, "spec": pod("p", priorityClassName="high")["spec"]}, "a")
    info = snapshot.node_info("a")
    assert (info.requested["cpu"], info.pods[0].priority) == (3000, 7)


def test_a_configuration_decides_the_best_node():
    objects = [node("a"), node("b"), pod("old", 2, node="a"), pod("new", 1)]
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    for config, expected in ((None, "b"), ({"profiles": [{"pluginConfig": [packing]}]}, "a")):
        snapshot = ClusterSnapshot(objects, config=config)
        assert snapshot.schedule_pod_on_best_node(*snapshot.pending_pods()) == expected
        assert not snapshot.pending_pods()


def _verdicts(snapshot, probes):
    def verdict(probe, name):
        try:
            return snapshot.check_predicates(probe, name)
        except FailingPredicateError as error:
            return error.reasons

    return [verdict(probe, name) for probe in probes for name in snapshot.node_names()]


@pytest.mark.parametrize("seed", range(12))
def test_a_revert_restores_every_verdict(seed):
    dice = random.Random(seed)
    snapshot = ClusterSnapshot(
        [*(random_node(f"n{n}", dice) for n in range(4)), *(random_pod(f"probe{n}", dice) for n in range(6))]
    )
    probes, saved = snapshot.pending_pods(), []
    for step in range(50):
        name = dice.choice(snapshot.node_names() or ["none"])
        action = dice.choice(["fork", "revert", "commit", "node", "no node", "pod", "pod", "pod", "no pod"])
        try:
            if action == "fork":
                saved.append((state(snapshot), _verdicts(snapshot, probes)))
                snapshot.fork()
            elif action in ("revert", "commit") and saved:
                getattr(snapshot, action)()
                then = saved.pop()
                assert action == "commit" or (state(snapshot), _verdicts(snapshot, probes)) == then
            elif action == "node":
                snapshot.force_add_node(random_node(f"m{step}", dice), [random_pod(f"p{step}", dice)])
            elif action == "no node":
                snapshot.force_remove_node(name)
            elif action == "pod":
                snapshot.schedule_pod_on_any_node_matching(random_pod(f"p{step}", dice))
            elif action == "no pod":
                for each in snapshot.node_info(name).pods[:1]:
                    snapshot.unschedule_pod(each.namespace, each.name, name)
        except (SchedulingError, NotInSnapshotError):
            continue


def test_imports_stay_light():
    script = """
import sys, berth.api.quantity
assert "numpy" not in sys.modules
berth.ClusterSnapshot()
assert not {"redis", "celery", "aiohttp", "http", "jinja2", "berth_workers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert all(getattr(berth, name).__name__ == name for name in berth.__all__)
    assert not hasattr(berth, "Nothing")


def test_the_manuals_examples_print_what_it_says(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    examples = re.findall(
        r"```python\n(.*?)```\s+```text\n(.*?)```", text := (ROOT / "docs/library.md").read_text(), re.S
    )
    assert len(examples) == text.count("```python") >= 4
    names = {}
    for code, printed in examples:
        exec(code, names)
        assert capsys.readouterr().out == printed


def test_a_class_that_only_a_dumped_pod_shows_serves_later_pods():
    dumped = pod("old", 1, node="a", priorityClassName="high", priority=7, metadata={"uid": "u"})
    snapshot = ClusterSnapshot([node("a"), dumped])
    snapshot.schedule_pod(pod("new", 1, priorityClassName="high"), "a")
    assert [each.priority for each in snapshot.node_info("a").pods] == [7, 7]
