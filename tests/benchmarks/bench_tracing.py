"""What traces and metrics cost: Berth's `mixed` race with neither, with every trace kept, and with metrics too."""

from statistics import median

from tests.benchmarks import workloads
from tests.benchmarks.race import race
from tests.benchmarks.report import against, table
from tests.support.collector import Collector
from tests.support.processes import free_port


def main(small, nodes=5000, pods=4000):
    workload = workloads.build("mixed", 200, 150) if small else workloads.build("mixed", nodes, pods)
    rounds = range(1 if small else 3)
    with Collector() as collector:
        setups = {
            "neither": {},
            "traces": collector.variables,
            "traces and metrics": collector.variables | {"BERTH_METRICS_PORT": free_port()},
        }
        # In turns, so that a drift in the machine's speed falls on all alike.
        variables = {(name, turn): setup for turn in rounds for name, setup in setups.items()}
        results = race(workload, variables, variables=variables)
        assert any(span.name == "bind" for span in collector.spans())
    rates = {name: median(results[name, turn].rate for turn in rounds) for name in setups}
    cpu = {name: median(results[name, turn].cpu_seconds for turn in rounds) / len(workload.pending) for name in setups}
    table(["with", "pods/s", "CPU ms/pod"], [[name, rates[name], 1000 * cpu[name]] for name in setups])
    against("share of throughput that tracing costs", 1 - rates["traces"] / rates["neither"], at_most=0.1)
