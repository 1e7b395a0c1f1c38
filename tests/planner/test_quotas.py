"""Preemption by quotas, on all nodes at once, must choose as dry runs through the filters do."""

import random
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from berth.planner import preemption
from berth.planner.verdict import judge
from berth.plugins.config import default_profiles
from berth.plugins.hooks import without
from berth.state.cluster import Cluster
from tests.conformance import cases
from tests.support.builders import ZONE, apart, near, node, pod, records, spread, term

PROFILE = default_profiles().fallback
BY_DRY_RUN = replace(
    PROFILE, filters=tuple(without(type(each), "quotas")(each.Args.model_construct()) for each in PROFILE.filters)
)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_quotas_choose_the_same_victims_as_dry_runs(seed):
    case, dice = cases.build("evictions", seed), random.Random(seed)
    for each in case.objects:
        if each["kind"] == "Pod":
            each["spec"]["priority"] = dice.choice([0, 1, 1, 9])
            if dice.random() < 0.6:  # or the residents' anti-affinity would shut most nodes for good
                each["spec"].pop("affinity")
            if dice.random() < 0.03:
                each["status"]["nominatedNodeName"] = each["spec"].pop("nodeName")
    cluster = Cluster(records(*(each for each in case.objects if not each["kind"].endswith("Class"))))
    for probe in (replace(each, priority=5) for each in records(*case.probes[:15])):
        if not (verdict := judge(probe, PROFILE, cluster)).fits:
            found = preemption.preempt(verdict, PROFILE, cluster)
            expected = preemption.preempt(judge(probe, BY_DRY_RUN, cluster), BY_DRY_RUN, cluster)
            assert found == expected if isinstance(expected, preemption.Preemption) else not hasattr(found, "node")


def test_rules_about_pods_cost_no_dry_run():
    nodes = [node(f"n{index}", 2, zone=f"z{index % 3}") for index in range(9)]
    running = [pod(f"r{index}", 1, labels={"app": "a"}, node=f"n{index % 9}") for index in range(18)]
    cluster = Cluster(records(*nodes, *running))
    version, outcomes = cluster.version, []
    for rule in (
        {"affinity": apart(term({"app": "a"}))},
        {"affinity": apart(term({"app": "a"}, ZONE))},
        {"affinity": near(term({"app": "a"}))},
        {"affinity": near(term({"app": "a"}, ZONE))},
        {"topologySpreadConstraints": [spread({"app": "a"})]},
    ):
        (probe,) = records(pod("p", 1, priority=5, **rule))
        found = preemption.preempt(judge(probe, PROFILE, cluster), PROFILE, cluster)
        outcomes.append(len(getattr(found, "victims", ())))
    assert outcomes == [2, 0, 0, 1, 1]
    assert cluster.version == version
