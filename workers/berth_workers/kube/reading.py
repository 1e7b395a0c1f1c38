"""JSON bytes from the server become models. An object that its model refuses never stops the others."""

import json
import sys
from contextlib import suppress
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from berth.api.meta import ApiObject
from berth_workers.kube.errors import Unreachable, error_for
from berth_workers.kube.unreadable import Unreadable, salvage

Item = ApiObject | Unreadable

_Object = TypeVar("_Object")
_SERVER_DEPTH = 10_000  # How deep the API server lets JSON nest.


class _RawPage(TypedDict, Generic[_Object]):
    metadata: dict[str, Any]
    items: list[_Object]


class _RawEvent(TypedDict, Generic[_Object]):
    type: str
    object: _Object


class Page(NamedTuple):
    items: list[Item]
    version: str
    next: str
    """The token for the following page; empty on the last."""


class Change(NamedTuple):
    item: Item
    deleted: bool = False


@cache
def _adapter(envelope: Any, model: type[ApiObject]) -> TypeAdapter[Any]:
    return TypeAdapter(envelope[model])


def read_page(model: type[ApiObject], body: bytes) -> Page:
    try:
        page = _adapter(_RawPage, model).validate_json(body)
    except ValidationError:
        page = _loosely(body, "metadata")
        page["items"] = [_read_alone(model, each) for each in page.get("items") or ()]
    return Page(page["items"], page["metadata"].get("resourceVersion", ""), page["metadata"].get("continue", ""))


def read_event(model: type[ApiObject], line: bytes) -> tuple[Change | None, str]:
    """One line of a watch: its change, which a bookmark lacks, and the version to resume from."""
    try:
        event = _adapter(_RawEvent, model).validator.validate_json(line)
    except ValidationError:
        event = _loosely(line, "object")
        raw = event["object"]
        if event["type"] == "ERROR":
            wait = (raw.get("details") or {}).get("retryAfterSeconds", 0)
            raise error_for(raw.get("code", 500), raw.get("message", ""), "watching", wait) from None
        version = raw["metadata"]["resourceVersion"]
        if event["type"] == "BOOKMARK":
            return None, version
        return Change(_read_alone(model, raw), event["type"] == "DELETED"), version
    return Change(event["object"], event["type"] == "DELETED"), event["object"].metadata.resource_version


def _read_alone(model: type[ApiObject], raw: dict[str, Any]) -> Item:
    try:
        return model.model_validate(raw)
    except ValidationError:
        return salvage(model, raw)


def _loosely(text: bytes, needed: str) -> dict[str, Any]:
    """Parse with no model, and deeper than pydantic's parser goes: an object's managed fields can nest that far."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _SERVER_DEPTH)
    try:
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(text), dict) and needed in parsed:
                return parsed
    finally:
        sys.setrecursionlimit(limit)
    raise Unreachable("the answer to a list or a watch is not what a Kubernetes API server sends")
