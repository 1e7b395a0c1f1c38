"""Real processes are killed and frozen, and Redis is lost, while pods race for too little room."""

import pytest

from tests.faults.installation import FAULTS, ROLES, Installation

QUICK = {"lease_seconds": 3, "task_timeout": 1, "batch_size": 8}


@pytest.mark.parametrize(
    "faults",
    [
        ("owner-stopped", "queue-owner-killed", "informer-killed", "filter-killed", "binder-killed"),
        ("redis-wiped", "redis-restarted", "redis-lost-its-tail", "redis-streams-deleted"),
        ("queue-owner-frozen", "informer-frozen", "filter-frozen", "binder-frozen", "redis-wiped"),
    ],
    ids=("killed", "redis", "frozen"),
)
def test_every_pod_that_fits_is_bound_and_no_rule_is_broken(cluster, redis_server, faults):
    with Installation(cluster, redis_server, **QUICK) as berth:
        berth.start(*ROLES)
        for seed, name in enumerate(faults):
            berth.wait_until_working()
            berth.survive(name, FAULTS[name], seed=seed)
        berth.audit()
        assert not [
            role for role, process in berth.roles.items() if not process.running or "Traceback" in process.log()
        ]
