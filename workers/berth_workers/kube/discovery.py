"""What the server is, and which kinds it serves."""

import asyncio
import logging
import re

from berth.api.kinds import Kind
from berth_workers.kube.client import KubeClient
from berth_workers.kube.errors import NotFound, one_line
from berth_workers.kube.paths import group_path

log = logging.getLogger(__name__)

NEWEST_KNOWN = (1, 37)


async def check_server(kube: KubeClient) -> None:
    """Raise if the server is out of reach, and warn if it may have rules that Berth does not know."""
    version = str((await kube.call("GET", "/version")).get("gitVersion", ""))
    numbers = re.match(r"v(\d+)\.(\d+)", version)
    if numbers and (int(numbers[1]), int(numbers[2])) > NEWEST_KNOWN:
        log.warning(
            "The API server is %s, and Berth knows the rules of Kubernetes up to %d.%d: newer ones are not applied",
            one_line(version),
            *NEWEST_KNOWN,
        )


async def served_version(kube: KubeClient, kind: Kind) -> str | None:
    """The first of the kind's versions that the server has; None where an optional kind is not installed."""
    if not kind.optional and len(kind.versions) == 1:
        return kind.versions[0]
    served = await asyncio.gather(*(_serves(kube, kind, version) for version in kind.versions))
    return next((version for version, found in zip(kind.versions, served, strict=True) if found), None)


async def _serves(kube: KubeClient, kind: Kind, version: str) -> bool:
    try:
        listed = await kube.call("GET", group_path(kind.group, version))
    except NotFound:
        return False
    return any(each["name"] == kind.plural for each in listed.get("resources") or ())
