import json
from pathlib import Path

import pytest

from berth_workers.cli.main import main
from tests.multicluster.builders import EARLIER, binding, cluster, fresh, static
from tests.support.builders import listing, node, pod

EXAMPLES = Path(__file__).parents[2] / "examples" / "division"


@pytest.fixture
def run(tmp_path, capsys):
    def run(objects, *arguments, status=0):
        source = objects
        if isinstance(objects, list):
            source = tmp_path / "input.json"
            source.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        with pytest.raises(SystemExit) as ending:
            main(["divide", "-f", str(source), *arguments])
        assert ending.value.code == status
        return capsys.readouterr()

    return run


def items(printed):
    answer = json.loads(printed.out)
    assert (answer["apiVersion"], answer["kind"]) == ("v1", "List")
    return answer["items"]


def test_bindings_come_back_whole_and_in_order(run):
    first = binding(2, name="z", meta={"annotations": {"a": "b"}, "finalizers": ["f"]}, spec={"propagateDeps": True})
    first["status"] = {"aggregatedStatus": [{"clusterName": "a"}]}
    second = binding(9, held={"a": 1}, name="b") | {"kind": "ClusterResourceBinding"}
    suspended = binding(1, name="c", spec={"suspension": {"scheduling": True}})
    printed = run([cluster("a", 4), first, second, suspended], "-o", "json")
    done, failed, untouched = items(printed)
    assert done["spec"] == first["spec"] | {"clusters": [{"name": "a", "replicas": 2}]}
    assert (done["metadata"]["finalizers"], done["metadata"]["annotations"]["a"]) == (["f"], "b")
    assert done["status"]["aggregatedStatus"] == first["status"]["aggregatedStatus"]
    assert failed["spec"] == second["spec"]
    assert [each["status"]["conditions"][0]["reason"] for each in (done, failed)] == ["Success", "Unschedulable"]
    assert untouched == suspended
    assert "default/c is not divided: its scheduling is suspended" in printed.err


def test_the_output_read_again_stays_as_it_is(run):
    fleet = [cluster("a", 5), cluster("b", 9)]
    once = items(run([*fleet, binding(6, held={"a": 6}, **fresh())], "-o", "json"))
    assert once[0]["status"]["lastScheduledTime"] > EARLIER
    assert items(run([*fleet, *once], "-o", "json")) == once


@pytest.mark.parametrize(("arguments", "expected"), [((), [7, 5, 2]), (("--rounding", "floor"), [8, 4, 2])])
def test_rounding(run, arguments, expected):
    objects = [*map(cluster, "abc"), binding(14, static(("a", 3), ("b", 2), ("c", 1)))]
    (result,) = items(run(objects, "-o", "json", *arguments))
    assert [each["replicas"] for each in result["spec"]["clusters"]] == expected


def test_the_manual_shows_the_table_of_the_examples(run):
    table = run(EXAMPLES).out
    assert "has the untolerated taint maintenance:NoSchedule" in table
    assert table in (EXAMPLES.parents[1] / "docs" / "multicluster.md").read_text()


def test_the_table_warns_of_overfull_and_vanished_clusters_and_stays_short(run):
    fleet = [cluster(f"c{number:02}", 1) for number in range(30)]
    table = run([*fleet, binding(2, static(("c00", 1)), {"old\x1b[2J": 2})]).out
    assert "gets more than it has room for" in table
    assert "does not exist" in table
    assert "... and 9 more: matches no static weight" in table
    assert "\x1b" not in table


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([binding(-1)], "spec.replicas"),
        ([binding(2**31)], "spec.replicas"),
        ([binding(1, cpu="lots")], "'lots' is not a quantity"),
        ([binding(1, {"replicaSchedulingType": "Halved"})], "replicaSchedulingType"),
        ([binding(1, workloadAffinity={"affinity": {}})], "placement.workloadAffinity"),
        ([binding(1, spec={"clusters": [{"name": "a"}, {"name": "a"}]})], "lists a cluster twice"),
        ([cluster("a", 1), cluster("a", 2)], "differs from the object of the same name"),
        ([cluster("a") | {"kind": "CLUSTER"}], "did you mean Cluster?"),
        ([binding(1) | {"kind": "Resourcebinding"}], "did you mean ResourceBinding?"),
        ([cluster("")], "metadata.name"),
    ],
)
def test_bad_input_gets_one_line(run, objects, words):
    printed = run(objects, "-o", "json", status=2)
    assert printed.out == ""
    assert words in printed.err
    assert printed.err.count("\n") == 1


def test_other_kinds_are_passed_over(run):
    kinds = [
        ("cluster.x-k8s.io/v1beta1", "Cluster"),
        ("policy.karmada.io/v1alpha1", "ClusterOverridePolicy"),
        ("apps/v1", "DaemonSet"),
        ("v1", "Service"),
    ]
    others = [{"apiVersion": version, "kind": kind, "metadata": {"name": "x"}} for version, kind in kinds]
    printed = run([*others, binding(1)], "-o", "json")
    assert items(printed)[0]["status"]["conditions"][0]["message"] == "0/0 clusters are available: no cluster exists."
    assert printed.err == "The files hold no Karmada Cluster.\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, *objects):
        (tmp_path / name).write_text(json.dumps(listing(objects)))
        return tmp_path / name

    return save


def test_members_are_judged_by_their_nodes(run, saved):  # karmada#521
    small, large = (
        saved("a.json", *(node(f"n{at}", 8) for at in range(10))),
        saved("b.json", node("x", 16), node("y", 16)),
    )
    objects = [cluster("a", 80), cluster("b", 32), binding(1, cpu="12")]
    members = "--member", f"a={small}", "--member", f"b={large}"
    assert items(run(objects, "-o", "json"))[0]["spec"]["clusters"] == [{"name": "a", "replicas": 1}]
    assert items(run(objects, *members, "-o", "json"))[0]["spec"]["clusters"] == [{"name": "b", "replicas": 1}]
    assert "has no room: 0/10 nodes are available: 10 Insufficient cpu." in run(objects, *members).out


def test_the_example_member_has_less_room_than_its_summary(run):
    member = f"frankfurt={EXAMPLES.with_name('members') / 'frankfurt.yaml'}"
    web = items(run(EXAMPLES, "--member", member, "-o", "json"))[1]
    assert web["spec"]["clusters"] == [{"name": "dublin", "replicas": 5}, {"name": "frankfurt", "replicas": 7}]


def test_members_alone_make_a_fleet_and_may_come_in_several_files(run, saved):
    nodes, pods = saved("nodes.json", node("n", 8)), saved("pods.json", pod("p", 5, node="n"))
    printed = run(
        [binding(4)], "--member", f"a={nodes}", "--member", f"a={pods}", "--member", f"b={saved('none.json')}"
    )
    assert "the clusters have room for 3" in printed.out
    assert "The member b has no nodes" in printed.err


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("east", "expected NAME=FILE"),
        ("east=", "expected NAME=FILE"),
        ("easy=x", "no Cluster of that name; did you mean east?"),
        ("east=/no/such/file", "/no/such/file: No such file"),
    ],
)
def test_a_bad_member_is_named(run, option, words):
    assert words in run([cluster("east"), binding(1)], "--member", option, status=2).err


@pytest.fixture
def edited(tmp_path):
    def edit(old, new):
        text = "\n---\n".join(path.read_text() for path in sorted(EXAMPLES.iterdir()))
        assert old in text
        (source := tmp_path / "all.yaml").write_text(text.replace(old, new))
        return source

    return edit


def test_a_fault_that_only_a_member_sees_names_its_file(run, edited):
    source = edited("matchLabels: {app: web}", "matchLabels: 7")
    member = f"frankfurt={EXAMPLES.with_name('members') / 'frankfurt.yaml'}"
    complaint = run(source, "--member", member, "-o", "json", status=2).err
    assert "all.yaml, document 6 (Deployment shop/web): spec.selector.matchLabels" in complaint


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("resourceRequest:", "resourceRequests:", "Did you mean `resourceRequest`?"),
        ("replicas: 10", "replica: 10", "Did you mean `replicas`?"),
        ("replicas: 12", "replica: 12", "Did you mean `replicas`?"),
        ("resourceSummary:", "resourcesSummary:", "Did you mean `resourceSummary`?"),
        ("memory: 2Gi", "mem: 2Gi", "Did you mean `memory`?"),
        ("  resources:", "  resource:", "Did you mean `resources`?"),
        ("      containers:", "      tolerations: [{value: a}]\n      containers:", "should be Exists"),
        ("  resourceSelectors:", "  spreadConstraints: []\n  resourceSelectors:", "belongs under `placement`"),
    ],
)
def test_a_slip_is_reported_and_not_ignored(run, edited, old, new, words):
    assert words in run(edited(old, new), status=2).err


def test_a_summary_that_lacks_a_resource_is_named_as_the_cause(run, edited):
    assert "has no room: its resourceSummary has no allocatable pods" in run(edited(', pods: "220"', "")).out
