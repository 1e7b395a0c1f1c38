import pytest

from berth.errors import InputError
from tests.api.workloads import dumped, of_kind
from tests.support.builders import pod, thing

WEB = {"app": "web"}
PODS = [
    *(pod(f"web-{n}", labels=WEB, node="n1") for n in range(3)),
    pod("unready", labels=WEB, node="n1", status={"conditions": [{"type": "Ready", "status": "False"}]}),
    pod("pending", labels=WEB),
    pod("finished", labels=WEB, node="n1", status={"phase": "Succeeded"}),
    pod("elsewhere", labels=WEB, node="n1", namespace="other"),
    pod("db", node="n1"),
]


def budget(status=None, **spec):
    return thing("policy/v1", "PodDisruptionBudget", "b", spec={"selector": {"matchLabels": WEB}} | spec, status=status)


def allowed(*budgets):
    return of_kind("PodDisruptionBudget", *budgets, *PODS)["b"].status.disruptions_allowed


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({"minAvailable": 1}, 2),
        ({"minAvailable": 9}, 0),
        ({"minAvailable": "30%"}, 1),
        ({"maxUnavailable": 2}, 0),
        ({"maxUnavailable": "50%"}, 1),
        ({"minAvailable": 1, "selector": {}}, 3),
        ({"minAvailable": 0, "selector": None}, 0),
    ],
)
def test_a_budget_with_no_status_is_worked_out_from_its_pods(spec, count):
    assert allowed(budget(**spec)) == count


def test_a_status_that_is_given_stands_until_the_spec_changes():
    assert allowed(budget({"disruptionsAllowed": 0}, minAvailable=1)) == 0
    live = dumped(budget({"disruptionsAllowed": 7}, minAvailable=1))
    assert allowed(live, budget(minAvailable=1)) == 7
    assert allowed(live, budget(minAvailable=2)) == 1


def test_a_share_must_be_a_number_or_a_percentage():
    with pytest.raises(InputError, match=r"spec\.minAvailable: should be a whole number"):
        allowed(budget(minAvailable="half"))
