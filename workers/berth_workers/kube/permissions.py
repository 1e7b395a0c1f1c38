"""Asking the server what we may do, so that a missing permission shows at the start and not at the first write."""

import asyncio
from collections.abc import Sequence

from berth_workers.kube.client import KubeClient
from berth_workers.kube.paths import collection_path

_REVIEWS = collection_path("selfsubjectaccessreviews", group="authorization.k8s.io")


async def lacking(kube: KubeClient, wanted: Sequence[str]) -> list[str]:
    """Those of `wanted` that we may not do in every namespace. Each reads like `create pods/binding`."""
    answers = await asyncio.gather(*(_allowed(kube, each) for each in wanted))
    return [each for each, allowed in zip(wanted, answers, strict=True) if not allowed]


async def _allowed(kube: KubeClient, action: str) -> bool:
    verb, _, target = action.partition(" ")
    resource, _, subresource = target.partition("/")
    attributes = {"verb": verb, "resource": resource, "subresource": subresource}
    review = await kube.call("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes}})
    return bool(review["status"]["allowed"])
