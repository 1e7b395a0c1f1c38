"""Trees with every kind of rule at once, among running gangs that they may evict."""

import random
from collections import Counter

import pytest

from berth.plugins.config import default_profiles
from berth.whatif.explain import explain
from berth.whatif.simulate import simulate
from tests.owner.rig import Rig
from tests.support.builders import HOST, ZONE, apart, container, near, node, records, spread, term, thing
from tests.support.gangs import RACK, composite, group, member

CPU = 4


def _rules(rng, name):
    own, other = {"app": name}, {"app": rng.choice(["a", "b", "v0", "v1"])}
    return {"labels": own} | rng.choice(
        [
            {},
            {},
            {"affinity": apart(term(own, rng.choice([HOST, ZONE])))},
            {"affinity": apart(term(other, rng.choice([HOST, ZONE])))},
            {"affinity": near(term(rng.choice([own, other]), ZONE))},
            {"topologySpreadConstraints": [spread(own)]},
            {"containers": [container({"cpu": 1}, ports=[{"containerPort": 1, "hostPort": 1}])]},
        ]
    )


def random_cluster(seed):
    rng = random.Random(seed)
    names = [f"n{index}" for index in range(rng.randint(1, 6))]
    objects = [node(name, CPU, zone=rng.choice("xy"), labels={RACK: rng.choice("pq")}) for name in names]
    homes = rng.sample(names * 2, len(names) * 2)
    for name in ("v0", "v1", "v2"):
        api, size, rules = rng.choice(["berth", "volcano"]), rng.randint(1, 3), _rules(rng, name)
        objects.append(group(name, rng.randint(1, size), api, whole=rng.random() < 0.5))
        running = {"priority": rng.choice([0, 1, 20]), **rules}
        objects += [member(f"{name}-{i}", name, 2, api, node=homes.pop(), **running) for i in range(size) if homes]
    budget = {"spec": {"selector": {"matchLabels": {"app": "v0"}}}, "status": {"disruptionsAllowed": rng.randint(0, 1)}}
    objects.append(thing("policy/v1", "PodDisruptionBudget", "budget", "default", **budget))
    objects.append(composite("top", rng.choice([None, 1, 2]), key=rng.choice([None, ZONE])))
    for name in "abc":
        size, sorts = rng.randint(1, 4), [(rng.randint(1, 3), _rules(rng, name)) for _ in range(2)]
        objects.append(
            group(name, rng.choice([None, size, rng.randint(1, size + 1)]), parent="top", key=rng.choice([None, RACK]))
        )
        for index in range(size):
            cpu, rules = rng.choice(sorts)
            done = {"node": names[0], "status": {"phase": "Succeeded"}} if rng.random() < 0.1 else {}
            objects.append(member(f"{name}-{index}", name, cpu, priority=10, **rules, **done))
    return objects


def check(objects, homes, gone):
    """`homes` has the new placements, and `gone` the victims."""
    given = records(*objects)
    nodes = {each.key: each.metadata.labels for each in given if each.kind == "Node"}
    groups = {each.key: each for each in given if each.kind == "Group"}
    pods = [each for each in given if each.kind == "Pod" and each.key not in gone]
    where = {each: home for each in pods if not each.finished and (home := each.node or homes.get(each.key))}
    used, counts = Counter(), Counter(each.group for each in pods if each in where or each.finished)
    for each, home in where.items():
        used[home] += dict(each.shape.requests.real)["cpu"]
    assert max(used.values(), default=0) <= CPU * 1000
    for new in (each for each in where if each.key in homes):
        leaf = groups[new.group]
        top = groups[leaf.parent]
        assert counts[leaf.key] >= leaf.minimum
        assert sum(counts[each.key] >= each.minimum for each in groups.values() if each.parent) >= top.minimum
        for other, home in where.items():
            here, there = nodes[where[new]], nodes[home]
            for key in (other.group == leaf.key and leaf.topology_key, groups[other.group].parent and top.topology_key):
                assert not key or here[key] == there[key]
            if other is not new:
                assert not (new.shape.rules.host_ports and other.shape.rules.host_ports and here is there)
                for holder, target in ((new, other), (other, new)):
                    repelling = (each for each in holder.shape.rules.pod_terms if not each.attracts)
                    keys = (each.topology_key for each in repelling if each.query.selector.matches(target.labels))
                    assert all(here[key] != there[key] for key in keys)
    assert homes or not gone


@pytest.mark.parametrize("seed", range(60))
def test_no_rule_is_broken_on_files_or_while_victims_take_their_time(seed):
    objects = random_cluster(seed)
    result = simulate(records(*objects), default_profiles())
    check(objects, result.placements, result.preempted)
    explained = [each.as_json()["message"] or "fits" for each in explain(records(*objects), default_profiles())]
    assert all(why and "planning failed" not in why for why in [*result.pending.values(), *explained])

    rig, evictions = Rig(*objects), []
    for turn in range(24):
        orders = rig.run(after=11)
        evictions += [order for order in orders if order.kind == "Evict"]
        rig.carry_out(order for order in orders if order.kind != "Evict")
        if turn % 2:
            rig.carry_out(evictions)
    live = rig.world.simulation()
    check(objects, live.placements, live.preempted)
    assert bool(live.placements) == bool(result.placements)
    assert not rig.owner.stats.errors and not rig.owner.cluster.nominees
