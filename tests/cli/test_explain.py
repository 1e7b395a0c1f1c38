import json

from tests.api.workloads import workload
from tests.support.builders import listing, node, pod, taint, thing
from tests.support.processes import run_berth

NODES = [node("n1", "1"), node("n2", "2"), node("n3", "8", taints=[taint("gpu")])]


def explain(objects, *arguments, **options):
    return run_berth("explain", "-f", "-", *arguments, stdin=json.dumps(listing(objects)), **options)


def test_json_is_the_contracts():
    objects = [*NODES, pod("web", "1500m"), pod("big", "3"), thing("ray.io/v1", "RayJob", "train")]
    answer = json.loads(explain(objects, "-o", "json").stdout)
    web, big = answer["pods"]
    assert (web["name"], web["feasible"], web["message"], web["preemption"]) == ("web", ["n2"], None, None)
    assert web["rejected"]["n1"] == ["Insufficient cpu"]
    assert web["scores"]["n2"]["NodeResourcesFit"] > 0
    assert big["message"].startswith("0/3 nodes are available: ")
    assert list(answer["unexpanded"]) == ["RayJob train"]
    assert json.loads(explain(NODES, "-o", "json").stdout) == {"pods": []}


def test_pods_that_fail_alike_are_explained_once_with_their_nearest_miss():
    lines = explain([*NODES, workload("Deployment", "big", 5, cpu="2250m"), pod("web", "1500m")]).stdout.splitlines()
    words = [" ".join(line.split()) for line in lines if line]
    assert words[:5] == [
        "POD NODES THAT FIT BEST",
        "default/web 1 n2",
        "default/big-0, default/big-1 and 3 more: 0 of 3 nodes fit",
        "RULE REJECTS WHY",
        "NodeResourcesFit 2 Insufficient cpu",
    ]
    assert words[5].startswith("TaintToleration 1 node(s) had untolerated taint")
    assert words[6:] == [
        "Nearest miss: n2 is short by 250m CPU.",
        "6 pending pods, each judged alone: 1 with a place, 5 without.",
    ]


def test_a_named_pod_shows_its_scores_its_victims_or_its_gate():
    objects = [*NODES, pod("web", "100m"), pod("old", "1", node="n2"), pod("urgent", "2", priority=9)]
    objects += [pod("gated", schedulingGates=[{"name": "quota"}]), pod("other")]
    text = explain(objects, "web", "default/urgent", "gated").stdout
    assert "default/web: 2 of 3 nodes fit" in text
    assert "It would go to n1." in text
    assert "NodeResourcesBalancedAllocation" in text
    assert "It would preempt default/old on n2." in text
    assert "quota" in text
    assert "other" not in text


def test_a_pod_that_is_not_there_is_bad_input():
    done = explain(NODES, "web", "-o", "json", expect=2)
    assert (done.stdout, done.stderr) == ("", "berth: there is no pod named web\n")


def test_a_live_clusters_pod(cluster):
    cluster.create_all([*NODES, pod("big", "2250m")])
    text = run_berth("explain", "big", "--kubeconfig", cluster.kubeconfig).stdout
    assert "Nearest miss: n2 is short by 250m CPU." in text
