"""The informer's process: publishes its kinds afresh in every epoch."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path

from berth.api.kinds import KINDS, Kind
from berth.api.selector_text import parse_selector
from berth.api.selectors import Selector
from berth.plugins.config import load_profiles
from berth_workers.bus.client import connect
from berth_workers.bus.events import EventWriter
from berth_workers.bus.messages import Epoch
from berth_workers.concurrency import first_of
from berth_workers.informer.follower import Follower, informing
from berth_workers.informer.ledger import Ledger
from berth_workers.informer.pool import within
from berth_workers.kube import client
from berth_workers.kube.discovery import check_server
from berth_workers.kube.errors import KubeError
from berth_workers.kube.paths import collection_path
from berth_workers.settings import Settings


async def run(settings: Settings) -> None:
    pool = parse_selector(settings.node_selector, "--node-selector")
    profiles = load_profiles(settings.config)
    if settings.offline_socket:
        relay = partial(_relay, settings.offline_socket, pool, settings.resources)
        return await _in_each_epoch(settings, profiles.fingerprint, relay)
    kinds = [kind for kind in settings.watched if kind.resource in settings.resources]
    proven: set[str] = set()
    makers: dict[Kind, type[Ledger]] = dict.fromkeys(kinds, Ledger)

    async def follow(events: EventWriter) -> None:
        ledgers = {kind: makers[kind](kind.resource, profiles.annotations, pool) for kind in kinds}
        await first_of(*(Follower(kube, kind, ledger, events, proven).run() for kind, ledger in ledgers.items()))

    async with client.connect(settings.kubeconfig, settings.context) as kube:
        await check_server(kube)
        await _check_permissions(kube, settings.resources)
        if settings.karmada:
            from berth_workers.informer import karmada

            await karmada.require_control_plane(kube)
            makers |= {kind: karmada.KarmadaLedger for kind in kinds if kind not in KINDS}
        return await _in_each_epoch(settings, profiles.fingerprint, follow)


async def _check_permissions(kube: client.KubeClient, resources: Sequence[str]) -> None:
    """A standby lists nothing, and would learn of this only when it is needed."""
    for resource in sorted({"nodes", "pods"}.intersection(resources)):
        try:
            await kube.send("GET", collection_path(resource), query={"limit": "1"})
        except KubeError as error:
            if not error.may_pass:
                raise


async def _in_each_epoch(
    settings: Settings, fingerprint: str, publish: Callable[[EventWriter], Awaitable[None]]
) -> None:
    async def work(epoch: Epoch) -> None:
        async with EventWriter(bus, epoch, settings.resources) as events:
            await publish(events)

    async with connect(settings, "informer", fingerprint) as bus:
        await bus.each_epoch(work)


async def _relay(socket: Path, pool: Selector, resources: Sequence[str], events: EventWriter) -> None:
    """Publish the cluster that `berth run -f` holds."""
    from berth_workers.kube import offline

    async with aclosing(offline.watch(socket)) as batches:
        async for records in batches:
            with informing(records):
                await events.publish([within(pool, each) for each in records], listed=() if records else resources)
