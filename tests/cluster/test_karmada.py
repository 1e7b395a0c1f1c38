"""`berth run --karmada` and `--member` on a real API server, with small CRDs standing in for Karmada's."""

import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime

import pytest
import urllib3
import yaml

from berth.multicluster.bindings import APPLIED_PLACEMENT
from berth_workers.programs import find
from tests.multicluster import builders
from tests.multicluster.builders import DUPLICATED, DYNAMIC, binding, claimed
from tests.support.builders import listing, namespace, node, pod, thing
from tests.support.processes import ROOT, free_port, run, run_berth, wait_until


@pytest.fixture
def plane(cluster):
    builders.install_crds(cluster)
    return cluster


def shares(obj):
    return {each["name"]: each.get("replicas", 0) for each in obj["spec"].get("clusters", ())}


def reason(obj):
    """Of a success, only once the scheduler has seen the latest edit."""
    status = obj.get("status", {})
    found = next((each["reason"] for each in status.get("conditions", ()) if each["type"] == "Scheduled"), None)
    behind = status.get("schedulerObservedGeneration") != obj["metadata"]["generation"]
    return None if found == "Success" and behind else found


def becomes(plane, name, wanted, why="Success", kind="ResourceBinding"):
    def look():
        obj = plane.get(kind, name)
        return obj if (shares(obj), reason(obj)) == (wanted, why) else None

    return wait_until(look, f"{name} to be {why} with {wanted}")


def report(plane, name, **summary):
    plane.patch("Cluster", name, {"status": {"resourceSummary": summary}}, subresource="status")


def test_bindings_follow_their_replicas_placement_and_clusters(plane, berth):
    role = claimed(binding(0, DUPLICATED, name="role", cpu=None)) | {"kind": "ClusterResourceBinding"}
    del role["metadata"]["namespace"]
    theirs = claimed(binding(1, name="theirs", spec={"schedulerName": "default-scheduler"}))
    other = {"type": "FullyApplied", "status": "False", "reason": "Waiting", "message": "m"}
    web = claimed(binding(4, meta={"annotations": {"note": "kept"}}, status={"conditions": [other]}))
    plane.create_all([builders.cluster("a", 100), builders.cluster("b", 300), web, role, theirs, pod("template", 1)])
    untouched = [plane.get("ResourceBinding", "theirs"), plane.get("Pod", "template")]
    port, live = free_port(), ("--kubeconfig", plane.kubeconfig)
    berth("run", "--karmada", *live, "--metrics-port", port)

    done = becomes(plane, "web", {"a": 1, "b": 3})
    assert json.loads(done["metadata"]["annotations"].pop(APPLIED_PLACEMENT)) == {"replicaScheduling": DYNAMIC}
    assert (done["metadata"]["annotations"], done["status"]["conditions"][0]) == ({"note": "kept"}, other)
    becomes(plane, "role", {"a": 0, "b": 0}, kind="ClusterResourceBinding")

    plane.patch("ResourceBinding", "web", {"spec": {"replicas": 8}})
    becomes(plane, "web", {"a": 2, "b": 6})
    plane.create(builders.cluster("c", 5))
    becomes(plane, "role", {"a": 0, "b": 0, "c": 0}, kind="ClusterResourceBinding")
    plane.patch("ResourceBinding", "web", {"spec": {"placement": {"clusterAffinity": {"exclude": ["a"]}}}})
    becomes(plane, "web", {"b": 8})

    # A cluster that cannot be read keeps what it has.
    report(plane, "b", allocated={"cpu": "plenty"})
    plane.patch("ResourceBinding", "web", {"spec": {"replicas": 9}})
    wait_until(lambda: sum(shares(plane.get("ResourceBinding", "web")).values()) == 9, "one more replica")
    assert shares(plane.get("ResourceBinding", "web"))["b"] >= 8

    plane.delete("Cluster", "b")
    wait_until(lambda: reason(plane.get("ResourceBinding", "web")) == "Unschedulable", "the lack of room")
    report(plane, "c", allocatable={"cpu": "9"})
    becomes(plane, "web", {"c": 9})
    plane.delete("Cluster", "c")
    becomes(plane, "web", {}, "NoClusterFit")

    assert [plane.get("ResourceBinding", "theirs"), plane.get("Pod", "template")] == untouched
    metrics = f"http://127.0.0.1:{port}/metrics"
    wait_until(lambda: b'result="NoClusterFit"' in urllib3.request("GET", metrics).data, "the divisions' counter")
    plane.create(node("n1"))
    assert plane.wait_for_placements(1) == {"default/template": "n1"}


def test_a_burst_overfills_nothing_through_edits_a_pause_and_a_restart(plane, berth):  # karmada#1385
    def outcome(successes, total):
        found = plane.list("ResourceBinding")
        wanted = +Counter(Success=successes, Unschedulable=total - successes)
        return Counter(map(reason, found)) == wanted and sum((Counter(shares(each)) for each in found), Counter())

    def add(numbers):
        plane.create_all([claimed(binding(1, name=f"w{number}")) for number in numbers])

    plane.create_all([builders.cluster("a", 2), builders.cluster("b", 2)])
    live = "--kubeconfig", plane.kubeconfig
    first = berth("run", "--karmada", *live)
    add([0])
    wait_until(lambda: outcome(1, 1), "the first binding")
    add(range(1, 20))
    for turn in range(3):  # Some of these come between a division and its patch.
        for number in range(20):
            plane.patch("ResourceBinding", f"w{number}", {"metadata": {"labels": {"turn": str(turn)}}})
    assert wait_until(lambda: outcome(4, 20), "four to fit") == {"a": 2, "b": 2}

    run_berth("pause", *live)
    assert first.stop() == 0
    add([20])
    second = berth("run", "--karmada", *live)
    second.wait_until(lambda: "scheduling is paused" in second.log(), "the pause")
    assert reason(plane.get("ResourceBinding", "w20")) is None
    run_berth("resume", *live)
    assert wait_until(lambda: outcome(4, 21), "the successor's answer") == {"a": 2, "b": 2}

    report(plane, "a", allocatable={"cpu": "5"}, allocated={"cpu": "2"})
    assert wait_until(lambda: outcome(7, 21), "three more to fit") == {"a": 5, "b": 2}


def test_the_chart_grants_each_role_its_part(plane, berth, redis_url, tmp_path):
    def helm(*arguments):
        env = {"KUBECONFIG": plane.kubeconfig, "KUBECACHEDIR": tmp_path, "HELM_CACHE_HOME": tmp_path}
        return run(find("helm"), *arguments, "berth", ROOT / "infra/chart", env=env).stdout

    assert "karmada" not in helm("template").lower()
    apart = yaml.safe_load_all(helm("template", "--set", "karmada.enabled=true,karmada.kubeconfigSecret=plane"))
    holders = {each["metadata"]["name"] for each in apart if each and "'secretName': 'plane'" in str(each)}
    assert holders == {"berth-informer", "berth-queue-owner", "berth-binder"}

    helm("install", "--set", "karmada.enabled=true")
    plane.create_all([builders.cluster("a"), claimed(binding(2, spec={"schedulerName": ""}))])
    for role in ("informer", "queue-owner", "binder"):
        kubeconfig = plane.kubeconfig_for(plane.account_token(f"berth-{role}"))
        env = {"BERTH_NAMESPACE": "default", "BERTH_SCHEDULER_NAME": "default-scheduler"}
        berth(role, "--karmada", "--kubeconfig", kubeconfig, "--redis", redis_url, env=env)
    becomes(plane, "web", {"a": 2})


def test_it_does_not_share_a_name_with_karmadas_own_scheduler(plane, berth):
    def renew_until_refused():
        renewal = {"holderIdentity": "karmada", "renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
        plane.patch("Lease", "karmada-scheduler", {"spec": renewal | {"leaseDurationSeconds": 15}}, "karmada-system")
        return process and not process.running

    plane.create(namespace("karmada-system"))
    plane.create(thing("coordination.k8s.io/v1", "Lease", "karmada-scheduler", "karmada-system", spec={}))
    process = None
    renew_until_refused()
    process = berth("run", "--karmada", "--kubeconfig", plane.kubeconfig, "--scheduler-name", "default-scheduler")
    wait_until(renew_until_refused)
    assert process.wait() == 2
    assert "karmada-scheduler also serves default-scheduler" in process.log()


def test_a_server_without_karmada_is_refused(fresh_cluster):
    refused = run_berth("run", "--karmada", "--kubeconfig", fresh_cluster.kubeconfig, expect=2)
    assert "does not serve clusters.cluster.karmada.io" in refused.stderr


def test_a_member_can_be_a_live_cluster(cluster, tmp_path):
    cluster.create_all([node("n1", 8), node("n2", 8), pod("running", 4, node="n1")])
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["contexts"][0]["name"], config["current-context"] = "a", "elsewhere"
    (tmp_path / "members").write_text(yaml.safe_dump(config))
    workload = json.dumps(listing([builders.cluster("a", 12), builders.cluster("b", 12), binding(3, cpu="6")]))
    for kubeconfig in (cluster.kubeconfig, tmp_path / "members"):
        printed = run_berth("divide", "-f", "-", "--member", f"a={kubeconfig}", "-o", "json", stdin=workload)
        assert shares(json.loads(printed.stdout)["items"][0]) == {"a": 1, "b": 2}


def test_no_role_imports_karmada_unasked():
    code = """
import sys
from berth_workers.settings import load_settings
from berth_workers.supervisor.run import _preload
settings = load_settings()
_preload(settings), settings.resources
print([name for name in sys.modules if "karmada" in name or "multicluster" in name])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
