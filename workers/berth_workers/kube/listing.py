"""A live cluster, read once and never written to."""

import asyncio
import itertools
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from berth.api.kinds import KINDS, Kind
from berth.api.meta import ApiObject
from berth.state.records import Resource
from berth_workers.kube.client import KubeClient, connect, pause_after
from berth_workers.kube.collection import Collection
from berth_workers.kube.discovery import check_server, served_version
from berth_workers.kube.errors import ApiError, Expired
from berth_workers.kube.reading import Item
from berth_workers.kube.unreadable import Unreadable, record_of

_TRIES = 5


@dataclass(frozen=True)
class Listing:
    items: dict[Kind, list[Item]]

    @property
    def objects(self) -> list[ApiObject]:
        """With the readable part of an unreadable object, where that can stand in for it."""
        found = (each.stand_in if isinstance(each, Unreadable) else each for each in self._all())
        return [each for each in found if each is not None]

    @property
    def unreadable(self) -> dict[tuple[str, str], str]:
        """Why, by kind and key. Such a pod must not be placed; `records` marks it so."""
        return {
            (kind.name, each.key): each.why
            for kind, items in self.items.items()
            for each in items
            if isinstance(each, Unreadable)
        }

    def records(self, kept_annotations: Container[str] = ()) -> list[Resource]:
        return [record for each in self._all() if (record := record_of(each, kept_annotations)) is not None]

    def _all(self) -> Iterable[Item]:
        return itertools.chain.from_iterable(self.items.values())


def list_cluster(kubeconfig: Path | str | None, context: str | None = None, kinds: Iterable[Kind] = KINDS) -> Listing:
    """Every object of every kind that the cluster serves."""
    return asyncio.run(_list_cluster(kubeconfig, context, tuple(kinds)))


async def _list_cluster(kubeconfig: Path | str | None, context: str | None, kinds: tuple[Kind, ...]) -> Listing:
    async with connect(kubeconfig, context) as kube:
        await check_server(kube)
        try:
            async with asyncio.TaskGroup() as group:
                lists = {kind: group.create_task(_list_kind(kube, kind)) for kind in kinds}
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    return Listing({kind: task.result() for kind, task in lists.items()})


async def _list_kind(kube: KubeClient, kind: Kind) -> list[Item]:
    failures = 0
    while True:
        try:
            if (version := await served_version(kube, kind)) is None:
                return []
            return [item async for page in Collection(kube, kind, version).pages() for item in page.items]
        except ApiError as error:
            failures += 1
            if failures == _TRIES or not (error.may_pass or isinstance(error, Expired)):
                raise
            await asyncio.sleep(pause_after(error, failures))
