"""`berth simulate`, and the form in which it and `berth run -f` print their answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from berth.words import counted
from berth_workers.cli import terminal
from berth_workers.cli.options import Config, FailOnPending, Files, Format, Kubeconfig, Output, Report

if TYPE_CHECKING:
    from berth.api.manifests import Unexpanded
    from berth.queue.outline import Outline
    from berth.whatif.simulate import Simulation

_MOST_ROWS = 40
_MOST_NAMES = 3
_MOST_TREES = 10


def simulate(
    files: Files = None,
    config: Config = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TABLE,
    fail_on_pending: FailOnPending = False,
    report: Report = None,
) -> None:
    """Place every pending pod, whatever its scheduler name, and print where each goes.

    Workloads become their pods first. A live cluster is only read; files given with it are laid over it.
    """
    from berth.whatif.simulate import simulate as place_all
    from berth_workers.cli.loading import load

    records, profiles, manifests = load(files, config, kubeconfig)
    with terminal.progress("Placing pods") as on_progress:
        simulation = place_all(records, profiles, on_progress)
    if report:
        from berth.whatif.report.answers import of_simulation
        from berth_workers.cli.writing import write_report

        summary = _summary(simulation, manifests.unexpanded, manifests.replaced)
        write_report(report, of_simulation(summary, simulation, records, profiles), manifests.unexpanded)
    print_simulation(simulation, output, manifests.unexpanded, manifests.replaced)
    if fail_on_pending and (simulation.pending or manifests.unexpanded):
        raise typer.Exit(1)


def print_simulation(
    simulation: "Simulation", output: Format, unexpanded: Sequence["Unexpanded"] = (), replaced: Sequence[str] = ()
) -> None:
    if output is Format.JSON:
        terminal.print_json(simulation.as_json() | unexpanded_as_json(unexpanded) | _unless_empty(replaced=replaced))
        return
    _print_placements(simulation.placements)
    print_by_reason("pending", simulation.pending)
    print_trees(simulation.trees)
    print_section(("preempted",), ([pod] for pod in simulation.preempted))
    print_unexpanded(unexpanded)
    terminal.say(_summary(simulation, unexpanded, replaced))


def _summary(simulation: "Simulation", unexpanded: Sequence["Unexpanded"], replaced: Sequence[str]) -> str:
    placements, pending, preempted = simulation.placements, simulation.pending, simulation.preempted
    summary = f"{counted(len(placements), 'pod')} placed, {len(pending):,} pending"
    summary += f", {len(preempted):,} preempted" if preempted else ""
    summary += f", {len(replaced):,} replaced by their controllers" if replaced else ""
    summary += f", {counted(len(unexpanded), 'workload')} not counted" if unexpanded else ""
    return f"{summary}."


def _print_placements(placements: dict[str, str]) -> None:
    """Pod by pod while that fits a screen, and beyond that by the name that replicas share."""
    if len(placements) <= _MOST_ROWS:
        print_section(("pod", "node"), placements.items())
    else:
        families: defaultdict[str, Counter[str]] = defaultdict(Counter)
        first: dict[str, str] = {}
        for pod, node in placements.items():
            family = pod[: pod.rindex("-")] + "-*" if "-" in pod.partition("/")[2] else pod
            families[family][node] += 1
            first.setdefault(family, pod)
        rows = [
            (family if nodes.total() > 1 else first[family], nodes.total(), some_of(sorted(nodes)))
            for family, nodes in sorted(families.items(), key=lambda each: -each[1].total())
        ]
        print_section(("pods", "placed", "nodes"), rows)


def print_section(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table of a screenful and an empty line, unless there are no rows."""
    if rows := list(rows):
        terminal.print_table(header, rows, most=_MOST_ROWS)
        terminal.say()


def print_by_reason(title: str, reasons: Mapping[str, str]) -> None:
    """A row for each reason, the commonest first."""
    groups = defaultdict(list)
    for name, why in reasons.items():
        groups[why].append(name)
    commonest = sorted(groups.items(), key=lambda each: -len(each[1]))
    print_section((title, "why"), ((some_of(names), why) for why, names in commonest))


def print_trees(trees: Sequence["Outline"]) -> None:
    """Those with pending members first."""
    for tree in sorted(trees, key=lambda each: not each.pending)[:_MOST_TREES]:
        lines = list(tree.drawn())
        if len(lines) > _MOST_ROWS:  # a wide tree: its root, and the groups that have something to say
            telling = [replace(each, children=[]) for each in tree.walk() if each is not tree and each.why]
            lines = [lines[0], *(f"   {line}" for each in telling[:_MOST_NAMES] for line in each.drawn())]
            lines += [f"   {tree.why}"] * bool(tree.why) + ["   ... (-o json has all its groups)"]
        terminal.say(*lines, "")
    if len(trees) > _MOST_TREES:
        terminal.say(f"... and {len(trees) - _MOST_TREES:,} more trees (-o json lists all)", "")


def some_of(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMES:
        return ", ".join(names)
    return f"{', '.join(names[: _MOST_NAMES - 1])} and {len(names) - _MOST_NAMES + 1:,} more"


def unexpanded_as_json(unexpanded: Sequence["Unexpanded"]) -> dict[str, object]:
    """To be joined to a command's answer."""
    return _unless_empty(unexpanded={each.title: each.reason for each in unexpanded})


def print_unexpanded(unexpanded: Sequence["Unexpanded"]) -> None:
    print_section(("not counted", "why"), ((each.title, each.reason) for each in unexpanded))


def _unless_empty(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
