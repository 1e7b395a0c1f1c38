"""`berth simulate` on 50,000 nodes and 100,000 pending `mixed` pods, reading included."""

import tempfile
import time
from pathlib import Path

import orjson

from tests.benchmarks import workloads
from tests.benchmarks.audit import violations
from tests.benchmarks.bench_races import kube_scheduler_rate
from tests.benchmarks.report import against, table
from tests.support.builders import key, listing
from tests.support.processes import BERTH, Process


def main(small):
    theirs = kube_scheduler_rate(small)
    workload = workloads.build("mixed", *((500, 1000) if small else (50_000, 100_000)))
    with tempfile.TemporaryDirectory() as folder:
        source, answer = Path(folder, "cluster.json"), Path(folder, "answer.json")
        source.write_bytes(orjson.dumps(listing(workload.objects)))
        started, peak = time.monotonic(), 0
        with Process("sh", "-c", 'exec "$0" simulate -f "$1" -o json > "$2"', BERTH, source, answer) as simulate:
            while simulate.running:
                peak = max(peak, sum(simulate.survey(lambda each: each.memory_info().rss)))
                time.sleep(0.05)
            seconds = time.monotonic() - started
            assert simulate.wait() == 0
        placements = orjson.loads(answer.read_bytes())["placements"]
    broken = violations(workload, {key(pod): pod["spec"]["nodeName"] for pod in workload.running} | placements)
    assert not broken, f"{len(broken)} rules were broken, such as {broken[:3]}"
    ours = len(workload.pending) / seconds
    header = ["nodes", "pending pods", "seconds", "pods/s", "kube-scheduler's pods/s in the mixed race"]
    table(header, [[len(workload.nodes), len(workload.pending), seconds, ours, theirs]])
    against("times kube-scheduler's pods/s", ours / theirs, at_least=8)
    against("peak GiB", peak / 2**30, at_most=4)
