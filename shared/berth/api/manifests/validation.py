"""Rules that are well typed, yet that the API server refuses. Read as written, each would mean something unintended."""

from collections.abc import Iterable, Iterator

from berth.api.affinity import PREFERRED, REQUIRED, NodeAffinity, PodAffinity, PodAffinityTerm, TopologySpreadConstraint
from berth.api.pod import PodSpec
from berth.api.quantity import PODS
from berth.api.selectors import LabelRequirement, NodeRequirement

Faults = Iterator[tuple[str, str]]
"""Each is a field of the pod's spec, and what is wrong with it."""


def faults_in(spec: PodSpec) -> Faults:
    for name, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            if PODS in container.requests:
                yield f"{name}[{index}].resources", f"`{PODS}` is a resource of nodes, not of containers"
    for index, toleration in enumerate(spec.tolerations):
        if not toleration.key and toleration.operator != "Exists":
            yield f"tolerations[{index}].operator", "should be Exists where there is no key"
        if toleration.value and toleration.operator == "Exists":
            yield f"tolerations[{index}].value", "should be left out with the operator Exists"
    for index, constraint in enumerate(spec.topology_spread_constraints):
        yield from _in_pod_rule(constraint, f"topologySpreadConstraints[{index}]")
    if affinity := spec.affinity:
        yield from _in_node_affinity(affinity.node_affinity or NodeAffinity(), "affinity.nodeAffinity")
        yield from _in_pod_affinity(affinity.pod_affinity or PodAffinity(), "affinity.podAffinity")
        yield from _in_pod_affinity(affinity.pod_anti_affinity or PodAffinity(), "affinity.podAntiAffinity")


def _in_node_affinity(rules: NodeAffinity, field: str) -> Faults:
    required = (rules.required and rules.required.node_selector_terms) or ()
    terms = {f"{field}.{REQUIRED}.nodeSelectorTerms[{index}]": term for index, term in enumerate(required)}
    terms |= {f"{field}.{PREFERRED}[{index}].preference": each.preference for index, each in enumerate(rules.preferred)}
    for place, term in terms.items():
        yield from _in_requirements(term.match_expressions, f"{place}.matchExpressions")
        yield from _in_requirements(term.match_fields, f"{place}.matchFields")


def _in_pod_affinity(rules: PodAffinity, field: str) -> Faults:
    terms = {f"{field}.{REQUIRED}[{index}]": term for index, term in enumerate(rules.required)}
    for index, wish in enumerate(rules.preferred):
        terms[f"{field}.{PREFERRED}[{index}].podAffinityTerm"] = wish.pod_affinity_term
    for place, term in terms.items():
        yield from _in_pod_rule(term, place)
        if selector := term.namespace_selector:
            yield from _in_requirements(selector.match_expressions, f"{place}.namespaceSelector.matchExpressions")


def _in_pod_rule(rule: PodAffinityTerm | TopologySpreadConstraint, field: str) -> Faults:
    if not rule.topology_key:
        yield f"{field}.topologyKey", "should name a label of nodes"
    if selector := rule.label_selector:
        yield from _in_requirements(selector.match_expressions, f"{field}.labelSelector.matchExpressions")


def _in_requirements(requirements: Iterable[LabelRequirement | NodeRequirement], field: str) -> Faults:
    for index, each in enumerate(requirements):
        if each.operator in ("In", "NotIn"):
            right, wanted = bool(each.values), "at least one value"
        elif each.operator in ("Gt", "Lt"):
            right, wanted = len(each.values) == 1, "one value"
        else:
            right, wanted = not each.values, "no value"
        if not right:
            yield f"{field}[{index}].values", f"should hold {wanted} with the operator {each.operator}"
