import asyncio
import random
import uuid

import pytest

from berth.errors import InputError
from berth.owner.messages import JournalEntry
from berth_workers.bus.epochs import EpochEnded
from berth_workers.kube.client import connect
from berth_workers.queue_owner.journal import ClusterJournal, set_paused
from berth_workers.queue_owner.leadership import Leadership
from berth_workers.settings import Settings
from tests.bus.rig import on_a_loop

ENTRY = JournalEntry("default/web", "uid-1", "17", "n1")


@on_a_loop
async def test_a_successor_inherits_a_large_gang_and_shuts_its_predecessor_out(cluster):
    rng = random.Random(1)
    gang = [
        JournalEntry(
            f"default/{rng.randbytes(100).hex()}",
            str(uuid.UUID(bytes=rng.randbytes(16))),
            str(rng.randrange(10**10)),
            f"gke-production-pool-{rng.randbytes(8).hex()}.example.internal",
        )
        for _ in range(20_000)
    ]
    async with connect(cluster.kubeconfig) as kube:
        old, new = ClusterJournal(kube, Settings()), ClusterJournal(kube, Settings())
        assert await old.take_over(above=6) == (7, [])
        await old.write(gang)
        assert "managedFields" not in cluster.get("ConfigMap", "berth", "kube-system")["metadata"]
        assert await new.take_over(above=0) == (8, [entry[1:] for entry in gang])
        with pytest.raises(EpochEnded, match="another queue owner"):
            await old.write([ENTRY])
        # A successor that dies before its first write must hand on what it inherited.
        assert len((await old.take_over(above=0))[1]) == len(gang)


@on_a_loop
async def test_a_pause_stops_the_next_write_but_a_label_does_not(cluster):
    async with connect(cluster.kubeconfig) as kube:
        journal = ClusterJournal(kube, Settings())
        await journal.take_over(0)
        cluster.patch("ConfigMap", "berth", {"metadata": {"labels": {"team": "a"}}}, "kube-system")
        await journal.write([ENTRY])
        assert await set_paused(kube, Settings(), True)
        with pytest.raises(EpochEnded, match="paused"):
            await journal.write([])
        assert await journal.take_over(0) == (2, [ENTRY[1:]])
        assert journal.paused
    assert cluster.get("ConfigMap", "berth", "kube-system")["metadata"]["labels"]["team"] == "a"


@on_a_loop
async def test_a_deleted_journal_is_made_again_and_one_of_another_format_is_refused(cluster):
    async with connect(cluster.kubeconfig) as kube:
        journal = ClusterJournal(kube, Settings())
        await journal.take_over(0)
        cluster.delete("ConfigMap", "berth", "kube-system")
        with pytest.raises(EpochEnded, match="deleted"):
            await journal.write([ENTRY])
        assert await journal.take_over(0) == (2, [ENTRY[1:]])
        cluster.patch("ConfigMap", "berth", {"data": {"format": "99"}}, "kube-system")
        with pytest.raises(InputError, match="configmap kube-system/berth has format 99"):
            await journal.take_over(0)


@on_a_loop
async def test_a_lease_passes_on_when_it_is_released_or_runs_out(cluster):
    async with connect(cluster.kubeconfig) as kube:
        first, second, third = (
            Leadership(kube, Settings(lease_seconds=seconds), name, str)
            for name, seconds in (("first", 3600), ("second", 2), ("third", 2))
        )
        await first.acquire()
        waiting = asyncio.create_task(second.acquire())
        assert not (await asyncio.wait([waiting], timeout=0.3))[0]
        await first.release()
        await waiting
        await third.acquire()
        assert not second.held
        await second.release()
    spec = cluster.get("Lease", "berth", "kube-system")["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("third", 2)
