"""A pool of nodes with more pods than room, under every kind of hard rule, and an audit of the outcome."""

import random
from collections import Counter

from tests.support import rules
from tests.support.builders import ZONE, apart, container, node, pod, spread, term


def tight_pool(name, nodes, seed=0):
    """Returns its nodes and its pods, which can go nowhere else."""
    rng, pool = random.Random(seed), {"pool": name}
    machines = [node(f"{name}-n{i}", 4, zone=f"{name}-z{i % 3}", labels=pool) for i in range(nodes)]
    pods = []
    while len(pods) < 5 * nodes:
        labels = {"app": f"{name}-a{len(pods)}"}
        port = {"containerPort": 80, "hostPort": rng.choice([8000, 8001])}
        rule = rng.choice(
            [
                {},
                {"affinity": apart(term(labels))},
                {"affinity": apart(term(labels, ZONE))},
                {"topologySpreadConstraints": [spread(labels)]},
                {"containers": [container({"cpu": 1}, ports=[port])]},
            ]
        )
        cpu = rng.choice([1, 1, 2])
        replicas = range(len(pods), len(pods) + rng.randint(1, 6))
        pods += [pod(f"{name}-p{i}", cpu, labels=labels, nodeSelector=pool, **rule) for i in replicas]
    rng.shuffle(pods)
    return machines, pods


def as_placed(pods, placements):
    return [each | {"spec": each["spec"] | {"nodeName": placements.get(_key(each))}} for each in pods]


def _key(each):
    return f"default/{each['metadata']['name']}"


def broken_rules(machines, pods):
    nodes = {each["metadata"]["name"]: each for each in machines}
    bound = [each for each in pods if each["spec"]["nodeName"]]
    found = [
        f"{_key(each)} breaks {rule}"
        for each in bound
        for rule in rules.clashes(each, nodes[each["spec"]["nodeName"]], nodes, [p for p in bound if p is not each])
    ]
    zones = {each["metadata"]["labels"][ZONE] for each in machines}
    counts = Counter(
        (each["metadata"]["labels"]["app"], nodes[each["spec"]["nodeName"]]["metadata"]["labels"][ZONE])
        for each in bound
        if "topologySpreadConstraints" in each["spec"]
    )
    return found + [
        f"{app} is skewed" for (app, _), count in counts.items() if count - min(counts[app, z] for z in zones) > 1
    ]


def forgotten(machines, pods):
    """The pending pods that have a node to go to."""
    nodes = {each["metadata"]["name"]: each for each in machines}
    bound = [each for each in pods if each["spec"]["nodeName"]]
    return [
        _key(each)
        for each in pods
        if not each["spec"]["nodeName"] and any(not rules.objections(each, home, nodes, bound) for home in machines)
    ]
