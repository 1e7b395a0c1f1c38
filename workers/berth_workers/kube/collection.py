"""All the objects of one kind: listed in pages, or watched from a version."""

import asyncio
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing

from berth.api.kinds import Kind
from berth_workers.kube.client import KubeClient
from berth_workers.kube.paths import collection_path
from berth_workers.kube.reading import Change, Page, read_event, read_page

PAGE_SIZE = 1000
_PAGE_TIMEOUT = 65.0  # The server gives up on a request after a minute.
# The server is asked to end each watch after about this long, so a longer silence means a dead connection.
_WATCH_SECONDS = 30
_BRIEF_WATCH_SECONDS = {"pods": 6, "nodes": 6}  # Every placement rests on these.
_GRACE_SECONDS = 3


class Collection:
    def __init__(self, kube: KubeClient, kind: Kind, api_version: str, field_selector: str = "") -> None:
        self.kind, self.api_version = kind, api_version
        self.version = ""
        """How far the last list or watch got, and so where the next watch starts."""
        self._kube = kube
        self._path = collection_path(kind.plural, group=kind.group, version=api_version)
        self._selector = {"fieldSelector": field_selector} if field_selector else {}

    async def pages(self, size: int = PAGE_SIZE) -> AsyncGenerator[Page, None]:
        """One consistent, current snapshot. Raises `Expired` if it takes so long that the server forgets it."""
        self.version = ""
        fetch = asyncio.create_task(self._fetch(size, ""))
        try:
            while True:
                page = read_page(self.kind.model, await fetch)
                if page.next:  # The server makes the next page while the caller works on this one.
                    fetch = asyncio.create_task(self._fetch(size, page.next))
                    await asyncio.sleep(0)
                yield page
                if not page.next:
                    self.version = page.version
                    return
        finally:
            if not fetch.cancel() and not fetch.cancelled():
                fetch.exception()  # Retrieved, so that asyncio does not log it.

    async def _fetch(self, size: int, token: str) -> bytes:
        query = self._selector | {"limit": str(size), "continue": token}
        return await self._kube.send("GET", self._path, query=query, timeout=_PAGE_TIMEOUT)

    async def newest_version(self) -> str:
        return read_page(self.kind.model, await self._kube.send("GET", self._path, query={"limit": "1"})).version

    async def watch(self) -> AsyncGenerator[list[Change], None]:
        """One watch from `version`: the changes that are waiting, and an empty batch at the first lull.

        It ends when the server closes it; call again to resume. Raises `Expired` if only a new list can help.
        """
        shortest = _BRIEF_WATCH_SECONDS.get(self.kind.resource, _WATCH_SECONDS)
        seconds = random.randint(shortest, shortest * 3 // 2)
        query = self._selector | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self.version,
            "timeoutSeconds": str(seconds),
        }
        async with aclosing(self._kube.stream(self._path, query, seconds + _GRACE_SECONDS)) as batches:
            async for lines in batches:
                changes, version = [], self.version
                for line in lines:
                    change, version = read_event(self.kind.model, line)
                    if change:
                        changes.append(change)
                if changes or not lines:
                    yield changes
                self.version = version  # Only now, so that a batch which the caller never took comes again.
