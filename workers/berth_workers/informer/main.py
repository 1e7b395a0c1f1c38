"""The informer's process: follows its kinds afresh in every epoch."""

from berth.api.kinds import KINDS
from berth.plugins.config import load_profiles
from berth_workers.bus.client import connect
from berth_workers.bus.events import EventWriter
from berth_workers.bus.messages import Epoch
from berth_workers.concurrency import first_of
from berth_workers.informer.follower import Follower
from berth_workers.informer.ledger import Ledger
from berth_workers.informer.pool import parse_selector
from berth_workers.kube import client
from berth_workers.kube.discovery import check_server
from berth_workers.settings import Settings


async def run(settings: Settings) -> None:
    pool = parse_selector(settings.node_selector)
    profiles = load_profiles(settings.config)
    kinds = [kind for kind in KINDS if kind.resource in settings.resources]
    proven: set[str] = set()
    async with client.connect(settings.kubeconfig, settings.context) as kube:
        await check_server(kube)
        async with connect(settings, "informer", profiles.fingerprint) as bus:

            async def work(epoch: Epoch) -> None:
                async with EventWriter(bus, epoch, settings.resources) as events:
                    followers = [
                        Follower(kube, kind, Ledger(kind.resource, profiles.annotations, pool), events, proven)
                        for kind in kinds
                    ]
                    await first_of(*(follower.run() for follower in followers))

            await bus.each_epoch(work)
