"""Five backlogs, each drained by a blind client, kube-scheduler and Berth.

For chosen workloads or seeds: python -m tests.benchmarks.bench_races mixed basic --seed 7
"""

import argparse
from functools import partial

from berth_workers.kube.client import MOST_CONNECTIONS
from tests.benchmarks import workloads
from tests.benchmarks.race import BERTH, CEILING, KUBE_SCHEDULER, bind_blindly, judge_rate, race, show
from tests.benchmarks.report import against

# Times kube-scheduler's rate, and the share of the ceiling.
TARGETS = {"basic": (3, 0.7), "unique": (3, 0.7), "spread": (6, 0.6), "anti-affinity": (6, 0.6), "mixed": (6, 0.6)}

_kube_scheduler_rates = {}


def workload(kind, small, seed=1):
    return workloads.build(kind, 200, 150, seed) if small else workloads.build(kind, seed=seed)


def kube_scheduler_rate(small):
    """Its pods/s on `mixed` in this run, which other benchmarks are measured against."""
    if "mixed" not in _kube_scheduler_rates:
        _kube_scheduler_rates["mixed"] = race(workload("mixed", small), [KUBE_SCHEDULER])[KUBE_SCHEDULER].rate
    return _kube_scheduler_rates["mixed"]


def main(small, kinds=tuple(TARGETS), seed=1):
    for kind in kinds:
        results = race(workload(kind, small, seed))
        berth, theirs = results[BERTH], results[KUBE_SCHEDULER]
        _kube_scheduler_rates[kind] = theirs.rate
        # The ceiling that the targets name sends 64 binds at once. Berth sends more, so show what that is worth.
        wide = race(workload(kind, small, seed), [CEILING], blind=partial(bind_blindly, width=MOST_CONNECTIONS))
        show(kind, results)
        print(f"With {MOST_CONNECTIONS} binds at once, the blind client reaches {wide[CEILING].rate:,.0f} pods/s.")
        judge_rate(results, *TARGETS[kind])
        against("share of kube-scheduler's CPU", berth.cpu_seconds / theirs.cpu_seconds, at_most=0.25)
        against("MiB", berth.memory_mib, at_most=600)
        against("times kube-scheduler's wait for the first bind", berth.start / theirs.start, at_most=8)
        against("share of kube-scheduler's time to the last event", berth.last_event / theirs.last_event, at_most=1)
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="+", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--small", action="store_true")
    main(**vars(parser.parse_args()))
