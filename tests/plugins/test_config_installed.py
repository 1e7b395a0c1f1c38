"""Plugins from other packages, and the service-affinity example as pip installs it."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from berth.errors import InputError
from berth.planner.verdict import feasible_slots, judge
from berth.plugins import configured
from berth.plugins.config import default_profiles, load_profiles, profiles_from
from berth.state.cluster import Cluster
from berth.state.records import Deleted
from tests.queue.live import Live
from tests.queue.test_no_lost_wake_up import churn_and_check
from tests.support.builders import ZONE, apart, listing, node, pod, records, service, term
from tests.support.processes import run_berth

EXAMPLE = Path(__file__).parents[2] / "examples/service-affinity"
WEB = {"app": "web"}
NODES = [node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"), node("nowhere")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, EXAMPLE], check=True)
    return target


@pytest.fixture
def profiles(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    return load_profiles(EXAMPLE / "scheduler.yaml")


def feasible(pending, profiles, cluster):
    slots = feasible_slots(judge(records(pending)[0], profiles.fallback, cluster))
    return sorted(cluster.nodes.names[slot] for slot in slots)


def test_the_command_finds_the_example_only_where_it_is_installed(site):
    pods = [pod(f"web-{index}", 3, labels=WEB) for index in range(2)]
    cluster = json.dumps(listing([*NODES, service("web", WEB), pod("first", 2, node="a1", labels=WEB), *pods]))
    command = ["simulate", "-f", "-", "--config", EXAMPLE / "scheduler.yaml", "-o", "json"]
    assert "no plugin named 'ServiceAffinity'" in run_berth(*command, stdin=cluster, expect=2).stderr
    result = json.loads(run_berth(*command, stdin=cluster, env={"PYTHONPATH": str(site)}).stdout)
    assert result["placements"] == {"default/web-0": "a2"}
    assert f"2 node(s) didn't match the Service's {ZONE}" in result["pending"]["default/web-1"]


@pytest.mark.parametrize(
    ("surroundings", "nodes"),
    [
        ([service("web", WEB)], ["a1", "a2", "b1", "nowhere"]),
        ([pod("peer", node="a1", labels=WEB)], ["a1", "a2", "b1", "nowhere"]),
        ([service("web", WEB), pod("peer", node="a1", labels=WEB)], ["a1", "a2"]),
        ([service("web", WEB), pod("peer", node="nowhere", labels=WEB)], ["a1", "a2", "b1", "nowhere"]),
        ([service("web", WEB), pod("peer", node="a1", labels=WEB, namespace="x")], ["a1", "a2", "b1", "nowhere"]),
        ([service("web", WEB, "x"), pod("peer", node="a1", labels=WEB)], ["a1", "a2", "b1", "nowhere"]),
    ],
)
def test_only_a_services_own_pods_tie_a_pod_down(profiles, surroundings, nodes):
    assert feasible(pod("p", labels=WEB), profiles, Cluster(records(*NODES, *surroundings))) == nodes


@pytest.mark.parametrize(
    ("more", "nodes"),
    [
        ({"labels": {"app": "other"}}, ["a1", "a2"]),
        ({"labels": WEB}, ["a1", "a2", "b1"]),
        ({"labels": WEB, "affinity": apart(term(WEB))}, ["a1", "a2"]),
    ],
)
def test_adding_or_removing_a_pod_in_place_equals_a_recount(profiles, more, nodes):
    before, added = [*NODES, service("web", WEB), pod("peer", node="a1", labels=WEB)], pod("added", node="b1", **more)
    cluster, pending = Cluster(records(*before)), pod("p", labels=WEB)
    assert feasible(pending, profiles, cluster) == ["a1", "a2"]
    with cluster.trial():
        cluster.apply(*records(added))
        assert feasible(pending, profiles, cluster) == nodes
        assert feasible(pending, profiles, Cluster(records(*before, added))) == nodes
        cluster.remove_pod("default/added")
        assert feasible(pending, profiles, cluster) == ["a1", "a2"]
        cluster.remove_pod("default/peer")
        assert len(feasible(pending, profiles, cluster)) == len(NODES)
    assert feasible(pending, profiles, cluster) == ["a1", "a2"]


def test_a_pod_that_the_example_holds_goes_when_its_last_peer_does(profiles):
    objects = node("a", 1, zone="a"), node("b", zone="b"), service("web", WEB), pod("peer", node="a", labels=WEB)
    live = Live(*objects, pod("p", 2, labels=WEB), profiles=profiles).settle()
    assert live.pod("p").node == ""
    live.change(Deleted(of_kind="Pod", key="default/peer"))
    assert live.settle().pod("p").node == "b"


def test_the_examples_hints_miss_nothing(profiles):
    for seed in random.Random(0).sample(range(10**6), 20):
        churn_and_check(seed, profiles, (0,))


def test_installed_packages_are_not_searched_for_built_in_names(monkeypatch):
    monkeypatch.delattr(configured, "installed_plugins")
    assert not profiles_from({"profiles": [{"plugins": {"score": {"disabled": [{"name": "*"}]}}}]}).fallback.scorers


_CHEAPEST = """
from berth.plugins.interface import Plugin

class Mine(Plugin):
    name = "Mine"

    def score(self, pod, cluster, nodes, feasible):
        return cluster.nodes.rate(cluster.nodes.label("price"), lambda price: 100 * (price == "spot"))[nodes]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a one-module package out as an installer does, and loads a profile that enables its plugin."""

    def load(source, version="1"):
        info = tmp_path / "mine.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(f"Name: mine\nVersion: {version}\n")
        (info / "entry_points.txt").write_text("[berth.plugins]\nMine = my_plugin:Mine\n")
        (tmp_path / "my_plugin.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return profiles_from({"profiles": [{"plugins": {"multiPoint": {"enabled": [{"name": "Mine", "weight": 5}]}}}]})

    yield load
    sys.modules.pop("my_plugin", None)


def test_an_installed_score_counts_with_its_weight(install):
    objects = node("roomy", 64), node("spot", 2, labels={"price": "spot"}), pod("p", 1)
    assert Live(*objects).settle().pod("p").node == "roomy"
    assert Live(*objects, profiles=install(_CHEAPEST)).settle().pod("p").node == "spot"


def test_another_version_of_a_plugin_is_another_fingerprint(install):
    assert len({each.fingerprint for each in (default_profiles(), install(_CHEAPEST), install(_CHEAPEST, "2"))}) == 3


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("import no_such_module", "my_plugin:Mine does not load: ModuleNotFoundError"),
        ("Mine = 3", "is not a subclass of"),
        (_CHEAPEST.replace('"Mine"', '"Other"'), "must have its entry point's name"),
        (_CHEAPEST + "    def __init__(self, args): 1 / 0", "Mine does not start: ZeroDivisionError"),
        (_CHEAPEST + "    class Args(Plugin.Args):\n        key: str", "Mine.key: is required"),
    ],
)
def test_a_broken_plugin_is_named_in_one_line(install, source, complaint):
    with pytest.raises(InputError, match=complaint):
        install(source)
