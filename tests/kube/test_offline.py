import asyncio
import tempfile
from pathlib import Path

import pytest

from berth.owner.messages import Bind, PodRef
from berth.owner.offline import OfflineCluster
from berth_workers.kube import offline
from berth_workers.kube.errors import Unreachable
from tests.support.builders import node, pod, records


def test_orders_come_back_as_changes_and_a_later_watcher_starts_from_them():
    cluster = OfflineCluster(records(*(node(f"n{n}") for n in range(600)), pod("a")))

    async def listed(batches):
        found = []
        while batch := await anext(batches):
            found += batch
        return found

    async def main(socket):
        async with offline.serve(cluster, socket), offline.sink(socket) as sink:
            early, late = offline.watch(socket), offline.watch(socket)
            assert len(await listed(early)) == 601
            await sink.carry_out([Bind(PodRef("default/a", "", "", "berth"), "n1")])
            assert [each.node for each in await anext(early)] == ["n1"]
            assert (await listed(late))[-1].node == "n1"
        with pytest.raises(Unreachable):
            await anext(early)

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder) / "socket"))
