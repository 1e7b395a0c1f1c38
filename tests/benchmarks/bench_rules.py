"""What one awkward rule costs a pod, beside a plain pod, in a cluster that is full of pods with that rule."""

import time
from dataclasses import replace

from berth.planner.placing import find_place, placed
from berth.planner.plan import Placement
from berth.plugins.config import default_profiles
from berth.state.cluster import Cluster
from tests.benchmarks.report import against, table
from tests.support.builders import HOST, apart, container, namespace, node, pod, records, service, spread, taint, term

_PROBES = 200
_NAMESPACES = 50


def _selecting(*expressions, **more):
    listed = [dict(zip(("key", "operator", "values"), each, strict=False)) for each in expressions]
    return {"labelSelector": {"matchExpressions": listed}, "topologyKey": HOST, **more}


def _tenant(app):
    return _selecting(("app", "Exists"), ("app", "NotIn", [app]), namespaceSelector={})


# For each, the spec of an application's pods.
_RULES = {
    "plain": lambda app: {},
    "Services": lambda app: {},
    "own anti-affinity": lambda app: {"affinity": apart(term({"app": app}))},
    "own spread": lambda app: {"topologySpreadConstraints": [spread({"app": app})]},
    "Exists": lambda app: {"affinity": apart(_selecting((app, "Exists")))},
    "namespace selector": lambda app: {
        "affinity": apart(term({"app": app}, namespaceSelector={"matchLabels": {"env": "prod"}}))
    },
    "apart from other tenants": lambda app: {"affinity": apart(_tenant(app))},
    "rather apart from other tenants": lambda app: {"affinity": apart(_tenant(app), weight=10)},
    "node churn": lambda app: {"topologySpreadConstraints": [spread({"tier": "all"}, HOST, hard=False)]},
    "nominees": lambda app: {
        "affinity": apart(term({"app": app})),
        "containers": [container({"cpu": "10m"}, ports=[{"containerPort": 1, "hostPort": 1000 + int(app[3:])}])],
    },
}


def _node(index, rule):
    leaving = [taint("ToBeDeleted", str(index))] if rule == "node churn" and index % 5 == 0 else []
    return node(f"n{index}", 64, "256Gi", zone=f"z{index % 3}", taints=leaving)


def _replica(index, rule):
    app = f"app{index}"
    labels = {"app": app, app: "", "tier": "all"}
    (made,) = records(pod(app, "10m", labels=labels, namespace=f"ns{index % _NAMESPACES}", **_RULES[rule](app)))
    return made


def _cost(rule, nodes):
    """CPU milliseconds for the first pod of an application, and for its next."""
    apps, profile = nodes // 2, default_profiles().fallback
    samples = [_replica(index, rule) for index in range(apps)]
    cluster = Cluster(records(*(_node(index, rule) for index in range(nodes))))
    others = [namespace(f"ns{index}", {"env": "prod"}) for index in range(_NAMESPACES)]
    if rule == "Services":
        others += [service(each.name, {"app": each.name}, each.namespace) for each in samples]
    for record in records(*others):
        cluster.apply(record)
    for index in range(30 * nodes):
        sample = samples[index % nodes % apps]
        cluster.apply(replace(sample, key=f"{sample.key}-{index}", node=f"n{index % nodes}"))
    if rule == "nominees":
        for index in range(nodes // 5):
            cluster.apply(replace(samples[-1 - index % 5], key=f"ns0/nominee{index}", nominated=f"n{index}"))
    find_place(samples[-1], profile, cluster)
    costs = []
    for turn in range(2):
        started = time.process_time()
        for index, sample in enumerate(probes := samples[: min(_PROBES, apps // 2)]):
            if rule == "node churn":
                cluster.apply(*records(_node(nodes + index, rule)))
            pending = replace(sample, key=f"{sample.key}-new{turn}")
            if isinstance(found := find_place(pending, profile, cluster), Placement):
                cluster.apply(placed(pending, found))
        costs.append((time.process_time() - started) * 1000 / len(probes))
    return costs


def main(small):
    costs = {rule: _cost(rule, 200 if small else 5000) for rule in _RULES}
    table(("rule", "first replica, ms", "next, ms"), [(rule, *each) for rule, each in costs.items()])
    against("the dearest rule over a plain pod", max(map(max, costs.values())) / costs["plain"][1], at_most=100)
