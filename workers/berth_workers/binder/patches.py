"""`Patch` orders: writes to objects of other kinds, such as a pod group's status."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from berth.api.kinds import Kind
from berth.owner.messages import Patch
from berth_workers.kube.client import METADATA_ONLY, KubeClient
from berth_workers.kube.discovery import served_version
from berth_workers.kube.errors import NotFound
from berth_workers.kube.paths import object_path


class Patcher:
    def __init__(self, kube: KubeClient, kinds: Iterable[Kind]) -> None:
        self._kube = kube
        self._kinds = {kind.resource: kind for kind in kinds}
        self._api_versions: dict[str, str] = {}

    async def apply(self, order: Patch) -> None:
        known = order.resource in self._api_versions
        try:
            await self._apply(order, await self._path(order))
        except NotFound:
            self._api_versions.pop(order.resource, None)  # Its CRD may have moved to another version.
            if not known:
                raise
            await self._apply(order, await self._path(order))

    async def _apply(self, order: Patch, path: str) -> None:
        status: Any = order.status
        if order.main is not None:
            answer = await self._kube.send("PATCH", path, order.main, accept=METADATA_ONLY)
            if status and "resourceVersion" in status.get("metadata", {}):  # Our own first patch has moved it on.
                version = from_json(answer)["metadata"]["resourceVersion"]
                status = status | {"metadata": status["metadata"] | {"resourceVersion": version}}
        if status is None:
            return
        try:
            await self._kube.send("PATCH", f"{path}/status", status, accept=METADATA_ONLY)
        except NotFound:  # Some CRDs, Volcano's older ones among them, have no status subresource.
            await self._kube.send("PATCH", path, status, accept=METADATA_ONLY)

    async def _path(self, order: Patch) -> str:
        kind = self._kinds.get(order.resource)
        version = self._api_versions.get(order.resource) or (kind and await served_version(self._kube, kind))
        if kind is None or not version:
            raise NotFound(404, f"the cluster does not serve {order.resource}", f"patching {order.key}")
        self._api_versions[order.resource] = version
        return object_path(kind.plural, order.key, kind.group, version)


def covers(later: Patch, earlier: Patch) -> bool:
    """Whether `later` sets every field that `earlier` does, which then need not be sent."""
    return all(
        old is None or _sets_all(new, old) for new, old in ((later.main, earlier.main), (later.status, earlier.status))
    )


def _sets_all(later: object, earlier: object) -> bool:
    if not isinstance(earlier, dict):
        return not isinstance(later, dict)
    return isinstance(later, dict) and all(key in later and _sets_all(later[key], old) for key, old in earlier.items())
