"""Plays a cluster's changes to the judge, on a clock of the test's own."""

from berth.plugins.config import default_profiles
from berth.shadow.findings import Result
from berth.shadow.judge import Judge
from berth.state.records import Deleted
from tests.support.builders import key, records


def on(pod, node):
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


class Stage:
    def __init__(self, *objects, names=()):
        self.now, self.findings = 0.0, []
        self.judge = Judge(records(*objects), self.now, default_profiles(), names)

    def show(self, *objects, in_order=True):
        return self._observe(records(*objects), in_order)

    def delete(self, obj):
        return self._observe([Deleted(of_kind=obj["kind"], key=key(obj))], True)

    def wait(self, seconds):
        for _ in range(round(seconds * 4)):
            self.now += 0.25
            self.findings += self.judge.advance(self.now)
        return self

    def results(self):
        """By pod, once every bind's time is up."""
        self.wait(11)
        return {each.pod.partition("/")[2]: each.result for each in self.findings}

    def only(self, result):
        return [each for each in self.findings if each.result is Result(result)]

    def _observe(self, changes, in_order):
        self.judge.observe(changes, self.now, in_order)
        self.findings += self.judge.advance(self.now)
        return self
