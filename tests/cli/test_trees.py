"""Trees in the answers of `simulate` and `explain`."""

import json
from pathlib import Path

import pytest

from berth_workers.cli.main import main
from tests.support.builders import listing, node, pod
from tests.support.gangs import RACK, composite, gang, group, member

EXAMPLES = Path(__file__).parents[2] / "examples" / "gangs"


@pytest.fixture
def answer(capsys, tmp_path):
    def run(command, objects, *more):
        file = objects if isinstance(objects, Path) else tmp_path / "cluster.json"
        if file is not objects:
            file.write_text(json.dumps(listing(objects)))
        with pytest.raises(SystemExit) as stop:
            main([command, "-f", str(file), *more])
        assert not stop.value.code
        text = capsys.readouterr().out
        return json.loads(text) if "json" in more else text

    return run


def short_tree():
    machines = [node(f"n{index}", 1, labels={RACK: "ab"[index // 3]}) for index in range(4)]
    return [*machines, composite("top", 2), *gang("big", 4, parent="top", key=RACK), *gang("small", 1, parent="top")]


def test_explain_draws_the_tree_and_marks_the_group_that_falls_short(answer):
    lines = answer("explain", short_tree()).splitlines()
    assert lines[0] == "CompositePodGroup default/top needs 2 of its 2 groups: 5 pending"
    assert lines[1] == f"├─ PodGroup default/big needs 4 in one {RACK}: 4 pending  <- 1 short"
    assert "3 Insufficient cpu" in lines[2]
    assert lines[3] == "└─ PodGroup default/small needs 1: 1 pending"


def test_a_member_that_fits_alone_gets_its_trees_answer(answer):
    found = answer("explain", short_tree(), "small-0", "-o", "json")
    (member_answer,), (tree,) = found["pods"], found["trees"]
    assert len(member_answer["feasible"]) == 4
    assert member_answer["best"] is None
    assert member_answer["message"].startswith("PodGroup default/big is 1 member short")
    assert [(each["name"], each["shortBy"]) for each in tree["children"]] == [("big", 1), ("small", None)]


def test_explain_names_a_trees_victims(answer):
    objects = [node("n0", 1), node("n1", 1), pod("low", 1, node="n0"), *gang("g", 2, priority=9)]
    found = answer("explain", objects, "-o", "json")
    assert found["trees"][0]["preemption"]["victims"] == ["default/low"]
    assert {each["preemption"]["node"] for each in found["pods"]} == {"n0", "n1"}
    assert "PodGroup default/g would preempt default/low." in answer("explain", objects)


def test_explain_says_how_many_members_have_yet_to_come_and_what_is_missing(answer):
    objects = [node("n"), group("g", 5), member("p", "g"), *gang("orphan", 1, parent="gone")]
    missing, incomplete = sorted(answer("explain", objects, "-o", "json")["trees"], key=lambda each: -len(each["name"]))
    assert (incomplete["shortBy"], incomplete["why"]) == (4, "waiting for PodGroup default/g to have 5 members")
    assert (missing["minimum"], [each["name"] for each in missing["children"]]) == (None, ["orphan"])


def test_the_example_places_each_stage_in_a_rack_and_holds_the_training_job(answer):
    found = answer("simulate", EXAMPLES, "-o", "json")
    serving, training = found["trees"]
    assert {each["name"]: each["domains"] for each in serving["children"]} == {
        "decode": ["rack-a"],
        "prefill": ["rack-b"],
    }
    assert (training["met"], training["pending"], training["notEnforced"]) == (False, 4, ["queue research"])


def test_a_wide_tree_is_cut_to_the_groups_that_have_something_to_say(answer):
    children = [each for index in range(100) for each in gang(f"c{index:03}", 1, parent="top")]
    text = answer("explain", [node("n", 99), composite("top", 100), *children])
    assert len(text.splitlines()) < 10
    assert "<- 1 short" in text
