"""Finds the objects in files, folders, standard input and mappings in memory."""

import json
import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from berth.api.manifests import json_text, limits
from berth.api.manifests.document import Document
from berth.errors import InputError

Paths = Iterable[str | os.PathLike[str]]

_SUFFIXES = (".json", ".yaml", ".yml")
# YAML's flow style opens with a brace too, but seldom with a quoted key. JSON between `---` lines is YAML.
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
# `kubectl cluster-info dump` puts each container's log between its lists. One cut short runs to the end.
# Looking behind for the line's start, in place of `^`, keeps the quick search for a literal.
_LOG = re.compile(
    r"==== START(?<![^\n]==== START) logs for (container \S+ of pod \S+) ====\r?\n.*?(?:==== END logs for \1 ====|\Z)",
    re.DOTALL,
)


def read_documents(paths: Paths) -> Iterator[Document]:
    """Every object in these files and folders (`-` is standard input), in order, with lists flattened."""
    names = [os.fspath(path) for path in paths]
    blank = bool(names)
    for name in names:
        try:
            in_folder = name != "-" and Path(name).is_dir()
            for file in _files_under(name) if in_folder else (name,):
                source = "standard input" if file == "-" else file
                blank &= yield from _documents(_parts(_read(file)), source, in_folder=in_folder)
        except OSError as error:
            raise InputError(f"{error.filename or name}: {error.strerror}") from None
    if blank:  # As an export that failed leaves it. An empty List is an answer, and is not blank.
        raise InputError(f"{', '.join(names)}: holds no documents" if names != ["-"] else "standard input is empty")


def documents_of(objects: Iterable[Mapping[str, Any]], source: str = "input", *, first: int = 1) -> Iterator[Document]:
    """Likewise for objects that are in memory already. Errors number them from `first`."""
    parts = ((None, dict(each) if isinstance(each, Mapping) else each) for each in objects)
    return _documents(parts, source, number=first)


def first_value(path: Path) -> Any:
    """A file's first document or list item, Kubernetes object or not. Raises OSError or ValueError."""
    return next((value for _, value in _parts(_read(str(path))) if value is not None), None)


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


def _read(path: str) -> str:
    if path == "-":
        return _text(sys.stdin.buffer, "standard input", 0)
    with Path(path).open("rb") as file:
        return _text(file, path, os.fstat(file.fileno()).st_size)


def _text(file: BinaryIO, source: str, stated: int) -> str:
    data = bytearray()
    while max(stated, len(data)) <= limits.FILE_BYTES and (chunk := file.read(2**20)):
        data += chunk
    if max(stated, len(data)) > limits.FILE_BYTES:
        raise InputError(f"{source}: is larger than {limits.FILE_BYTES // 2**30} GiB. Split it into several files")
    # Nothing that scheduling reads lies outside ASCII, so a stray byte in a comment or a log does no harm.
    return _LOG.sub("", data.decode(json.detect_encoding(data), errors="replace"))


def _parts(text: str) -> Iterator[json_text.Part]:
    if _JSON.match(text) and "\n---" not in text:
        return json_text.parts(text)
    from berth.api.manifests import yaml_text

    return yaml_text.parts(text)


def _documents(
    parts: Iterator[json_text.Part], source: str, *, in_folder: bool = False, number: int = 1
) -> Generator[Document, None, bool]:
    """Returns whether the source was blank."""
    item, blank = 0, True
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
            blank &= value is None
            if holder is None:
                if waiting:
                    value["items"], waiting = waiting, []
                yield from flatten(value, None)
                number, item = number + 1, 0
            elif (
                waiting
                or not _is_list(holder)
                or not ("kind" in holder or (isinstance(value, dict) and "kind" in value))
            ):
                waiting.append(value)
            else:
                yield from flatten(value, holder)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}: line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: nested more than {limits.NESTING} levels deep") from None
    return blank


def _is_list(value: dict[str, Any]) -> bool:
    """Other kinds end in `List` too, but have a `spec`."""
    kind = value.get("kind")
    return "items" in value if kind is None else str(kind)[-4:].lower() == "list" and "spec" not in value


def _typed(value: Any, holder: dict[str, Any] | None) -> dict[str, Any]:
    """The items of a typed list, such as a PodList, leave out their kind and version."""
    if not isinstance(value, dict):
        return {}
    if holder and not value.get("kind"):
        return value | {
            "apiVersion": holder.get("apiVersion"),
            "kind": str(holder.get("kind", ""))[: -len("List")],
        }
    return value
