"""Finds the objects in files, folders, standard input and mappings in memory."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from berth.api.manifests import json_text, limits
from berth.api.manifests.document import Document
from berth.errors import InputError

Paths = Iterable[str | os.PathLike[str]]

_SUFFIXES = (".json", ".yaml", ".yml")
# YAML's flow style opens with a brace too, but seldom with a quoted key.
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# `kubectl cluster-info dump` puts each container's log between its lists. One cut short runs to the end.
_LOG = re.compile(r"==== START logs for (container \S+ of pod \S+) ====\r?\n.*?(?:==== END logs for \1 ====|\Z)", re.S)


def read_documents(paths: Paths) -> Iterator[Document]:
    """Every object in these files and folders (`-` is standard input), in order, with lists flattened."""
    for path in map(os.fspath, paths):
        try:
            if path == "-":
                yield from _documents(_parts(_text(sys.stdin.buffer)), "standard input")
            elif Path(path).is_dir():
                for file in _files_under(path):
                    yield from _read_file(file, in_folder=True)
            else:
                yield from _read_file(path, in_folder=False)
        except OSError as error:
            raise InputError(f"{error.filename or path}: {error.strerror}") from None


def documents_of(objects: Iterable[Mapping[str, Any]], source: str = "input", *, first: int = 1) -> Iterator[Document]:
    """Likewise for objects that are in memory already. Errors number them from `first`."""
    parts = ((None, dict(each) if isinstance(each, Mapping) else each) for each in objects)
    return _documents(parts, source, number=first)


def _files_under(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise error

    files: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith("."))
        files += (str(Path(parent, name)) for name in sorted(wanted))
    if not files:
        raise InputError(f"{folder}: holds no .yaml, .yml or .json file")
    return files


def _read_file(path: str, *, in_folder: bool) -> Iterator[Document]:
    with Path(path).open("rb") as file:
        yield from _documents(_parts(_text(file)), path, in_folder=in_folder)


def _text(file: BinaryIO) -> str:
    stated = os.fstat(file.fileno()).st_size if file.seekable() and isinstance(file.name, str) else 0
    data = bytearray()
    while max(stated, len(data)) <= limits.FILE_BYTES and (chunk := file.read(2**20)):
        data += chunk
    if max(stated, len(data)) > limits.FILE_BYTES:
        raise InputError(f"{file.name}: is larger than {limits.FILE_BYTES // 2**30} GiB. Split it into several files")
    # Nothing that scheduling reads lies outside ASCII, so a stray byte in a comment or a log does no harm.
    return _LOG.sub("", data.decode(json.detect_encoding(data), errors="replace"))


def _parts(text: str) -> Iterator[json_text.Part]:
    if _JSON.match(text):
        return json_text.parts(text)
    from berth.api.manifests import yaml_text

    return yaml_text.parts(text)


def _documents(
    parts: Iterator[json_text.Part], source: str, *, in_folder: bool = False, number: int = 1
) -> Iterator[Document]:
    item = 0
    waiting: list[Any] = []  # Items that take their kind from a list that has not said its own yet.

    def flatten(value: Any, holder: dict[str, Any] | None) -> Iterator[Document]:
        nonlocal item
        if isinstance(value, list):
            for each in value:
                yield from flatten(each, holder or {})
        elif isinstance(value, dict) and _is_list(value):
            yield from flatten(value.get("items"), value)
        elif value is not None and value != {}:
            item += holder is not None
            document = Document(_typed(value, holder), source, number, item)
            if document.kind:
                yield document
            elif not in_folder or {"apiVersion", "metadata"} <= document.content.keys():
                raise document.error("is not a Kubernetes object: it has no `kind`")

    try:
        for holder, value in parts:
            if holder is None:
                if waiting:
                    value["items"], waiting = waiting, []
                yield from flatten(value, None)
                number, item = number + 1, 0
            elif waiting or not ("kind" in holder or (isinstance(value, dict) and "kind" in value)):
                waiting.append(value)
            else:
                yield from flatten(value, holder)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}: line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: nested more than {limits.NESTING} levels deep") from None


def _is_list(value: dict[str, Any]) -> bool:
    return "items" in value and str(value.get("kind", "List")).endswith("List")


def _typed(value: Any, holder: dict[str, Any] | None) -> dict[str, Any]:
    """The items of a typed list, such as a PodList, leave out their kind and version."""
    if not isinstance(value, dict):
        return {}
    if holder and not value.get("kind"):
        return value | {
            "apiVersion": holder.get("apiVersion"),
            "kind": str(holder.get("kind", "")).removesuffix("List"),
        }
    return value
