"""What must hold of gangs, worked out the slow and obvious way from the users' specs and the API server's objects."""

from tests.support.builders import key
from tests.support.rules import labels_of, objections


def _home(pod):
    return pod["spec"].get("nodeName")


class GangChecks:
    def __init__(self, api, jobs):
        self.api, self.jobs, self.nodes, self.pods = api, jobs, api.of_kind("Node"), api.of_kind("Pod")
        self.bound = {name: pod for name, pod in self.pods.items() if _home(pod)}
        self.groups = api.of_kind("PodGroup") | api.of_kind("CompositePodGroup")

    def run(self):
        for root in self.jobs.roots:
            for spec in root.walk():
                if spec.hopeless:
                    assert not any(map(spec.owns, self.api.ever_bound)), f"{spec.name} cannot fit, but was bound"
                    assert not any(map(spec.owns, self.api.preemptors)), f"{spec.name} cannot fit, but has evicted"
                # While a child group is missing, nothing links its running members to the tree.
                if not any(each.name in self.jobs.deleted for child in spec.children for each in child.walk()):
                    assert len(self._domains_in_use(spec, self.bound)) <= 1, f"{spec.name} is in several domains"
            if all(f"default/{spec.name}" in self.groups for spec in root.walk()):
                assert not self._can_grow(root, self.nodes), f"more of {root.name} is left pending, but fits"
                for spec in root.walk():
                    self._check_whole(spec)

    def _is_met(self, spec, pods):
        return spec.is_met([*pods, *self.api.succeeded])

    def _check_whole(self, spec):
        """A gang that had its minimum may have lost members since, and nothing would recreate a bare pod."""
        if spec.is_met(self.api.ever_bound):
            self.api.seen["gangs bound"] += 1
        elif self._is_met(spec, self.pods):
            left = [
                name for name, pod in self.bound.items() if spec.owns(name) and "ownerReferences" in pod["metadata"]
            ]
            assert not left, f"{spec.name} is left partly bound: {left}"

    def _domains_in_use(self, spec, bound):
        homes = [self.nodes[_home(pod)] for name, pod in bound.items() if spec.owns(name)] if spec.topology else []
        return {labels_of(home).get(spec.topology) for home in homes}

    def _choices(self, spec, nodes, bound):
        """The sets of nodes that the group may keep to."""
        if not spec.topology:
            return [nodes]
        values = self._domains_in_use(spec, bound) or {labels_of(node).get(spec.topology) for node in nodes.values()}
        return [
            {name: node for name, node in nodes.items() if labels_of(node).get(spec.topology) == value}
            for value in sorted(values - {None})
        ]

    def _first_fit(self, pod, nodes, bound):
        for name, node in nodes.items():
            if not objections(pod, node, self.nodes, bound.values()):
                return {key(pod): pod | {"spec": pod["spec"] | {"nodeName": name}}}
        return {}

    def _pending(self, spec):
        return [pod for name, pod in self.pods.items() if spec.owns(name) and name not in self.bound]

    def _with_minimum(self, spec, nodes, bound):
        """The bound pods once first fit has met the group's minimum, or None."""
        if self._is_met(spec, bound):
            return bound
        for domain in self._choices(spec, nodes, bound):
            tried = bound
            for part in spec.children or self._pending(spec):
                if spec.children:
                    tried = self._with_minimum(part, domain, tried) or tried
                else:
                    tried = tried | self._first_fit(part, domain, tried)
                if self._is_met(spec, tried):
                    return tried
        return None

    def _can_grow(self, spec, nodes):
        if not self._is_met(spec, self.bound):
            return self._with_minimum(spec, nodes, self.bound) is not None
        domains = self._choices(spec, nodes, self.bound)
        if spec.children:
            return any(self._can_grow(child, domain) for child in spec.children for domain in domains)
        return any(self._first_fit(pod, domain, self.bound) for pod in self._pending(spec) for domain in domains)
