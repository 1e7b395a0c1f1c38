"""Seeded small nodes and pods, with the rules that `tests.support.rules` can check."""

from tests.support.builders import HOST, ZONE, apart, container, near, node, pod, spread, taint, term, toleration

APPS = ("web", "db", "cache", "batch")


def random_node(name, dice):
    return node(
        name,
        cpu=dice.choice([2, 4, 8]),
        pods=dice.choice([3, 110, 110]),
        zone=dice.choice(["a", "b", "c", "a", "b", None]),
        labels={"disk": dice.choice(["ssd", "hdd"])},
        taints=[taint("reserved")] if dice.random() < 0.15 else [],
    )


def random_pod(name, dice, priorities=(0,), **more):
    app, cpu = dice.choice(APPS), dice.choice([0, 1, 1, 2, 3])
    peers = {"app": dice.choice([app, app, dice.choice(APPS)])}
    key = dice.choice([HOST, ZONE])
    rules = [
        {"affinity": apart(term(peers, key))},
        {"affinity": near(term(peers, key))},
        {"affinity": apart(term(peers, key), weight=50) | near(term({"app": "db"}, ZONE), weight=10)},
        {"topologySpreadConstraints": [spread(peers, key, dice.randint(1, 2)), spread(peers, "disk", hard=False)]},
        {"containers": [container({"cpu": cpu}, ports=[{"containerPort": 80, "hostPort": dice.choice([80, 81])}])]},
        {"nodeSelector": {"disk": "ssd"}},
        {"tolerations": [toleration("reserved")]},
    ]
    spec = {field: value for rule in rules if dice.random() < 0.13 for field, value in rule.items()}
    return pod(name, cpu, labels={"app": app}, priority=dice.choice(priorities), **spec, **more)
