"""Reading files: plain and real-size pods, as JSON and YAML, and the start-up of a small `simulate`."""

import sys
import tempfile
import uuid
from pathlib import Path

from tests.benchmarks import workloads
from tests.benchmarks.bench_real_pods import _dress
from tests.benchmarks.cost import as_json, as_yaml, cost_of
from tests.benchmarks.report import against, table
from tests.support.builders import node, pod, thing
from tests.support.processes import BERTH

_LOAD = "import sys, os; from berth_workers.cli.loading import load; load(sys.argv[1:], None); os._exit(0)"
_STARTS = 25


def _dumped(nodes):
    """A cluster as `kubectl get` prints it, 30 pods to a node."""
    pods = [pod(f"p{n}", "100m", labels={"app": f"app{n // 10}"}, node=f"n{n % nodes}") for n in range(30 * nodes)]
    for number, each in enumerate(pods):
        _dress(each)
        each["metadata"] |= {"uid": str(uuid.UUID(int=number)), "creationTimestamp": "2026-01-01T00:00:00Z"}
        each["spec"]["volumes"].append({"name": f"kube-api-access-{number % 16**5:05x}", "projected": {}})
    return [*(node(f"n{n}") for n in range(nodes)), *pods]


def _cases(scale):
    plain = workloads.build("mixed", 50 * scale, 100 * scale).objects
    yield "plain pods, JSON", plain, as_json
    yield "plain pods, YAML", plain[:: 10 if scale > 100 else 1], as_yaml
    yield "real-size pods, JSON", _dumped(5 * scale), as_json
    yield "real-size pods, YAML", _dumped(scale // 2), as_yaml
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("web", "1")["spec"]}
    spec = {"replicas": 100 * scale, "template": template}
    yield f"a Deployment of {100 * scale:,}", [thing("apps/v1", "Deployment", "web", spec=spec)], as_json


def main(small):
    with tempfile.TemporaryDirectory() as folder:
        file, rows = Path(folder, "cluster"), []
        for title, objects, write in _cases(60 if small else 1000):
            size = file.write_bytes(write(objects))
            rows.append([title, len(objects), size / 2**20, *cost_of(sys.executable, "-c", _LOAD, file)])
        table(["input", "objects", "MiB", "CPU seconds", "peak MiB"], rows)

    _start_up()


def _start_up():
    """The commands take turns, and each counts with its best, since the machine's speed drifts."""
    objects = [node("n1"), node("n2"), *(pod(f"web-{n}", "1") for n in range(5))]
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "imports": [sys.executable, "-c", "import numpy, pydantic; pydantic.BaseModel"],
            "one model": [sys.executable, "-c", "import numpy, pydantic, typer; pydantic.create_model('A', a=int)"],
        }
        for title, write in (("JSON", as_json), ("YAML", as_yaml)):
            Path(folder, title).write_bytes(write(objects))
            commands[title] = [BERTH, "simulate", "-f", Path(folder, title), "-o", "json"]
        turns = [{title: cost_of(*words).cpu_seconds for title, words in commands.items()} for _ in range(_STARTS)]
    best = {title: min(turn[title] for turn in turns) for title in commands}
    table(
        ["CPU seconds", "importing NumPy and pydantic", "with Typer and one model", "JSON", "YAML"],
        [["", *best.values()]],
    )
    for title in ("JSON", "YAML"):
        times = best[title] / best["imports"]
        against(f"a small simulate from {title}, in times importing NumPy and pydantic", times, at_most=2)
