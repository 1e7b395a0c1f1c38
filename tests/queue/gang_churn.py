"""The same changes, where most pending pods belong to a flat gang or to a tree whose rules change too."""

from tests.queue.churn import Churn
from tests.support.builders import ZONE
from tests.support.gangs import composite, group, member

LEAVES = {"flat": None, "left": "top", "right": "top"}


class GangChurn(Churn):
    def to_begin_with(self):
        self.priority_of = {parent: self.dice.choice(self.priorities) for parent in (None, "top")}
        return [*map(self.group, ("top", *LEAVES))]

    def group(self, name):
        choice = self.dice.choice
        rules = {"key": choice([None, None, ZONE, "disk"]), "whole": choice([False, False, True])}
        if name == "top":
            return composite(name, choice([1, 2]), **rules)
        return group(name, choice([1, 2, 3]), parent=LEAVES[name], **rules)

    def pending_pod(self):
        pod, leaf = self.pod(), self.dice.choice(list(LEAVES))
        if pod["metadata"]["namespace"] == "default":
            pod["metadata"]["labels"] = pod["metadata"]["labels"] | member("any", leaf)["metadata"]["labels"]
            pod["spec"] |= {"priority": self.priority_of[LEAVES[leaf]], "preemptionPolicy": "PreemptLowerPriority"}
        return pod

    def surroundings(self):
        return self.group(self.dice.choice(["top", *LEAVES])) if self.dice.random() < 0.5 else super().surroundings()
