"""One filter worker against two, where planning dominates: 50,000 nodes, and no API server."""

import time

from berth.owner.offline import OfflineCluster
from tests.benchmarks.report import against, table
from tests.benchmarks.without_server import run_against
from tests.benchmarks.workloads import build
from tests.support.builders import records

ROLES = ("informer", "queue-owner", "filter", "binder", "redis")


class Timed(OfflineCluster):
    """Takes a reading at the first bind and at the last."""

    def __init__(self, made, pods):
        super().__init__(made)
        self.pods, self.bound, self.readings = pods, 0, []

    def carry_out(self, orders):
        self.bound += sum(order.kind == "Bind" for order in orders)
        if not self.readings or self.bound == self.pods:
            cpu = self.installation.by_role(lambda process: sum(process.cpu_times()[:2]))
            redis = self.installation.redis_info()
            cpu["redis"] = redis["used_cpu_user"] + redis["used_cpu_sys"]
            self.readings.append((time.monotonic(), self.bound, cpu))
        if self.bound == self.pods:
            time.sleep(2)  # for the owner's next report on itself
            self.totals = self.installation.totals()
        return super().carry_out(orders)


def main(small: bool) -> None:
    nodes, pods = (2000, 2000) if small else (50_000, 30_000)
    rows, rates = [], {}
    for kind in ("unique", "mixed"):
        made = records(*build(kind, nodes, pods, seed=11).objects)
        for filters in (1, 2):
            cluster = Timed(made, pods)
            run_against(cluster, filters)
            (began, first, before), (ended, last, after) = cluster.readings
            rates[kind, filters] = (last - first) / (ended - began)
            costs = [1e6 * (after[role] - before[role]) / (last - first) for role in ROLES]
            collided = 100 * cluster.totals["collided_plans"] / cluster.totals["plans"]
            rows.append([kind, filters, rates[kind, filters], collided, *costs])
    table(["workload", "filters", "pods/s", "plans that collide, %", *(f"{role}, µs/pod" for role in ROLES)], rows)
    against("two workers over one, unique", rates["unique", 2] / rates["unique", 1], at_least=1.5)
