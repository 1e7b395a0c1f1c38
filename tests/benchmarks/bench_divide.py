"""Dividing 10,000 bindings over 100 clusters through the command line, and ten times as many."""

import json
import random
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.cost import cost_of
from tests.support.builders import listing, node

CLUSTERS = 100
REGIONS = 8


def cluster(number, bindings, rng):
    cpu = rng.randint(1, 4) * bindings
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": f"member-{number}", "labels": {"tier": f"tier-{number % 3}"}},
        "spec": {"region": f"region-{number % REGIONS}"},
        "status": {
            "apiEnablements": [
                {"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}
            ],
            "resourceSummary": {"allocatable": {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", "pods": str(10 * cpu)}},
        },
    }


def placement(rng):
    dynamic = {"replicaDivisionPreference": "Weighted", "weightPreference": {"dynamicWeight": "AvailableReplicas"}}
    tiers = [{"labelSelector": {"matchLabels": {"tier": f"tier-{tier}"}}} for tier in range(3)]
    weights = [{"targetCluster": tier, "weight": rng.randint(1, 9)} for tier in tiers]
    two_regions = [
        {"spreadByField": "region", "minGroups": 2, "maxGroups": 3},
        {"spreadByField": "cluster", "minGroups": 2, "maxGroups": 6},
    ]
    return rng.choice(
        [
            {"replicaScheduling": dynamic},
            {"replicaScheduling": dynamic, "clusterAffinity": rng.choice(tiers)},
            {"replicaScheduling": dynamic, "spreadConstraints": two_regions},
            {"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}},
            {"replicaScheduling": {"weightPreference": {"staticWeightList": weights}}},
            {"spreadConstraints": [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 3}]},
        ]
    )


def binding(number, clusters, rng):
    name = f"app-{number}"
    held = rng.sample(range(clusters), min(rng.choice([0, 0, 3]), clusters))
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"name": f"{name}-deployment", "namespace": f"team-{number % 50}"},
        "spec": {
            "resource": {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "name": name,
                "uid": f"{rng.getrandbits(64):x}",
            },
            "replicas": rng.choice([1, 2, 3, 5, 10, 20, 50, 200]),
            "replicaRequirements": {"resourceRequest": {"cpu": f"{rng.randint(1, 20) * 100}m", "memory": "1Gi"}},
            "placement": placement(rng),
            "clusters": [{"name": f"member-{each}", "replicas": rng.randint(1, 5)} for each in held],
        },
    }


def write_input(path, bindings, clusters):
    rng = random.Random(1)
    items = [cluster(number, bindings, rng) for number in range(clusters)]
    items += [binding(number, clusters, rng) for number in range(bindings)]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def write_members(folder, clusters, nodes):
    for number in range(clusters if nodes else 0):
        path = Path(folder, f"member-{number}.json")
        path.write_text(json.dumps(listing(node(f"n{at}", 64, "256Gi") for at in range(nodes))))
        yield f"--member={path.stem}={path}"


def measure(bindings, clusters, nodes=0):
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "input.json")
        write_input(source, bindings, clusters)
        command = [sys.executable, "-m", "berth_workers", "divide", "-f", str(source), "-o", "json"]
        command += write_members(folder, clusters, nodes)
        seconds, mib = cost_of(*command, output=Path(folder, "answer"))
        scheduled = Path(folder, "answer").read_bytes().count(b'"Success"')
    print(
        f"{bindings:>9,} bindings, {clusters} clusters: {seconds:6.2f} s of CPU, "
        f"{bindings / seconds:,.0f} a second, {mib:,.0f} MiB, {scheduled:,} scheduled"
    )
    return seconds


def main(small: bool) -> None:
    bindings = 500 if small else 10_000
    usual = measure(bindings, CLUSTERS)
    ratio = measure(10 * bindings, CLUSTERS) / usual
    print(f"Ten times the bindings took {ratio:.1f} times as long (the target is at most 12).")
    nodes = 100 if small else 1000
    print(f"With --member, and {nodes:,} nodes in each cluster:")
    measure(bindings // 10, 10, nodes)
