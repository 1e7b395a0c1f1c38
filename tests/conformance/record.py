"""Records what the real kube-scheduler decides for each probe pod of a case.

    python -m tests.conformance.record 50 51 --family preemption

The tests take up whatever is in recordings/.
"""

import argparse
import time
from pathlib import Path

import orjson

from tests.conformance import cases, verdicts
from tests.support.builders import key
from tests.support.control_plane import ControlPlane
from tests.support.processes import wait_until

# Choosing volumes would change the cluster under the next probe, so only their filter runs.
_NO_VOLUME_WRITES = {point: {"disabled": [{"name": "VolumeBinding"}]} for point in ("reserve", "preBind")}
_FLAGS = ["-v=10", "--logging-format=json", "--feature-gates=SchedulerAsyncPreemption=false"]
_SETTLE = 0.04
"""Seconds for kube-scheduler to see a probe go. If that was too short, the two answers differ and are dropped."""


def record(case):
    profile = {"schedulerName": "default-scheduler", "pluginConfig": case.plugin_config, "plugins": case.plugins}
    filtering = profile | {"plugins": case.plugins | _NO_VOLUME_WRITES, "percentageOfNodesToScore": 100}
    with ControlPlane() as cluster:
        objects = [_tidy(cluster.create(obj)) for obj in case.objects]
        with cluster.kube_scheduler(*_FLAGS, profiles=[filtering]) as scheduler:
            first, second = [[_ask(cluster, scheduler, case, probe) for probe in case.probes] for _ in range(2)]
    steady = [one for one, two in zip(first, second, strict=True) if one[1] == two[1]]
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    return {
        "config": header | {"profiles": [profile]},
        "objects": objects,
        "probes": [stored for stored, _ in steady],
        "verdicts": {key(stored): verdict for stored, verdict in steady},
    }


def _ask(cluster, scheduler, case, probe):
    """Put one probe to the scheduler, then return the cluster to the state that it was in."""
    wait_until(lambda: _nominations_stand(cluster, case), "the nominations", every=10 * _SETTLE)
    log_start, stored = scheduler.log_size(), _tidy(cluster.create(probe))
    wait_until(lambda: cluster.scheduled_condition(*_place(probe)), f"a verdict on {key(probe)}", every=0.005)
    pod = cluster.get("Pod", *_place(probe))
    cluster.delete("Pod", *_place(probe))
    log = scheduler.log(log_start)
    scores = _scores(log, probe)  # kube-scheduler scores nothing where one node or none fits
    chosen = pod["spec"].get("nodeName")
    verdict = {"feasible": sorted(scores) or ([chosen] if chosen else []), "scores": scores, "preemption": None}
    if not chosen:
        verdict["message"] = pod["status"]["conditions"][0]["message"]
    own = (each for each in _entries(log, "preempted victim Pod") if each["preemptor"]["name"] == _place(probe)[0])
    if victims := {"{namespace}/{name}".format(**each["victim"]) for each in own}:
        # Spread counts no terminating pod, so the probe may be bound already, by a second attempt.
        node = chosen or pod["status"].get("nominatedNodeName")
        verdict |= {"feasible": [], "scores": {}, "preemption": {"node": node, "victims": sorted(victims)}}
        _bring_back(cluster, case)
    time.sleep(_SETTLE)
    return stored, verdict


def _bring_back(cluster, case):
    victims = {key(each) for each in cluster.list("Pod") if "deletionTimestamp" in each["metadata"]}
    for obj in case.objects:
        if obj["kind"] == "Pod" and key(obj) in victims and "deletionGracePeriodSeconds" not in obj["metadata"]:
            cluster.delete("Pod", *_place(obj))
            cluster.create(obj)


def _nominations_stand(cluster, case):
    """A preemptor clears those of lower pods. Make any that is gone again, and say whether all were there."""
    nominees = [obj for obj in case.objects if "nominatedNodeName" in obj.get("status", {})]
    lost = [obj for obj in nominees if not cluster.get("Pod", *_place(obj))["status"].get("nominatedNodeName")]
    for obj in lost:
        name, namespace = _place(obj)
        cluster.patch("Pod", name, {"status": obj["status"]}, namespace, "status")
    return not lost


def _entries(log, message):
    return (orjson.loads(line) for line in log.splitlines() if message in line)


def _scores(log, probe):
    scores = {}
    for entry in _entries(log, "Plugin scored node for pod"):
        if entry["pod"]["name"] == probe["metadata"]["name"]:
            scores.setdefault(entry["node"], {})[entry["plugin"]] = entry["score"]
    return scores


def _place(pod):
    return pod["metadata"]["name"], pod["metadata"]["namespace"]


def _tidy(stored):
    stored["metadata"].pop("managedFields", None)
    return stored


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.conformance.record")
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--family", action="append", choices=cases.FAMILIES, help="by default all")
    parser.add_argument("--out", type=Path, default=verdicts.RECORDINGS)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for family in options.family or cases.FAMILIES:
        for seed in options.seeds:
            case, file = cases.build(family, seed), options.out / f"{family}-{seed}.json.gz"
            verdicts.save(recording := record(case), file)
            print(f"{file}: {len(recording['verdicts'])} of {len(case.probes)} verdicts repeated, and were kept")


if __name__ == "__main__":
    main()
