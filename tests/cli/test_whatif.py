import json
import re
import shlex
from pathlib import Path

import pytest

from berth_workers.cli.main import main
from tests.support.builders import ZONE, listing, node, pod, priority_class, thing
from tests.support.processes import run_berth
from tests.whatif.helpers import attach_limit, bound_in_zone, replica, storage_class, using, workload

ROOT = Path(__file__).parents[2]
CLUSTER = [node("a", zone="x"), node("b", zone="y"), replica("web-0", "a"), pod("bare", 1, node="a")]


@pytest.fixture
def saved(tmp_path):
    def save(name, *objects):
        (tmp_path / name).write_text(json.dumps(listing(objects)))
        return str(tmp_path / name)

    return save


@pytest.fixture
def ask(saved, capsys):
    """The JSON answer, or for exit 2 the complaint."""

    def run(objects, *arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(["whatif", *arguments, "-f", saved("cluster.json", *objects), "-o", "json"])
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        if status == 2:
            assert (printed.out, printed.err.count("\n")) == ("", 1)
        return printed.err if status == 2 else json.loads(printed.out)

    return run


def test_drain_prints_the_contracts_json():
    answer = json.loads(run_berth("whatif", "drain", "a", "-f", "-", "-o", "json", stdin=json.dumps(CLUSTER)).stdout)
    assert answer["moves"] == {"default/web-0": "b"}
    assert answer["blocked"] == {"default/bare": "it has no controller to replace it"}


def test_a_selector_chooses_nodes_and_fail_on_pending_exits_1(ask):
    assert ask(CLUSTER, "drain", "-l", f"{ZONE} in (x,z)", "--fail-on-pending", status=1)["nodes"] == ["a"]
    assert len(ask(CLUSTER, "drain", "a", "--ignore", "no-controller", "--fail-on-pending")["moves"]) == 2


def test_a_workload_that_is_not_counted_is_named_and_fails_the_check(ask):
    ray = thing("ray.io/v1", "RayJob", "train", spec={"template": {"spec": {"containers": []}}})
    assert list(ask([*CLUSTER, ray], "drain", "b", "--fail-on-pending", status=1)["unexpanded"]) == ["RayJob train"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["drain"], "name the nodes"),
        (["drain", "-l", " "], "name the nodes"),
        (["drain", "nowhere"], "no node named nowhere"),
        (["drain", "-l", "pool=none"], "no node matches"),
        (["drain", "-l", "a=(b"], "berth: --selector: "),
        (["drain", "a", "--report", "/no/such/folder/r.html"], "cannot write /no/such/folder/r.html"),
        (["scale-down", "nowhere"], "no node named nowhere"),
        (["scale-up", "--like", "nowhere"], "no node named nowhere"),
        (["scale-up", "--template", str(ROOT / "examples/whatif/release.yaml")], "there is no Node in"),
        (["capacity", "deployment/nothing"], "no Deployment default/nothing"),
        (["capacity", "missing.yaml"], "missing.yaml"),
        (["capacity", str(ROOT / "examples/whatif/templates.yaml")], "holds no pod or workload"),
    ],
)
def test_a_bad_question_gets_one_line(ask, arguments, complaint):
    assert complaint in ask(CLUSTER, *arguments, status=2)


def test_a_named_node_is_a_candidate_however_full(ask):
    objects = [node("a"), node("b", 8), replica("web-0", "a", 3), replica("db-0", "b", 5)]
    assert ask(objects, "scale-down")["remove"] == []
    assert ask(objects, "scale-down", "a") == {"remove": ["a"], "moves": {"default/web-0": "b"}, "kept": {}}


def test_scale_up_reads_templates(ask, saved):
    answer = ask([pod("one", 3), pod("two", 3), pod("huge", 9)], "scale-up", "--template", saved("t.json", node("m")))
    assert (answer["templates"]["m"]["nodes"], list(answer["unhelped"])) == (2, ["default/huge"])


def test_each_subject_of_a_file_is_counted_alone_with_the_clusters_defaults(ask, saved):
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    objects = [node("a", 8), thing("v1", "LimitRange", "l", "default", spec=limits), priority_class("high", 1)]
    job = thing(
        "batch/v1", "CronJob", "nightly", spec={"jobTemplate": {"spec": {"template": {"spec": pod("p", 4)["spec"]}}}}
    )
    subjects = [workload("Deployment", "web", 1, 3), workload("DaemonSet", "agent"), job]
    file = saved("new.json", *subjects, pod("plain", priorityClassName="high"))
    found = {each["subject"]: each["copies"] for each in ask(objects, "capacity", file)["capacity"]}
    assert found == {"Deployment default/web": 8, "CronJob default/nightly": 2, "Pod default/plain": 4}
    (stopped, *_) = ask(objects, "capacity", file, "--max", "3")["capacity"]
    assert (stopped["copies"], stopped["exact"]) == (3, False)


def test_a_workload_that_is_known_by_its_pods_gets_new_volumes(ask):
    objects = [node("a", zone="a"), node("b", zone="b"), attach_limit("b", 2), storage_class()]
    objects += [*bound_in_zone("data-db-0", "a"), replica("db-0", "a", owner="StatefulSet", volumes=using("data-db-0"))]
    assert ask(objects, "capacity", "sts/db")["capacity"][0]["nodes"] == {"a": 3, "b": 2}


def test_the_manuals_examples_print_what_it_says(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```console\n\$ berth (.*?[^\\])\n(.*?)```", (ROOT / "docs/whatif.md").read_text(), re.S)
    assert len(examples) == 4
    for command, printed in examples:
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(command.replace("\\\n", "")))
        assert capsys.readouterr().out == printed


def test_a_subject_in_another_namespace_is_pointed_out(ask):
    assert "There is one with -n default" in ask(CLUSTER, "capacity", "pod/bare", "-n", "shop", status=2)


def test_a_node_typed_without_a_pod_count_is_pointed_out():
    typed = thing("v1", "Node", "typed", status={"allocatable": {"cpu": 4}})
    ended = run_berth("whatif", "drain", "a", "-f", "-", "-o", "json", stdin=json.dumps([*CLUSTER, typed]))
    assert "node typed takes no pod: it has no `pods` in status.allocatable" in ended.stderr
    assert json.loads(ended.stdout)["moves"] == {"default/web-0": "b"}


def test_a_drain_says_when_it_ranked_nodes_by_resources_alone(ask, monkeypatch):
    liking = {"weight": 100, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["z"]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [liking]}}
    objects = [node("a"), node("roomy", 64), node("liked", 2, zone="z"), replica("web-0", "a", affinity=affinity)]
    answer = ask(objects, "drain", "a")
    assert (answer["moves"], answer["fullyScored"]) == ({"default/web-0": "liked"}, True)
    monkeypatch.setattr("berth.whatif.drain.MOST_SCORED", 0)
    answer = ask(objects, "drain", "a")
    assert (answer["moves"], answer["fullyScored"]) == ({"default/web-0": "roomy"}, False)
