"""`berth divide`: how many replicas go to each cluster."""

import gc
import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from berth.errors import InputError
from berth.words import counted
from berth_workers.cli import terminal
from berth_workers.cli.options import Config, Files, Format, Output

if TYPE_CHECKING:
    from berth.api.karmada import Binding
    from berth.multicluster.divider import Request
    from berth.multicluster.estimator import Estimator
    from berth.multicluster.fleet import Fleet
    from berth.multicluster.members import Member
    from berth.multicluster.offline import Entry
    from berth.multicluster.outcome import Division

_MOST_ROWS_WITHOUT_A_SHARE = 20


class Rounding(StrEnum):
    WEBSTER = "webster"
    FLOOR = "floor"


def divide(
    files: Files = None,
    rounding: Annotated[
        Rounding, Option("--rounding", help="webster gives today's Karmada's numbers; floor, those of 2022.")
    ] = Rounding.WEBSTER,
    member: Annotated[
        list[str] | None,
        Option(
            "--member", metavar="NAME=FILE", help="Count this cluster's room on its nodes: manifests or a kubeconfig."
        ),
    ] = None,
    config: Config = None,
    output: Output = Format.TABLE,
) -> None:
    """Divide replicas across clusters, as Karmada does.

    Reads Karmada Clusters, with ResourceBindings or with Deployments, StatefulSets and their propagation policies.
    A cluster's room comes from its resource summary, or with --member from placing replicas on its nodes.
    """
    if not files:
        raise InputError("name the clusters and the bindings or workloads with -f FILE")
    # Nothing here forms a cycle, and with many bindings the collector's passes would cost more than dividing them.
    gc.disable()
    try:
        _divide(files, rounding, member or [], config, output)
    finally:
        gc.enable()


def _divide(files: list[Path], rounding: Rounding, sources: list[str], config: Path | None, output: Format) -> None:
    from berth.api.manifests import read_documents
    from berth.multicluster.bindings import why_left_alone
    from berth.multicluster.divider import Divider
    from berth.multicluster.estimator import SummaryEstimator
    from berth.multicluster.offline import read_inputs
    from berth.multicluster.rounding import RULES
    from berth_workers.cli.members import load_members, parse_sources

    paths = parse_sources(sources)
    fleet, entries, unselected = read_inputs(read_documents(files), paths)
    members = load_members(paths, fleet.names, config)
    if not entries:
        terminal.note("Nothing to divide: the files hold no binding, Deployment or StatefulSet.")
    elif not fleet.names:
        terminal.note("The files hold no Karmada Cluster.")
    for title in unselected:
        terminal.note(f"{title} is not divided: no policy selects it.")
    for binding, _ in (entry.request for entry in entries):
        if why := why_left_alone(binding):
            terminal.note(f"{binding.key} is not divided: {why}.")

    estimator: Estimator = SummaryEstimator(fleet.clusters.values())
    if members:
        from berth.multicluster.members import MemberEstimator

        estimator = MemberEstimator(members, estimator)
        gc.enable()  # The planner does leave cycles. What has been read is frozen by now.
    divider = Divider(fleet, estimator, RULES[rounding], always_estimate=output is Format.TABLE)
    results = divider.divide_in_turn(entry.request for entry in entries)
    if output is Format.JSON:
        _print_list(entries, results)
        return
    scheduled, requests = 0, {id(entry.request.binding): entry.request for entry in entries}
    for binding, division in results:
        _print_division(requests[id(binding)], division, fleet, members)
        scheduled += division.scheduled
    clusters = counted(len(fleet.names), "cluster")
    terminal.say(f"Scheduled {scheduled:,} of {counted(len(entries), 'binding')} over {clusters}.")


def _print_list(entries: "list[Entry]", results: "Iterable[tuple[Binding, Division]]") -> None:
    """Each result becomes text at once: as objects, or as one string, the whole List would double the memory."""
    from berth.multicluster.offline import recorded

    encode = json.JSONEncoder(indent=2 if sys.stdout.isatty() else None, check_circular=False).encode
    places = {id(entry.request.binding): at for at, entry in enumerate(entries)}
    texts = [""] * len(entries)
    for binding, division in results:
        at = places[id(binding)]
        texts[at] = encode(recorded(entries[at], division))
    terminal.say('{"apiVersion": "v1", "kind": "List", "items": [')
    for number, (text, entry) in enumerate(zip(texts, entries, strict=True), 1):
        comma = "," if number < len(entries) else ""
        terminal.say(*((text or encode(entry.content)) + comma).split("\n"))
    terminal.say("]}")


def _print_division(request: "Request", division: "Division", fleet: "Fleet", members: "Mapping[str, Member]") -> None:
    from berth.multicluster.estimator import Replica

    binding, clusters = request.binding, fleet.names
    spec, held, shares = binding.spec, binding.spec.held, division.shares
    facts = [counted(spec.replicas, "replica") if spec.has_replicas else "no replicas"]
    if spec.placement and spec.has_replicas:
        facts.append(spec.placement.strategy)
    if division.affinity_name:
        facts.append(f"affinity {division.affinity_name}")
    terminal.say(f"{binding.key}: {', '.join(facts)}")
    if not division.scheduled:
        terminal.say(f"  {division.reason}: {division.message}")

    replica = Replica.of(*request)
    why = {name: reason for reason, names in division.left_out.items() for name in names}
    why |= dict.fromkeys(held.keys() - clusters, "does not exist")

    def why_full(name: str) -> str:
        if name in members:
            return f": {members[name].why_full(replica)}"
        offered = fleet.clusters[name].status.resource_summary.allocatable
        lacking = ", ".join(resource for resource in replica.requests if resource not in offered)
        return f": its resourceSummary has no allocatable {lacking}" if lacking else ""

    def row(name: str) -> tuple[object, ...]:
        room = division.room.get(name, "-")
        share = shares.get(name, 0) if spec.has_replicas else "yes" if name in shares else "no"
        note = why.get(name) or ("has no room" if room == 0 and name not in shares else "")
        if note == "has no room":
            note += why_full(name)
        if isinstance(room, int) and shares.get(name, 0) - held.get(name, 0) > room:
            note = "gets more than it has room for"
        return name, division.weights.get(name, "-"), room, held.get(name, "-"), share, note

    involved = sorted(shares.keys() | held.keys())
    others = sorted(clusters.difference(involved), key=lambda name: (name in why, name))
    if involved or others:
        rows = [row(name) for name in involved + others[:_MOST_ROWS_WITHOUT_A_SHARE]]
        terminal.print_table(("cluster", "weight", "room", "before", "share", "note"), rows, indent=2)
    unlisted = Counter(why.get(name, "could be used, and got none") for name in others[_MOST_ROWS_WITHOUT_A_SHARE:])
    terminal.say(*(f"  ... and {count:,} more: {reason}" for reason, count in unlisted.items()), "")
