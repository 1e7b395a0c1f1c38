"""One object that the owner keeps in the cluster."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any, TypeVar

from berth_workers.kube import paths
from berth_workers.kube.client import KubeClient, pause_after
from berth_workers.kube.errors import KubeError, NotFound
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)
T = TypeVar("T")

_TIMEOUT = 5.0


class Stored:
    """If `patient`, requests are repeated through every fault that may pass. Writes carry a precondition."""

    def __init__(
        self, kube: KubeClient, plural: str, group: str, namespace: str, name: str, patient: bool = True
    ) -> None:
        self.title = f"{plural.removesuffix('s')} {namespace}/{name}"
        self.path = paths.object_path(plural, f"{namespace}/{name}", group)
        self._collection = paths.collection_path(plural, namespace, group)
        self._kube, self._name, self._patient = kube, name, patient

    async def read(self) -> dict[str, Any] | None:
        try:
            return await self._call("GET", self.path)
        except NotFound:
            return None

    async def create(self, body: dict[str, Any]) -> dict[str, Any]:
        metadata = {"name": self._name, "labels": {"app.kubernetes.io/name": "berth"}}
        return await self._call("POST", self._collection, body | {"metadata": metadata})

    async def replace(self, body: dict[str, Any]) -> dict[str, Any]:
        return await self._call("PUT", self.path, body)

    async def _call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        return await self.persist(lambda: self._kube.call(method, path, body, timeout=_TIMEOUT))

    async def persist(self, request: Callable[[], Awaitable[T]]) -> T:
        failures = count(1)
        try:
            while True:
                try:
                    return await request()
                except KubeError as error:
                    if not (self._patient and error.may_pass):
                        raise
                    progress.beat()
                    if progress.blocked(self.title, f"the API server does not answer for {self.title}"):
                        log.warning("waiting for the API server: %s", error)
                    await asyncio.sleep(pause_after(error, next(failures)))
        finally:
            progress.clear(self.title)
