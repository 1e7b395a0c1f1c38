"""The hard rules, checked the slow and obvious way on plain objects. It shares no code with the scheduler.

It reads only what `tests.support.builders` writes: whole CPUs, `matchLabels`, one namespace.
"""

from collections import Counter

from tests.support.builders import REQUIRED


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def _selects(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= labels_of(pod).items()


def _terms(pod, kind):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, [])


def _cpu(pod):
    return sum(int(each["resources"]["requests"].get("cpu", 0)) for each in pod["spec"]["containers"])


def _ports(pod):
    return {port["hostPort"] for each in pod["spec"]["containers"] for port in each.get("ports", [])}


def _together(key, left, right):
    return key in labels_of(left) and labels_of(left)[key] == labels_of(right).get(key)


def _residents(nodes, pods):
    return [(pod, nodes[pod["spec"]["nodeName"]]) for pod in pods if pod["spec"].get("nodeName") in nodes]


def _selected_by(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items()


def clashes(pod, node, nodes, pods):
    """The rules that the pod would break on the node, of those that no order of binds can excuse."""
    residents = _residents(nodes, pods)
    neighbours = [other for other, home in residents if home is node]
    room = node["status"]["allocatable"]
    checks = {
        "cpu": _cpu(pod) and sum(map(_cpu, [pod, *neighbours])) > int(room["cpu"]),
        "pods": len(neighbours) >= int(room["pods"]),
        "port": any(_ports(pod) & _ports(other) for other in neighbours),
        "selector": not _selected_by(pod, node),
        "anti-affinity": any(
            _selects(term, target) and _together(term["topologyKey"], node, home)
            for other, home in residents
            for holder, target in ((pod, other), (other, pod))
            for term in _terms(holder, "podAntiAffinity")
        ),
    }
    return [rule for rule, broken in checks.items() if broken]


def _lacks_company(pod, node, residents):
    terms = _terms(pod, "podAffinity")
    if any(term["topologyKey"] not in labels_of(node) for term in terms):
        return True
    homes = [home for other, home in residents if all(_selects(term, other) for term in terms)]
    if all(any(_together(term["topologyKey"], node, home) for home in homes) for term in terms):
        return False
    is_first = not any(term["topologyKey"] in labels_of(home) for term in terms for home in homes)
    return not (is_first and all(_selects(term, pod) for term in terms))


def _skews(pod, node, nodes, residents):
    rules = [r for r in pod["spec"].get("topologySpreadConstraints", []) if r["whenUnsatisfiable"] == "DoNotSchedule"]
    keys = {rule["topologyKey"] for rule in rules}
    if not keys <= labels_of(node).keys():
        return True
    eligible = [each for each in nodes.values() if keys <= labels_of(each).keys() and _selected_by(pod, each)]
    for rule in rules:
        key = rule["topologyKey"]
        counts = Counter({labels_of(each)[key]: 0 for each in eligible})
        counts.update(
            labels_of(home)[key]
            for other, home in residents
            if home in eligible and _selects(rule, other) and "deletionTimestamp" not in other["metadata"]
        )
        if counts[labels_of(node)[key]] + _selects(rule, pod) - min(counts.values(), default=0) > rule["maxSkew"]:
            return True
    return False


def objections(pod, node, nodes, pods):
    """Every rule that the pod would break on the node. `nodes` is by name, and `pods` leaves this pod out."""
    residents = _residents(nodes, pods)
    checks = {
        "taint": node["spec"].get("taints") and not pod["spec"].get("tolerations"),
        "affinity": _lacks_company(pod, node, residents),
        "spread": _skews(pod, node, nodes, residents),
    }
    return clashes(pod, node, nodes, pods) + [rule for rule, broken in checks.items() if broken]
