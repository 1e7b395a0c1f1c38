"""Checks a finished workload against its pods' hard rules, with none of Berth's code."""

from collections import Counter, defaultdict

from tests.support.builders import REQUIRED, key, pinned_to

_THOUSANDTHS = {"": 1000, "m": 1, "Mi": 1000 << 20, "Gi": 1000 << 30}


def violations(workload, placements):
    """`placements` maps `namespace/name` to a node. A workload's pod rules select the pod's own application."""
    nodes = {node["metadata"]["name"]: node for node in workload.nodes}
    found = [f"{key(pod)} is on no node" for pod in workload.pending if placements.get(key(pod)) not in nodes]
    if (evicted := sum(key(pod) not in placements for pod in workload.running)) > workload.evictions:
        found.append(f"{evicted} pods were evicted where {workload.evictions} would do")

    def with_nodes(pods):
        return [(pod, nodes[placements[key(pod)]]) for pod in pods if placements.get(key(pod)) in nodes]

    found += _overfilled(with_nodes(workload.running + workload.pending), nodes)
    applications = defaultdict(list)
    for pod, node in with_nodes(workload.pending):
        found += [f"{key(pod)} is on {key(node)} against {rule}" for rule in _broken_node_rules(pod["spec"], node)]
        applications[pod["metadata"]["labels"].get("app", key(pod))].append((pod, node))
    for name, members in applications.items():
        found += [f"{name} breaks its {rule}" for rule in _broken_pod_rules(members, workload.nodes)]
    return found


def _thousandths(quantity):
    digits = quantity.rstrip("mMGi")
    return int(digits) * _THOUSANDTHS[quantity[len(digits) :]]


def _overfilled(placed, nodes):
    used = defaultdict(Counter)
    for pod, node in placed:
        used[key(node)]["pods"] += 1000
        for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", []):  # all are sidecars
            requests = container["resources"]["requests"]
            used[key(node)].update({resource: _thousandths(amount) for resource, amount in requests.items()})
    return [
        f"{name} is over its {resource}"
        for name, amounts in used.items()
        for resource, amount in amounts.items()
        if amount > _thousandths(nodes[name]["status"]["allocatable"].get(resource, "0"))
    ]


def _broken_node_rules(spec, node):
    if not spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items():
        yield "its node selector"
    if node["spec"].get("taints") and not spec.get("tolerations"):
        yield "a taint"
    if "nodeAffinity" in spec.get("affinity", {}) and spec["affinity"] != pinned_to(key(node)):
        yield "its node affinity"


def _broken_pod_rules(members, nodes):
    def per_domain(rule):
        return Counter(node["metadata"]["labels"][rule["topologyKey"]] for _, node in members)

    spec = members[0][0]["spec"]
    affinity = spec.get("affinity", {})
    if any(max(per_domain(term).values()) > 1 for term in affinity.get("podAntiAffinity", {}).get(REQUIRED, [])):
        yield "anti-affinity"
    if any(len(per_domain(term)) > 1 for term in affinity.get("podAffinity", {}).get(REQUIRED, [])):
        yield "affinity"
    for rule in spec.get("topologySpreadConstraints", []):
        if rule["whenUnsatisfiable"] == "DoNotSchedule":
            counts = per_domain(rule)
            sizes = [counts[domain] for domain in {node["metadata"]["labels"][rule["topologyKey"]] for node in nodes}]
            if max(sizes) - min(sizes) > rule["maxSkew"]:
                yield "topology spread"
