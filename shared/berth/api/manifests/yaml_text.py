"""YAML as kubectl reads it, built straight from libyaml's events.

PyYAML's own loader is several times slower, holds a whole dump in memory twice, bounds no aliases, and overflows
the C stack on deep nesting. It also makes dates and base-60 numbers of what kubectl takes for text.
"""

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    DocumentEndEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from berth.api.manifests import limits
from berth.api.manifests.json_text import Part

_WORDS: dict[str, bool | None] = {
    spelling: meaning
    for meaning, words in ((True, "true yes on"), (False, "false no off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(?:(?P<octal>0[0-7]{1,40})|0|[1-9][0-9_]{0,40}|0x[0-9a-fA-F]{1,40}|0o[0-7]{1,40})")
_FLOAT = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary")
_HINTS = {
    "{{": "Is it a template? Render it first, as `helm template` does",
    "\t": "The line has a tab; YAML is indented with spaces",
    "\N{NO-BREAK SPACE}": "The line has a no-break space, as text copied from a page does",
    "```": "Remove the Markdown fence",
}
_NO_KEY: Any = object()
_IN_LIST: Any = object()


@lru_cache(maxsize=65536)
def _plain(text: str) -> Any:
    """What an unquoted scalar means. Equal ones come back as one string, which saves memory on a dump."""
    if integer := _INTEGER.fullmatch(text):
        return int(text, 8) if integer["octal"] else int(text.replace("_", ""), 0)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text, text)


def _refusal(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")


def _merge(mapping: dict[str, Any], merged: Any, event: Any) -> None:
    for source in merged if isinstance(merged, list) else (merged,):
        if not isinstance(source, dict):
            raise _refusal(event, "<< merges only mappings")
        for key, value in source.items():
            mapping.setdefault(key, value)


def parts(text: str) -> Iterator[Part]:
    """Raises ValueError, which names the line."""
    try:
        yield from _build(iter(yaml.CSafeLoader(text).get_event, None))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        line = next(islice(io.StringIO(text), mark.line, None), "") if mark else ""
        hint = next((f". {advice}" for sign, advice in _HINTS.items() if sign in line), "")
        raise ValueError(f"{place}not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"not YAML or JSON text: {str(error).splitlines()[0]}") from None


def _build(events: Iterator[Any]) -> Iterator[Part]:
    # One loop with no call for a scalar, since it runs a hundred million times on a large dump.
    top: list[Any] = []
    holder: Any = top
    key = _IN_LIST  # Where the next value goes in `holder`.
    outer: list[tuple[Any, Any, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    items: list[Any] | None = None
    aliased = first = 0
    for count, event in enumerate(events):
        kind = type(event)
        if kind is ScalarEvent:
            value = event.value
            if event.anchor:
                anchors[event.anchor] = (value if event.style else _plain(value), 1)
            if key is _NO_KEY:
                key = value
                if key == "kind" and len(outer) == 1 and key in holder:
                    raise _refusal(event, "a second `kind` in one document. Is a `---` missing above it?")
                continue
            if not event.style and event.tag not in _TEXT_TAGS:
                value = _plain(value)
        elif kind is MappingStartEvent or kind is SequenceStartEvent:
            if key is _NO_KEY:
                raise _refusal(event, f"a key is not text. {_HINTS['{{']}")
            if len(outer) >= limits.NESTING:
                raise _refusal(event, f"nested more than {limits.NESTING} levels deep")
            outer.append((holder, key, event.anchor, count + aliased))
            if kind is MappingStartEvent:
                holder, key = {}, _NO_KEY
            else:
                holder = []
                if key == "items" and len(outer) == 2 and not event.anchor:
                    items = outer[1][0]["items"] = holder
                key = _IN_LIST
            continue
        elif kind is MappingEndEvent or kind is SequenceEndEvent:
            value = holder
            holder, key, anchor, start = outer.pop()
            if anchor:
                anchors[anchor] = (value, count + aliased - start)
        elif kind is AliasEvent:
            if event.anchor not in anchors:
                raise _refusal(event, f"*{event.anchor} names no finished anchor")
            value, size = anchors[event.anchor]
            aliased += size
            if aliased > limits.ALIASED_VALUES + 10 * (count - first):
                raise _refusal(event, f"aliases expand to more than {limits.ALIASED_VALUES:,} values")
            if key is _NO_KEY:
                key = str(value)
                continue
        else:
            if kind is DocumentEndEvent:
                yield None, top.pop()
                anchors, aliased, first = {}, 0, count
            continue

        if holder is items:
            yield outer[1][0], value
        elif key is _IN_LIST:
            holder.append(value)
        else:
            if key == "<<":
                _merge(holder, value, event)
            else:
                holder[key] = value
            key = _NO_KEY
