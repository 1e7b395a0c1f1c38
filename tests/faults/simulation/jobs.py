"""Users and controllers that run gangs: flat groups and small trees, whose objects come and go in any order."""

import copy
from itertools import count

from tests.support.builders import HOST, ZONE, apart, key, owned_by, term
from tests.support.gangs import APIS, composite, group, member

TOO_BIG = 9
"""More CPUs than any node has."""


def is_member(pod):
    return "job" in pod["metadata"].get("labels", {})


class Spec:
    """What a user asked of one group. The checks read this, and nothing that Berth made of it."""

    def __init__(self, name, minimum, topology, children=(), hopeless=False):
        self.name, self.minimum, self.topology, self.children = name, minimum, topology, children
        possible = sum(not child.hopeless for child in children)
        self.hopeless = hopeless or (bool(children) and possible < minimum)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def is_met(self, pod_keys):
        if self.children:
            return sum(child.is_met(pod_keys) for child in self.children) >= self.minimum
        return sum(map(self.owns, pod_keys)) >= self.minimum

    def owns(self, pod_key):
        return pod_key.startswith(f"default/{self.name}-")


class Jobs:
    def __init__(self, api, dice, priorities):
        self.api, self.dice, self.priorities = api, dice, priorities
        self.roots, self._coming, self._templates = [], [], {}
        self.deleted = set()
        """The names of the groups that were missing for a while after they had come."""
        self._numbers = count()

    def submit(self):
        dice, name = self.dice, f"j{next(self._numbers)}"
        api = dice.choice(APIS)
        owner = owned_by("Job", name, "batch/v1") if dice.random() < 0.8 else None
        shared = {"priority": dice.choice(self.priorities), "metadata": owner}
        self.roots.append(self._tree(name, api, None, dice.choice([0, 1, 1, 2]) if api in APIS[:2] else 0, shared))

    def _tree(self, name, api, parent, depth, shared):
        dice = self.dice
        topology = dice.choice([None, None, ZONE, "disk"]) if api in APIS[:2] else None
        fields = {"parent": parent, "key": topology, "whole": dice.random() < 0.3}
        if depth:
            children = [self._tree(f"{name}-{each}", api, name, dice.randrange(depth), shared) for each in "ab"]
            spec = Spec(name, dice.randint(1, 2), topology, children)
            self._coming.append(composite(name, spec.minimum, api, **fields))
            return spec
        size = dice.randint(1, 4)
        minimum = dice.choice([size, dice.randint(1, size)])
        cpus = [TOO_BIG if dice.random() < 0.04 else dice.choice([1, 1, 2]) for _ in range(size)]
        rules = dice.choice([{}, {}, {}, {"affinity": apart(term({"job": name}, HOST))}])
        self._coming.append(group(name, minimum, api, **fields))
        for index, cpu in enumerate(cpus):
            pod = member(f"{name}-{index}", name, cpu, api, labels={"job": name}, **shared, **rules)
            self._coming.append(pod)
            if shared["metadata"]:
                self._templates[pod["metadata"]["name"]] = copy.deepcopy(pod)
        return Spec(name, minimum, topology, hopeless=size - cpus.count(TOO_BIG) < minimum)

    def _groups(self):
        return [*self.api.of_kind("PodGroup").values(), *self.api.of_kind("CompositePodGroup").values()]

    def arrive(self):
        for _ in range(min(len(self._coming), self.dice.randint(1, 6))):
            self.api.put(self._coming.pop(self.dice.randrange(len(self._coming))))

    def delete_group(self):
        """Most come back, as new objects."""
        if groups := self._groups():
            self.api.delete(gone := self.dice.choice(groups))
            self.deleted.add(gone["metadata"]["name"])
            if self.dice.random() < 0.8:
                fresh = {field: gone[field] for field in ("apiVersion", "kind", "spec")}
                self._coming.append(fresh | {"metadata": {"name": gone["metadata"]["name"], "namespace": "default"}})

    def _members(self):
        return [pod for pod in self.api.of_kind("Pod").values() if is_member(pod)]

    def deny_member(self):
        if members := self._members():
            self.api.denied.add(key(self.dice.choice(members)))

    def finish_member(self):
        """Only one whose whole tree has been bound: the others wait for their peers."""
        pods = self.api.of_kind("Pod")
        roots = [root for root in self.roots if all(spec.is_met(self.api.ever_bound) for spec in root.walk())]
        running = [
            name for name, pod in pods.items() if "nodeName" in pod["spec"] and any(root.owns(name) for root in roots)
        ]
        if running and "deletionTimestamp" not in (pod := pods[self.dice.choice(running)])["metadata"]:
            self._templates.pop(pod["metadata"]["name"], None)
            self.api.put(copy.deepcopy(pod) | {"status": {"phase": "Succeeded"}})

    def replace_members(self):
        """A controller replaces each lost member, but only once, so that the run comes to an end."""
        present = {each["metadata"]["name"] for each in (*self.api.of_kind("Pod").values(), *self._coming)}
        for name in sorted(self._templates.keys() - present):
            pod = self._templates.pop(name)
            pod["metadata"]["name"] += "r"
            self._coming.append(pod)

    def catch_up(self):
        self.replace_members()
        while self._coming:
            self.arrive()

    def actions(self):
        """With their usual weights."""
        return {
            self.submit: 2,
            self.arrive: 10,
            self.delete_group: 0.4,
            self.replace_members: 1,
            self.deny_member: 2,
            self.finish_member: 2,
        }
