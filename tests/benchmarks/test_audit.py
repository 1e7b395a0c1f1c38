"""A race counts only if its audit can fail."""

import pytest

from tests.benchmarks.audit import violations
from tests.benchmarks.workloads import Workload
from tests.support.builders import ZONE, apart, key, near, node, pinned_to, pod, spread, taint, term

WEB = {"app": "web"}
NODES = [node("a", zone="1"), node("b", zone="2"), node("tainted", zone="2", taints=[taint("spot")])]


@pytest.mark.parametrize(
    ("rules", "right", "wrong", "finding"),
    [
        ({"cpu": "3"}, "a b", "a a", "a is over its cpu"),
        ({}, "a b", "a nowhere", "default/p1 is on no node"),
        ({}, "a b", "a tainted", "default/p1 is on tainted against a taint"),
        ({"nodeSelector": {ZONE: "1"}}, "a a", "a b", "default/p1 is on b against its node selector"),
        ({"affinity": pinned_to("a")}, "a a", "a b", "default/p1 is on b against its node affinity"),
        ({"affinity": apart(term(WEB))}, "a b", "a a", "web breaks its anti-affinity"),
        ({"affinity": near(term(WEB, ZONE))}, "a a", "a b", "web breaks its affinity"),
        ({"topologySpreadConstraints": [spread(WEB)]}, "a b", "a a", "web breaks its topology spread"),
    ],
)
def test_each_broken_rule_is_found(rules, right, wrong, finding):
    workload = Workload(NODES, [], [pod(f"p{i}", labels=WEB, **rules) for i in range(2)])

    def audit(homes):
        return violations(workload, dict(zip(map(key, workload.pending), homes.split(), strict=True)))

    assert audit(right) == []
    assert audit(wrong) == [finding]


def test_a_needless_eviction_is_found():
    assert violations(Workload(NODES, [pod("old", node="a")], []), {}) == ["1 pods were evicted where 0 would do"]
