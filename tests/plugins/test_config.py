"""Reading a KubeSchedulerConfiguration: merging, arguments, refusals and the fingerprint."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from berth.errors import InputError
from berth.plugins.config import default_profiles, load_profiles, profiles_from
from berth.whatif.explain import explain
from berth.whatif.simulate import simulate
from berth_workers.programs import find
from tests.support import builders as make
from tests.support.builders import GPU, REQUIRED, ZONE, node, pod, records

HEAD = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
EXAMPLES = Path(__file__).parents[2] / "examples"
FIT = "NodeResourcesFit"


def on(*names, **weights):
    return {"enabled": [*({"name": name} for name in names), *({"name": n, "weight": w} for n, w in weights.items())]}


def off(*names):
    return {"disabled": [{"name": name} for name in names]}


def with_plugins(**points):
    return {"profiles": [{"plugins": points}]}


def with_args(name, **args):
    return {"profiles": [{"pluginConfig": [{"name": name, "args": args}]}]}


def profile(**points):
    return profiles_from(with_plugins(**points)).fallback


def filters(of):
    return [plugin.name for plugin in of.filters]


def weights(of):
    return {plugin.name: weight for plugin, weight in of.scorers}


DEFAULT = default_profiles().fallback


def test_the_default_weights_are_kube_schedulers():
    assert weights(DEFAULT) == {
        "TaintToleration": 3,
        "NodeAffinity": 2,
        FIT: 1,
        "PodTopologySpread": 2,
        "InterPodAffinity": 2,
        "NodeResourcesBalancedAllocation": 1,
        "ImageLocality": 1,
    }


def test_no_file_costs_no_reader_and_no_configuration_model():
    check = "from berth.plugins.config import load_profiles; import sys; load_profiles(None); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout.split()
    assert not {"yaml", "berth.api.configuration", "berth.plugins.installed"} & set(loaded)


@pytest.mark.parametrize(
    ("points", "changed"),
    [
        ({"multiPoint": on(ImageLocality=7)}, {"ImageLocality": 7}),
        ({"score": on(ImageLocality=7)}, {"ImageLocality": 7}),
        ({"multiPoint": on(ImageLocality=7), "score": on(ImageLocality=4)}, {"ImageLocality": 4}),
        ({"multiPoint": on("TaintToleration")}, {"TaintToleration": 1}),
        ({"score": on(TaintToleration=0)}, {"TaintToleration": 1}),
        ({"filter": on(TaintToleration=9)}, {}),
        ({"score": off("ImageLocality")}, {"ImageLocality": None}),
        ({"multiPoint": off("ImageLocality")}, {"ImageLocality": None}),
        ({"multiPoint": off("ImageLocality"), "score": on(ImageLocality=2)}, {"ImageLocality": 2}),
        ({"score": off("NodeAffinity") | on(NodeAffinity=5)}, {"NodeAffinity": 5}),
        ({"score": off("*") | on(NodeAffinity=5)}, dict.fromkeys(weights(DEFAULT)) | {"NodeAffinity": 5}),
        ({"preScore": off("*"), "score": off("*")}, dict.fromkeys(weights(DEFAULT))),
    ],
)
def test_weights_merge_with_the_defaults(points, changed):
    expected = {name: weight for name, weight in (weights(DEFAULT) | changed).items() if weight}
    assert weights(profile(**points)) == expected


def test_filters_are_ordered_as_upstream_orders_them():
    others = [name for name in filters(DEFAULT) if name not in (FIT, "NodePorts")]
    assert filters(profile(multiPoint=on(FIT))) == filters(DEFAULT)
    assert filters(profile(filter=on(FIT, "NodePorts"))) == [FIT, "NodePorts", *others]
    assert filters(profile(filter=off("NodePorts") | on("NodePorts", FIT))) == [FIT, *others, "NodePorts"]
    assert filters(profile(multiPoint=off("NodePorts", FIT) | on(FIT, "NodePorts"))) == [*others, FIT, "NodePorts"]


def test_a_profile_can_start_from_nothing_but_still_holds_resource_claims():
    bare = profile(multiPoint=off("*") | on("PrioritySort", "DefaultBinder", FIT))
    assert (bare.gates, filters(bare), weights(bare), bare.preempts) == ((), [FIT, "DynamicResources"], {FIT: 1}, False)


@pytest.mark.parametrize("points", [{"postFilter": off("*")}, {"multiPoint": off("DefaultPreemption")}])
def test_preemption_can_be_turned_off(points):
    cluster = records(node("n1"), pod("old", 4, node="n1"), pod("urgent", 4, priority=9))
    assert simulate(cluster, default_profiles()).preempted == ["default/old"]
    assert simulate(cluster, profiles_from(with_plugins(**points))).preempted == []


def judged(configuration, *objects):
    return next(explain(records(*objects), profiles_from(configuration), [make.key(objects[-1])])).as_json()


def test_a_plugin_that_is_off_at_filter_alone_still_prefilters():
    nodes, filter_off = (node("n1"), node("n2")), with_plugins(filter=off("NodeAffinity"))
    assert judged(filter_off, *nodes, pod("p", nodeSelector={"no": "such"}))["feasible"] == ["n1", "n2"]
    pinned = pod("p", affinity=make.pinned_to("n2"))
    assert judged(filter_off, *nodes, pinned)["feasible"] == ["n2"]
    assert judged(with_plugins(multiPoint=off("NodeAffinity")), *nodes, pinned)["feasible"] == ["n1", "n2"]


@pytest.mark.parametrize(
    ("strategy", "score"),
    [
        ({"type": "LeastAllocated"}, 75),
        ({"type": "MostAllocated"}, 25),
        (
            {
                "type": "RequestedToCapacityRatio",
                "requestedToCapacityRatio": {
                    "shape": [{"utilization": 0, "score": 0}, {"utilization": 50, "score": 10}]
                },
            },
            50,
        ),
    ],
)
def test_each_scoring_strategy_reaches_the_plugin(strategy, score):
    configuration = with_args(FIT, scoringStrategy=strategy | {"resources": [{"name": "cpu", "weight": 1}]})
    assert judged(configuration, node("n1"), node("n2"), pod("p", 1))["scores"]["n1"][FIT] == score


_IN_ZONE_B = {"nodeSelectorTerms": [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]}
_EVEN_ZONES = [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}]


@pytest.mark.parametrize(
    ("configuration", "requests", "feasible"),
    [
        ({}, {}, ["a", "b"]),
        ({}, {GPU: 1}, []),
        (with_args(FIT, ignoredResources=[GPU]), {GPU: 1}, ["a", "b"]),
        (with_args(FIT, ignoredResourceGroups=["nvidia.com"]), {GPU: 1}, ["a", "b"]),
        (with_args("NodeAffinity", addedAffinity={REQUIRED: _IN_ZONE_B}), {}, ["b"]),
        (with_args("PodTopologySpread", defaultingType="List", defaultConstraints=_EVEN_ZONES), {}, ["b"]),
    ],
)
def test_arguments_change_where_a_pod_fits(configuration, requests, feasible):
    web = {"app": "web"}
    cluster = node("a", zone="a"), node("b", zone="b"), make.service("web", web), pod("old", node="a", labels=web)
    assert judged(configuration, *cluster, pod("p", labels=web, requests=requests))["feasible"] == feasible


@pytest.mark.parametrize(("weight", "score"), [(1, 200), (0, 0)])
def test_the_hard_affinity_weight_reaches_the_plugin(weight, score):
    wanting = pod("old", node="n1", affinity=make.near(make.term({"app": "web"})))
    objects = node("n1"), node("n2"), wanting, pod("p", labels={"app": "web"})
    scores = judged(with_args("InterPodAffinity", hardPodAffinityWeight=weight), *objects)["scores"]
    assert scores["n1"].get("InterPodAffinity", 0) == score


@pytest.mark.parametrize(
    ("names", "fallback"),
    [(["a", "b"], "a"), (["a", "default-scheduler"], "default-scheduler"), (["default-scheduler", "berth"], "berth")],
)
def test_a_pod_gets_its_schedulers_profile_or_the_fallback(names, fallback):
    profiles = profiles_from({"profiles": [{"schedulerName": name} for name in names]})
    for name in [*names, "stranger"]:
        assert (
            profiles.of(records(pod("p", scheduler=name))[0]) is profiles.by_name[name if name in names else fallback]
        )


def test_backoff_is_read():
    profiles = profiles_from({"podInitialBackoffSeconds": 2, "podMaxBackoffSeconds": 60})
    assert (profiles.initial_backoff, profiles.max_backoff) == (2, 60)


@pytest.mark.parametrize(
    "harmless",
    [
        {},
        {"profiles": None, "extenders": [], "leaderElection": None},
        {"percentageOfNodesToScore": 50, "parallelism": 64, "enableProfiling": False, "delayCacheUntilActive": True},
        {"clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf", "qps": 1e5, "burst": 100}},
        {"leaderElection": {"leaderElect": False, "leaseDuration": "15s"}},
        {"profiles": [{"schedulerName": "other", "percentageOfNodesToScore": 5, "plugins": {"score": None}}]},
        with_plugins(multiPoint=off("EBSLimits", "GCEPDLimits"), queueSort=on("PrioritySort"), permit=off("*")),
        with_args("DefaultPreemption", minCandidateNodesAbsolute=5, kind="DefaultPreemptionArgs"),
        with_args("InterPodAffinity", hardPodAffinityWeight=1, apiVersion=HEAD["apiVersion"]),
        {"profiles": [{"pluginConfig": [{"name": FIT, "args": None}]}]},
    ],
)
def test_settings_that_change_no_decision_are_accepted(harmless):
    assert profiles_from(harmless).fingerprint == default_profiles().fingerprint


def test_kube_schedulers_own_full_default_file_is_accepted(tmp_path):
    file = tmp_path / "written.yaml"
    # It writes the file and ends before it would connect.
    options = ["--master=http://127.0.0.1:1", "--secure-port=0", f"--write-config-to={file}"]
    subprocess.run([find("kube-scheduler"), *options], capture_output=True, check=True, timeout=120)
    written = load_profiles(file).fallback
    assert (filters(written), weights(written), written.preempts) == (filters(DEFAULT), weights(DEFAULT), True)


@pytest.mark.parametrize(
    ("configuration", "complaint"),
    [
        ({"extenders": [{"urlPrefix": "http://127.0.0.1:1"}]}, "extenders: Berth calls no extenders"),
        (
            {"apiVersion": "kubescheduler.config.k8s.io/v1beta3"},
            "apiVersion: should be kubescheduler.config.k8s.io/v1,",
        ),
        ({"profile": []}, "profile: is not a known field"),
        ({"profiles": "berth"}, "profiles: should be a list"),
        ({"podInitialBackoffSeconds": 0}, "podInitialBackoffSeconds: should be greater than 0"),
        ({"podInitialBackoffSeconds": 11}, "podMaxBackoffSeconds is less than podInitialBackoffSeconds"),
        ({"profiles": [{"schedulerName": "a"}, {}]}, "profiles[1].schedulerName: is required"),
        ({"profiles": [{"schedulerName": "a"}] * 2}, "profiles[1].schedulerName: 'a' has a profile already"),
        (with_plugins(scores=on(FIT)), "profiles[0].plugins: 'scores' is not an extension point"),
        (with_plugins(score={"enable": []}), "plugins.score.enable: is not a known field"),
        (with_plugins(multiPoint=on("Coscheduling")), "enabled[0]: Berth has no plugin named 'Coscheduling'"),
        (with_plugins(score=on("NodeResourceFit")), "Did you mean NodeResourcesFit?"),
        (with_plugins(score=off("imageLocality")), "Did you mean ImageLocality?"),
        (with_plugins(score=on("SelectorSpread")), "no plugin named 'SelectorSpread'"),
        (with_plugins(score=on("NodePorts")), "NodePorts is not a score plugin"),
        (with_plugins(score=on(FIT, FIT)), "enabled[1]: NodeResourcesFit is enabled twice"),
        (with_plugins(score=on(ImageLocality=-1)), "weight: should be greater than or equal to 0"),
        (with_plugins(queueSort=off("*")), "PrioritySort must stay enabled at queueSort"),
        (with_plugins(multiPoint=off("DefaultBinder")), "DefaultBinder must stay enabled at bind"),
        (with_plugins(multiPoint=off("GangScheduling")), "cannot turn GangScheduling off"),
        (with_args("NodeResourceFit"), "pluginConfig[0]: Berth has no plugin named 'NodeResourceFit'"),
        (with_args(FIT, scoringStrategy={"typ": "MostAllocated"}), "args.scoringStrategy.typ: is not a known field"),
        (with_args(FIT, scoringStrategy={"type": "Most"}), "args.scoringStrategy.type: should be 'LeastAllocated'"),
        (with_args(FIT, kind="NodeAffinityArgs"), "should be NodeResourcesFitArgs"),
        (with_args("NodePorts", anything=1), "args.anything: is not a known field"),
        (with_args("PodTopologySpread", defaultConstraints=_EVEN_ZONES), "need defaultingType: List"),
        ({"profiles": [{"pluginConfig": [{"name": FIT}] * 2}]}, "NodeResourcesFit has arguments already"),
    ],
)
def test_a_mistake_or_a_missing_feature_is_refused_by_name(configuration, complaint):
    with pytest.raises(InputError) as refusal:
        profiles_from(configuration)
    assert complaint in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_file_is_read_however_it_was_saved(tmp_path, dump, encoding):
    file = tmp_path / "scheduler.conf"
    file.write_text(dump(HEAD | with_plugins(score=on(ImageLocality=7))), encoding, newline="\r\n")
    assert weights(load_profiles(file).fallback)["ImageLocality"] == 7


@pytest.mark.parametrize(
    ("documents", "complaint"),
    [(None, "No such file"), ([], "no documents"), ([node("n1")], "not 0"), ([HEAD] * 2, "not 2")],
)
def test_a_file_must_hold_one_configuration(tmp_path, documents, complaint):
    file = tmp_path / "scheduler.yaml"
    if documents is not None:
        file.write_text(yaml.safe_dump_all(documents))
    with pytest.raises(InputError, match=f"scheduler.yaml: .*{complaint}"):
        load_profiles(file)


def test_whatever_changes_decisions_changes_the_fingerprint():
    configurations = [
        {},
        with_plugins(score=on(ImageLocality=2)),
        with_plugins(filter=on(FIT)),
        with_plugins(filter=off("NodeAffinity")),
        with_plugins(filter=off("NodeAffinity"), preFilter=off("NodeAffinity")),
        with_plugins(postFilter=off("*")),
        with_plugins(preEnqueue=off("*")),
        with_args(FIT, scoringStrategy={"type": "MostAllocated"}),
        with_args(FIT, ignoredResources=[GPU]),
        {"profiles": [{"schedulerName": "berth"}, {"schedulerName": "x", "plugins": {"score": off("*")}}]},
        {"profiles": [{"schedulerName": "berth"}, {"schedulerName": "y", "plugins": {"score": off("*")}}]},
    ]
    first, again = ([profiles_from(each).fingerprint for each in configurations] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(configurations)


@pytest.mark.parametrize(("scheduler", "nodes_used"), [("berth", 4), ("berth-packing", 2)])
def test_the_packing_profile_fills_gpu_nodes_one_by_one(scheduler, nodes_used):
    nodes = [node(f"n{index}", 96, "768Gi", resources={GPU: "8"}, zone=f"z{index % 2}") for index in range(4)]
    owned = {"labels": {"app": "model"}, "metadata": make.owned_by("ReplicaSet", "model"), "scheduler": scheduler}
    pods = [pod(f"model-{index}", 4, "16Gi", requests={GPU: 1}, **owned) for index in range(16)]
    cluster = records(*nodes, make.replica_set("model", owned["labels"]), *pods)
    placements = simulate(cluster, load_profiles(EXAMPLES / "profiles/gpu-packing.yaml")).placements
    assert (len(placements), len(set(placements.values()))) == (16, nodes_used)
