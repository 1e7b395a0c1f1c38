"""`berth snapshot`."""

import json
import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from berth.words import counted
from berth_workers.cli import terminal
from berth_workers.cli.options import Config, Files, Kubeconfig


class Syntax(StrEnum):
    JSON = "json"
    YAML = "yaml"


def snapshot(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Where to save it. Default: standard output.")] = None,
    kubeconfig: Kubeconfig = None,
    files: Files = None,
    config: Config = None,
    syntax: Annotated[
        Syntax | None,
        Option("--output", "-o", help="Default: YAML for a .yaml or .yml file, else JSON, which is quicker."),
    ] = None,
) -> None:
    """Save what scheduling reads of a cluster, as a List of Kubernetes objects that every command reads with -f.

    It holds no environment values, commands, secrets or unrelated annotations. With -f, a dump is cut down likewise.
    """
    from berth.state.pod_info import PodInfo
    from berth.whatif.saving import saved
    from berth_workers.cli.loading import load
    from berth_workers.cli.writing import write_file

    records, profiles, manifests = load(files, config, kubeconfig, templates=True)
    unreadable = {each.key for each in records if isinstance(each, PodInfo) and each.unreadable}
    objects = saved(manifests, profiles.annotations, unreadable)
    is_yaml = syntax is Syntax.YAML if syntax else file is not None and file.suffix.lower() in (".yaml", ".yml")
    parts = _as_yaml(objects) if is_yaml else _as_json(objects)
    for each in manifests.unexpanded:
        terminal.note(f"berth: {each.title} is not saved: {each.reason}")
    if file is None or str(file) == "-":
        sys.stdout.writelines(parts)
        return
    write_file(file, parts)
    nodes, pods = (sum(each.kind == kind for each in records) for kind in ("Node", "Pod"))
    terminal.note(f"Saved {counted(nodes, 'node')} and {counted(pods, 'pod')} to {file}.")


def _as_json(objects: Iterable[dict[str, Any]]) -> Iterator[str]:
    """One object a line, so that two snapshots can be compared with diff."""
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
    yield '{"apiVersion":"v1","kind":"List","items":['
    for index, obj in enumerate(objects):
        yield f"{',' if index else ''}\n{encode(obj)}"
    yield "\n]}\n"


def _as_yaml(objects: Iterable[dict[str, Any]]) -> Iterator[str]:
    import yaml

    yield "apiVersion: v1\nkind: List\nitems:\n"
    for obj in objects:
        yield yaml.dump([obj], Dumper=yaml.CSafeDumper, sort_keys=False)
