"""Pods of real size, 30 to a node, owned by ReplicaSets behind Services, while kubelets report."""

import itertools
import time

from tests.benchmarks import workloads
from tests.benchmarks.bench_races import TARGETS
from tests.benchmarks.race import judge_rate, race, show
from tests.benchmarks.traffic import paced
from tests.support.builders import container, owned_by, replica_set, service

_STATUS_UPDATES_PER_S = 25
_STARTED = "2026-01-01T00:00:00Z"
_SIDECAR = {"cpu": "10m", "memory": "32Mi"}


def _dress(pod):
    """Give a pod what a real one carries. The API server adds the managed fields."""
    metadata, spec = pod["metadata"], pod["spec"]
    app = metadata["labels"]["app"]
    metadata |= owned_by("ReplicaSet", app)
    metadata["labels"] = metadata["labels"] | {"pod-template-hash": "6d4cf56db6", "team": "shop", "version": "v42"}
    metadata["annotations"] = {"prometheus.io/scrape": "true", "checksum/config": "5f" * 32}
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    mounts = [{"name": name, "mountPath": f"/var/run/{name}"} for name in ("config", "token", "scratch")]
    spec["containers"][0] |= {
        "args": ["serve", "--config=/var/run/config/app.yaml"],
        "env": [{"name": f"SETTING_{i}", "value": f"https://{app}-{i}.example.test/api"} for i in range(30)],
        "ports": [{"name": "http", "containerPort": 8080}],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": mounts,
    }
    spec["containers"].append(container(_SIDECAR, "logs", "example.test/logs:3", volumeMounts=mounts))
    spec["initContainers"] = [container(_SIDECAR, "proxy", "example.test/proxy:7", restartPolicy="Always")]
    spec["serviceAccountName"] = app
    spec["volumes"] = [
        {"name": "config", "configMap": {"name": app}},
        {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
        {"name": "scratch", "emptyDir": {}},
    ]
    if "nodeName" in spec:
        pod["status"] = _running(spec)


def _running(spec):
    def statuses(containers):
        state = {"ready": True, "restartCount": 0, "state": {"running": {"startedAt": _STARTED}}}
        return [
            {"name": each["name"], "image": each["image"], "imageID": f"{each['image']}@sha256:{'ab' * 32}"}
            | {"resources": each["resources"], "allocatedResources": each["resources"]["requests"]}
            | state
            for each in containers
        ]

    return {
        "phase": "Running",
        "startTime": _STARTED,
        "conditions": _conditions(_STARTED),
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec["initContainers"]),
    }


def _conditions(probed):
    kinds = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
    return [{"type": kind, "status": "True", "lastProbeTime": probed} for kind in kinds]


async def _report_as_kubelets(traffic, workload):
    async for pod in paced(itertools.cycle(workload.running), _STATUS_UPDATES_PER_S):
        await traffic.set_status(pod, {"conditions": _conditions(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))})


def main(small):
    nodes, pending, running_per_node = (200, 100, 1) if small else (1000, 2000, 28)
    workload = workloads.build("mixed", nodes, pending, running_per_node=running_per_node)
    pods = workload.running + workload.pending
    for pod in pods:
        _dress(pod)
    apps = sorted({pod["metadata"]["labels"]["app"] for pod in pods})
    workload.surroundings = [make(app, {"app": app}) for app in apps for make in (replica_set, service)]
    results = race(workload, meanwhile=_report_as_kubelets)
    show("real pods", results)
    judge_rate(results, *TARGETS["mixed"])
