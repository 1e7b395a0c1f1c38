"""Runs the four roles on a real Redis against a cluster in this process, so that no API server sets the pace."""

import asyncio
import json
import tempfile
from collections import Counter
from pathlib import Path

from berth_workers.kube import offline
from tests.support.processes import run_berth, start_berth
from tests.support.redis_server import RedisServer


class Installation:
    """What a cluster's `carry_out` may look at while the roles run."""

    def __init__(self, berth, redis):
        self._berth, self._redis = berth, redis

    def by_role(self, measure):
        """`measure` of each `psutil.Process`, summed by role."""
        totals = Counter()
        for process in self._berth.family():
            totals[" ".join(process.cmdline()).split()[1].rstrip("-0123456789")] += measure(process)
        return totals

    def redis_info(self):
        return self._redis.client().info()

    def totals(self):
        return json.loads(run_berth("status", "--redis", self._redis.url, "-o", "json").stdout)["totals"]


def run_against(cluster, filters=1):
    """Until nothing more can be placed. The cluster is given an `installation` before any order comes."""

    async def serve(socket, redis):
        async with offline.serve(cluster, socket):
            with start_berth(
                "run", "--redis", redis.url, "--filters", filters, env={"BERTH_OFFLINE_SOCKET": socket}
            ) as berth:
                cluster.installation = Installation(berth, redis)
                await asyncio.to_thread(berth.wait, 3600)

    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis:
        asyncio.run(serve(Path(folder, "cluster.sock"), redis))
