"""Where the API serves things."""

import re
from functools import lru_cache
from urllib.parse import quote

from berth_workers.kube.errors import ApiError

_PLAIN = re.compile(r"[a-z0-9][a-z0-9.-]*")


def _segment(name: str) -> str:
    if _PLAIN.fullmatch(name):
        return name
    if name in ("", ".", ".."):
        raise ApiError(400, f"{name!r} cannot be a name", "building a request")
    return quote(name, safe="")


def group_path(group: str, version: str) -> str:
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


@lru_cache(maxsize=1024)
def collection_path(plural: str, namespace: str = "", group: str = "", version: str = "v1") -> str:
    scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
    return f"{group_path(group, version)}{scope}/{plural}"


def object_path(plural: str, key: str, group: str = "", version: str = "v1") -> str:
    """`key` is `namespace/name`, or the name alone for a kind that has no namespace."""
    namespace, name = key.split("/", 1) if "/" in key else ("", key)
    return f"{collection_path(plural, namespace, group, version)}/{_segment(name)}"
