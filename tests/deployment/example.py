"""What scheduling examples/cluster must give."""

import yaml

from tests.support.processes import ROOT

FOLDER = ROOT / "examples" / "cluster"
PLACED = 7


def objects():
    return [obj for file in sorted(FOLDER.iterdir()) for obj in yaml.safe_load_all(file.read_text())]


def assert_placed_by_its_rules(placements):
    home = {key.removeprefix("default/"): node for key, node in placements.items()}
    assert sorted(home[f"web-{i}"][0] for i in range(3)) == ["a", "b", "c"]
    assert {home["db-0"], home["db-1"]} == {"a1", "b1"}
    assert (home["metrics"], home["train"]) == ("b1", "gpu1")
    assert "report" not in home


def assert_scheduled(cluster):
    assert_placed_by_its_rules(cluster.wait_for_placements(PLACED + 1, timeout=120))  # one was running already
    condition = cluster.wait_until(lambda: cluster.scheduled_condition("report"), "a word on the pending pod")
    assert (condition["reason"], "Insufficient cpu" in condition["message"]) == ("Unschedulable", True)
