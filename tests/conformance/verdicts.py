"""Reads recordings, and compares `berth explain`'s answer with them.

A recording is gzipped JSON: a `config`, the cluster's `objects`, the pending `probes`, and a verdict on each probe.
"""

import gzip
import re
from pathlib import Path

import orjson

from tests.support.builders import listing

RECORDINGS = Path(__file__).with_name("recordings")


def load(file):
    return orjson.loads(gzip.decompress(file.read_bytes()))


def save(recording, file):
    file.write_bytes(gzip.compress(orjson.dumps(recording), mtime=0))


def explain_arguments(recording, folder):
    """Write the recording's input into `folder`, and return the arguments of `berth` that judge it."""
    cluster, config = folder / "cluster.json", folder / "config.json"
    cluster.write_bytes(orjson.dumps(listing(recording["objects"] + recording["probes"])))
    config.write_bytes(orjson.dumps(recording["config"]))
    return ["explain", "-f", str(cluster), "--config", str(config), "-o", "json"]


def differences(recording, output):
    """What differs, by probe, between the recording and the JSON that `explain` printed."""
    answers = {f"{pod['namespace']}/{pod['name']}": pod for pod in orjson.loads(output)["pods"]}
    found = {probe: _difference(want, answers.get(probe)) for probe, want in recording["verdicts"].items()}
    return {probe: difference for probe, difference in found.items() if difference}


def _difference(want, got):
    if got is None:
        return "no verdict"
    if sorted(got["feasible"]) != want["feasible"]:
        return f"feasible: want {want['feasible']}, got {sorted(got['feasible'])}"
    for node, scores in want["scores"].items():
        if _nonzero(scores) != (ours := _nonzero(got["scores"].get(node, {}))):
            return f"scores of {node}: want {_nonzero(scores)}, got {ours}"
    if "message" in want and _reasons(want["message"]) != _reasons(got["message"] or ""):
        return f"message: want {want['message']!r}, got {got['message']!r}"
    plan = got["preemption"]
    if want["preemption"] != (plan and {"node": plan["node"], "victims": sorted(plan["victims"])}):
        return f"preemption: want {want['preemption']}, got {plan}"
    return None


def _reasons(message):
    """The filters' part of a FailedScheduling message, without what the post-filters append."""
    return re.split(r"\.? (?:no new claims to deallocate|preemption: )|\. not found$", message)[0].rstrip(".")


def _nonzero(scores):
    return {plugin: score for plugin, score in scores.items() if score}
