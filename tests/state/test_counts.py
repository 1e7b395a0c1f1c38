"""Counts by selector, against a plain reading; and that the state lets go of what nothing uses."""

import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from berth.state.cluster import Cluster
from berth.state.counts import PodCounts, Selection, TermHolders, query_matches
from berth.state.records import Deleted
from tests.support.builders import HOST, apart, namespace, node, pod, records

KEYS, VALUES, NAMESPACES = ["a", "b", "c"], ["", "x", "y"], ["one", "two"]


def random_term(dice):
    expressions = [
        {"key": dice.choice(KEYS), "operator": operator, "values": dice.sample(VALUES, 2) if "In" in operator else []}
        for operator in dice.choices(["In", "NotIn", "NotIn", "Exists", "DoesNotExist"], k=dice.randint(0, 3))
    ]
    where = dice.choice([{}, {"namespaceSelector": {}}, {"namespaceSelector": {"matchLabels": {"env": "prod"}}}])
    return {"labelSelector": {"matchExpressions": expressions}, "topologyKey": HOST, **where}


def random_pod(dice, **more):
    labels = {key: dice.choice(VALUES) for key in KEYS if dice.random() < 0.7}
    rules = apart(*(random_term(dice) for _ in range(dice.randint(1, 2))))
    name = f"p{dice.randrange(8)}"
    return records(pod(name, labels=labels, namespace=dice.choice(NAMESPACES), affinity=rules, **more))[0]


@given(st.integers(0, 2**32))
def test_counts_equal_a_look_at_every_pod(seed):
    dice = random.Random(seed)
    cluster, probes = Cluster(records(*map(node, "abc"))), [random_pod(dice) for _ in range(4)]
    for _ in range(25):
        changed = random_pod(dice, node=dice.choice("abc"))
        (relabelled,) = records(namespace(dice.choice(NAMESPACES), {"env": dice.choice(["prod", "test"])}))
        (change,) = dice.choices([changed, relabelled], (4, 1))
        cluster.apply(Deleted(of_kind=change.kind, key=change.key) if dice.random() < 0.25 else change)
        pods = cluster.pods.values()
        for probe in probes:
            selection = Selection(tuple(term.query for term in probe.shape.rules.pod_terms))
            counted = cluster.index(PodCounts).of(selection)
            selected = {each for each in pods if selection.includes(each, cluster)}
            assert (set(counted.pods), bool(counted)) == (selected, bool(selected))
            assert counted.by_slot == Counter(cluster.nodes.slots[each.node] for each in selected)
            assert counted.by_node().tolist() == [sum(each.node == name for each in selected) for name in "abc"]
            found = [holders for _, holders in cluster.index(TermHolders).matching(probe)]
            holders = [
                each
                for each in pods
                for term in each.shape.rules.pod_terms
                if query_matches(term.query, probe, cluster)
            ]
            assert {each for some in found for each in some.pods} == set(holders)
            by_slot = sum((Counter(some.by_slot) for some in found), Counter())
            assert by_slot == Counter(cluster.nodes.slots[each.node] for each in holders)


def test_tenants_that_shun_all_others_share_one_count():
    def tenant(name, **more):
        others = [{"key": "tenant", "operator": "Exists"}, {"key": "tenant", "operator": "NotIn", "values": [name]}]
        rule = apart({"labelSelector": {"matchExpressions": others}, "topologyKey": HOST})
        return pod(name, labels={"tenant": name}, affinity=rule, **more)

    names = [f"t{index}" for index in range(50)]
    cluster = Cluster(records(*map(node, names), *(tenant(name, node=name) for name in names)))
    ((_, holders),) = cluster.index(TermHolders).matching(*records(tenant("t7")))
    assert sorted(each.name for each in holders.pods) == sorted(set(names) - {"t7"})


def test_a_resource_that_nothing_has_or_asks_for_keeps_no_column():
    cluster = Cluster(records(node("steady")))
    for index in range(20):
        device = {f"example.test/device{index}": "1"}
        for record in records(node("n", resources=device), pod("p", requests=device, node="n")):
            cluster.apply(record)
    assert set(cluster.usage.resources) == {"cpu", "memory", "pods", "example.test/device19"}
    cluster.apply(Deleted(of_kind="Node", key="n"))
    assert set(cluster.usage.resources) == {"cpu", "memory", "pods"}
