"""Whatever else writes to the cluster: users, controllers and kubelets."""

import copy
from itertools import count

from tests.faults.simulation.jobs import is_member
from tests.support.builders import key
from tests.support.random_clusters import random_node, random_pod
from tests.support.rules import objections


class Users:
    def __init__(self, api, dice):
        self.api, self.dice = api, dice
        self.priorities = dice.choice([(0,), (0, 0, 5, 9)])
        self._numbers = count()

    def _some(self, kind):
        objects = list(self.api.of_kind(kind).values())
        return copy.deepcopy(self.dice.choice(objects)) if objects else None

    def add_node(self):
        self.api.put(random_node(f"n{next(self._numbers)}", self.dice))

    def add_pod(self):
        self.api.put(random_pod(f"p{next(self._numbers)}", self.dice, self.priorities))

    def bind_foreign_pod(self):
        nodes = self.api.of_kind("Node")
        if nodes:
            home = self.dice.choice(list(nodes))
            pod = random_pod(f"f{next(self._numbers)}", self.dice, self.priorities, node=home, scheduler="other")
            if not objections(pod, nodes[home], nodes, self.api.of_kind("Pod").values()):
                self.api.seen["foreign binds"] += 1
                self.api.put(pod)

    def remove_node(self):
        if node := self._some("Node"):
            self.api.delete(node)

    def untaint_node(self):
        if node := self._some("Node"):
            self.api.put(node | {"spec": {"taints": []}})

    def delete_pod(self):
        if pod := self._some("Pod"):
            self.api.delete(pod)

    def recreate_pod(self):
        if (pod := self._some("Pod")) and not is_member(pod):
            self.api.delete(pod)
            if self.dice.random() < 0.5:
                self.api.history.pop()  # as a relist shows it: a new UID, and no deletion
            self.api.put(random_pod(pod["metadata"]["name"], self.dice, self.priorities))

    def annotate_pod(self):
        if pod := self._some("Pod"):
            self.annotate(pod)

    def annotate(self, pod):
        annotations = pod["metadata"].get("annotations", {}) | {"note": str(next(self._numbers))}
        self.api.put(pod | {"metadata": pod["metadata"] | {"annotations": annotations}})

    def deny_pod(self):
        if pod := self._some("Pod"):
            self.api.denied.add(key(pod))

    def clean_up(self):
        """Kubelets finish terminating pods, and the garbage collector takes those whose node is gone."""
        nodes = self.api.of_kind("Node")
        for pod in self.api.of_kind("Pod").values():
            home = pod["spec"].get("nodeName")
            if "deletionTimestamp" in pod["metadata"] or (home and home not in nodes):
                self.api.delete(pod)

    def actions(self):
        """With their usual weights."""
        return {
            self.add_pod: 8,
            self.clean_up: 2,
            self.delete_pod: 2,
            self.annotate_pod: 2,
            self.recreate_pod: 1,
            self.deny_pod: 1,
            self.add_node: 0.7,
            self.remove_node: 0.4,
            self.untaint_node: 0.3,
        }
