"""Recovery from each fault, on default settings, with the result audited."""

from tests.benchmarks.race import standing
from tests.benchmarks.report import against, table
from tests.benchmarks.workloads import build
from tests.faults.installation import FAULTS, ROLES, Installation
from tests.support.redis_server import RedisServer


def main(small: bool) -> None:
    """Each fault strikes a fresh installation while the pods of a tight pool arrive. The rest is there to be listed."""
    nodes = 200 if small else 5000
    seconds = {}
    with standing(build("basic", nodes, pods=0)) as cluster:
        for name, fault in FAULTS.items():
            cluster.wipe()
            with RedisServer() as redis, Installation(cluster, redis) as berth:
                berth.start(*ROLES)
                berth.wait_until_working()
                seconds[name] = berth.survive(name, fault, nodes=12, seed=0)
                berth.wait_until_working()
                berth.audit()
    table([f"fault, on {nodes:,} nodes", "until all are bound, s"], seconds.items())
    against("seconds until a killed role is back", max(seconds[f"{role}-killed"] for role in ROLES), at_most=20)
