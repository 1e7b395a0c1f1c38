import pytest

from berth.api.selectors import LabelSelector, NodeSelectorTerm, Requirement, compile_node_term, compile_selector


@pytest.mark.parametrize(
    ("operator", "values", "accepted"),
    [
        ("In", ["5", "x"], {"5", "x"}),
        ("NotIn", ["5"], {None, "7", "x"}),
        ("Exists", [], {"5", "7", "x"}),
        ("DoesNotExist", [], {None}),
        ("Gt", ["5"], {"7"}),
        ("Lt", ["7"], {"5"}),
        ("Gt", ["1", "2"], set()),
        ("Lt", [str(2**63)], set()),
    ],
)
def test_each_operator(operator, values, accepted):
    requirement = Requirement("key", operator, frozenset(values))
    assert set(filter(requirement.accepts, (None, "5", "7", "x"))) == accepted


def test_labels_and_expressions_must_all_hold():
    written = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}]}
    selector = compile_selector(LabelSelector.model_validate(written))
    assert selector.matches({"app": "web", "tier": "front"})
    assert not selector.matches({"app": "web", "canary": ""})
    assert not selector.matches({})


def test_an_empty_label_selector_takes_all_but_an_absent_one_or_an_empty_node_term_none():
    assert compile_selector(LabelSelector()).matches({})
    assert not compile_selector(None).matches({"": ""})
    assert not compile_node_term(NodeSelectorTerm()).labels.matches({})
