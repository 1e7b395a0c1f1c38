"""What Berth refuses in a pod's rules, the real API server refuses too, at the same field."""

import pytest

from berth.api.manifests import manifests_of
from berth.errors import InputError
from tests.support.builders import PREFERRED, REQUIRED, apart, near, pod, spread, term
from tests.support.client import ApiError


def expressions(operator, *values):
    return {"matchExpressions": [{"key": "a", "operator": operator, "values": list(values)}]}


def on_nodes(when, rule):
    return {"affinity": {"nodeAffinity": {when: rule}}}


CASES = {
    "containers[0].resources": {"requests": {"pods": 2}},
    "tolerations[0].operator": {"tolerations": [{"effect": "NoSchedule"}]},
    "tolerations[0]": {"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]},
    "topologySpreadConstraints[0].topologyKey": {"topologySpreadConstraints": [spread({}, "")]},
    f"podAntiAffinity.{REQUIRED}[0].topologyKey": {"affinity": apart(term({}, ""))},
    "podAffinityTerm.labelSelector.matchExpressions[0].values": {
        "affinity": near(term({}) | {"labelSelector": expressions("NotIn")}, weight=1)
    },
    "namespaceSelector.matchExpressions[0].values": {
        "affinity": near(term({}, namespaceSelector=expressions("Exists", "b")))
    },
    "nodeSelectorTerms[0].matchExpressions[0].values": on_nodes(REQUIRED, {"nodeSelectorTerms": [expressions("In")]}),
    "preference.matchExpressions[0].values": on_nodes(
        PREFERRED, [{"weight": 1, "preference": expressions("Gt", "1", "2")}]
    ),
}


@pytest.mark.parametrize("field", CASES)
def test_a_rule_that_the_server_refuses_is_refused_by_name(field, cluster):
    written = pod("p", **CASES[field])
    with pytest.raises(InputError) as ours:
        manifests_of([written])
    with pytest.raises(ApiError) as theirs:
        cluster.create(written, dryRun="All")
    assert field in str(ours.value)
    assert field in str(theirs.value)
