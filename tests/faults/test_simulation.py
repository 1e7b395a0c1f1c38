from collections import Counter

import pytest

from berth.owner import commit
from berth.owner.commitments import Commitments
from berth.owner.first_placements import FirstPlacements
from berth.queue.priority_queue import PriorityQueue
from tests.faults.simulation.run import run_seed


@pytest.mark.parametrize("first", [0, 60, 120])
def test_no_rule_is_broken_and_no_pod_forgotten(first):
    totals = sum(map(run_seed, range(first, first + 60)), Counter())
    faults = ("denials", "epochs", "evictions", "lost races", "lost tasks", "stale writes refused", "withdrawals")
    assert all(totals[each] for each in (*faults, "gangs bound", "gangs undone")), totals


@pytest.mark.parametrize(
    ("part", "method", "sabotage", "symptom"),
    [
        (Commitments, "take_journal", lambda self: None, "breaks"),
        (commit, "fits_on", lambda pod, profile, cluster, node: node in cluster.nodes.slots, "breaks"),
        (PriorityQueue, "notify", lambda *_: None, "left pending"),
        (FirstPlacements, "undo", lambda *_: None, "partly bound"),
    ],
    ids=["no journal", "no recheck", "no wake-up", "no undoing"],
)
def test_the_simulation_catches_a_planted_fault(monkeypatch, part, method, sabotage, symptom):
    monkeypatch.setattr(part, method, sabotage)
    with pytest.raises(AssertionError, match=symptom):
        for seed in range(part is FirstPlacements, 1000, 2):  # the odd seeds have gangs
            run_seed(seed)
