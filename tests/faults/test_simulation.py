from collections import Counter

import pytest

from berth.owner import commit
from berth.owner.commitments import Commitments
from berth.queue.priority_queue import PriorityQueue
from tests.faults.simulation.run import run_seed


@pytest.mark.parametrize("first", [0, 100, 200])
def test_no_rule_is_broken_and_no_pod_forgotten(first):
    totals = sum(map(run_seed, range(first, first + 100)), Counter())
    faults = ("denials", "epochs", "evictions", "lost races", "lost tasks", "stale writes refused", "withdrawals")
    assert all(totals[fault] for fault in faults), totals


@pytest.mark.parametrize(
    ("part", "method", "sabotage", "symptom"),
    [
        (Commitments, "take_journal", lambda self: None, "breaks"),
        (commit, "fits_on", lambda pod, profile, cluster, node: node in cluster.nodes.slots, "breaks"),
        (PriorityQueue, "notify", lambda *_: None, "left pending"),
    ],
    ids=["no journal", "no recheck", "no wake-up"],
)
def test_the_simulation_catches_a_planted_fault(monkeypatch, part, method, sabotage, symptom):
    monkeypatch.setattr(part, method, sabotage)
    with pytest.raises(AssertionError, match=symptom):
        for seed in range(1000):
            run_seed(seed)
