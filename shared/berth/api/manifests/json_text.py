"""JSON values in a row, with the items of a list handed over one by one so that a dump is never held whole."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any

Part = tuple[dict[str, Any] | None, Any]
"""An item of a list, after what is known of that list so far; or None, and a document without those items."""

_decode = json.JSONDecoder().raw_decode
_BETWEEN_DOCUMENTS = re.compile(r"\s*")
_PUNCTUATION = re.compile(r"\s*([\[\]{},:]?)\s*")
_NEXT_ITEM = re.compile(r"\s*,\s*")
# Up to this length a text is decoded in one call, which is quicker for a file of many small documents.
_SMALL = 2**20


def parts(text: str) -> Iterator[Part]:
    at = _skip(text, 0)
    while at < len(text):
        if text[at] == "{" and len(text) > _SMALL:
            document, at = yield from _members(text, at)
        else:
            document, at = _decode(text, at)
        yield None, document
        at = _skip(text, at)


def _skip(text: str, at: int) -> int:
    gap = _BETWEEN_DOCUMENTS.match(text, at)
    return gap.end() if gap else at


def _take(text: str, at: int, *expected: str) -> tuple[str, int]:
    found = _PUNCTUATION.match(text, at)
    if found is None or found[1] not in expected:
        raise json.JSONDecodeError(f"Expecting {' or '.join(map(repr, expected))}", text, at)
    return found[1], found.end()


def _members(text: str, at: int) -> Generator[Part, None, tuple[dict[str, Any], int]]:
    document: dict[str, Any] = {}
    mark, at = _take(text, at, "{")
    if text.startswith("}", at):
        return document, at + 1
    while mark != "}":
        if not text.startswith('"', at):
            raise json.JSONDecodeError("Expecting property name enclosed in double quotes", text, at)
        key, at = _decode(text, at)
        _, at = _take(text, at, ":")
        if key == "items" and text.startswith("[", at):
            document[key] = []
            at = yield from _items(text, at, document)
        else:
            document[key], at = _decode(text, at)
        mark, at = _take(text, at, ",", "}")
    return document, at


def _items(text: str, at: int, holder: dict[str, Any]) -> Generator[Part, None, int]:
    _, at = _take(text, at, "[")
    if not text.startswith("]", at):
        while True:
            item, at = _decode(text, at)
            yield holder, item
            if not (comma := _NEXT_ITEM.match(text, at)):
                break
            at = comma.end()
    return _take(text, at, "]")[1]
