"""Memory while a million pods come and go, with ever-new labels, requests, selectors and node names."""

from collections import deque
from dataclasses import replace
from itertools import count

from berth.state.records import Deleted
from tests.benchmarks.report import against, table
from tests.benchmarks.without_server import run_against
from tests.support.builders import HOST, ZONE, apart, node, pod, records, service, spread, term

NODES, RUNNING, WAITING = 500, 5000, 1500
COLUMNS = ("informer", "queue-owner", "filter", "binder", "redis")


def new_node(number):
    return node(f"node-{number}", 64, "256Gi", zone=f"zone-{number % 3}", labels={f"batch-{number}": "yes"})


def new_pod(number):
    app = {"app": f"app-{number // 5}"}
    rules = [{}, {"affinity": apart(term(app, HOST))}, {"topologySpreadConstraints": [spread(app, ZONE)]}]
    metadata = {"uid": f"uid-{number}", "resourceVersion": "1"}
    labels = app | {f"key-{number}": "x"}
    return pod(f"pod-{number}", "100m", str(2**20 + number), labels=labels, metadata=metadata, **rules[number // 5 % 3])


class Churn:
    """Each bind brings a new pod and ends the oldest. Every hundredth replaces a node, and a Service."""

    def __init__(self, total):
        self.total, self.bound, self.readings = total, 0, []
        self._pod_numbers, self._running, self._waiting = count(), deque(), {}

    def _arrival(self):
        (made,) = records(new_pod(next(self._pod_numbers)))
        self._waiting[made.key] = made
        return made

    def records(self):
        return [*records(*map(new_node, range(NODES))), *(self._arrival() for _ in range(WAITING))]

    def carry_out(self, orders):
        changes = []
        for order in orders:
            waiting = self._waiting.get(order.pod.key)
            if waiting is None or waiting.version != order.pod.version:
                continue
            if order.kind == "Bind":
                changes += self._bind(self._waiting.pop(waiting.key), order.node)
            elif order.kind == "Withdraw":
                self._waiting[waiting.key] = replace(waiting, version=str(int(waiting.version) + 1))
                changes.append(self._waiting[waiting.key])
        return changes

    def _bind(self, waiting, node_name):
        self.bound += 1
        self._running.append(waiting.key)
        yield replace(waiting, node=node_name, version="")
        if len(self._running) > RUNNING:
            yield Deleted(of_kind="Pod", key=self._running.popleft())
        if self.bound + len(self._waiting) < self.total:
            yield self._arrival()
        if self.bound % 100 == 0:
            turn = self.bound // 100
            yield from records(
                new_node(NODES + turn - 1), service(f"service-{turn}", {"app": f"app-{self.bound // 5 + 400}"})
            )
            yield Deleted(of_kind="Node", key=f"node-{turn - 1}")
            yield Deleted(of_kind="Service", key=f"default/service-{turn - 50}")
        if self.bound % (self.total // 10) == 0:
            memory = self.installation.by_role(lambda process: process.memory_full_info().uss)
            memory["redis"] = self.installation.redis_info()["used_memory_peak"]
            self.readings.append([self.bound, *(memory[column] / 2**20 for column in COLUMNS)])


def main(small: bool) -> None:
    churn = Churn(20_000 if small else 1_000_000)
    run_against(churn)
    table(["pods", *(f"{column}, MiB" for column in COLUMNS)], churn.readings)
    for index, column in enumerate(COLUMNS, 1):
        growth = churn.readings[-1][index] / churn.readings[4][index]
        against(f"{column}, at the end over halfway", growth, at_most=1.1)
