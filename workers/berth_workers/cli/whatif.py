"""`berth whatif`: drain, scale-up, scale-down and capacity."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from berth.errors import InputError
from berth.whatif.blocker_kinds import Blocker
from berth_workers.cli import terminal
from berth_workers.cli import whatif_text as text
from berth_workers.cli.options import Config, FailOnPending, Files, Format, Kubeconfig, Output, Report
from berth_workers.cli.simulate import print_unexpanded, unexpanded_as_json

if TYPE_CHECKING:
    from berth.api.manifests import Manifests
    from berth.state.nodes import NodeTable
    from berth.whatif.copies import Copies
    from berth.whatif.node_templates import NodeTemplate
    from berth.whatif.sandbox import Sandbox

app = typer.Typer(help="Ask about draining, scaling and capacity. A live cluster is only read.", rich_markup_mode=None)

Nodes = Annotated[list[str] | None, Argument(metavar="NODE", help="Nodes, by name.")]
Selector = Annotated[
    str | None, Option("--selector", "-l", metavar="LABELS", help="Nodes, by label, as kubectl takes it.")
]
Ignore = Annotated[
    list[Blocker] | None,
    Option("--ignore", metavar="KIND", help=f"Evict pods in spite of this blocker: {', '.join(Blocker)}. Repeats."),
]
Gradual = Annotated[
    bool, Option("--gradual", help="Evictions wait for replacements, so a budget that allows one allows them all.")
]


@app.command(short_help="Where a node's pods would go, and what blocks.")
def drain(
    nodes: Nodes = None,
    selector: Selector = None,
    files: Files = None,
    kubeconfig: Kubeconfig = None,
    config: Config = None,
    ignore: Ignore = None,
    gradual: Gradual = False,
    output: Output = Format.TABLE,
    fail_on_pending: FailOnPending = False,
    report: Report = None,
) -> None:
    """Where each pod would go if these nodes were drained together, and what blocks."""
    from berth.whatif.blockers import ANNOTATIONS
    from berth.whatif.drain import drain as drain_nodes
    from berth.whatif.report import answers
    from berth.whatif.sandbox import Sandbox
    from berth_workers.cli.loading import load
    from berth_workers.cli.writing import write_report

    if not nodes and not (selector or "").strip():
        raise InputError("name the nodes to drain, or choose them with --selector")
    records, profiles, manifests = load(files, config, kubeconfig, annotations=ANNOTATIONS)
    with _moving("Moving pods"):
        sandbox = Sandbox.as_given(records, profiles)
        before = report and answers.use_in(sandbox)
        result = drain_nodes(sandbox, _chosen(sandbox.cluster.nodes, nodes, selector), ignore or (), gradual)
    summary = text.drain_summary(result)
    if report and before:
        write_report(report, answers.of_drain(summary, result, before, sandbox), manifests.unexpanded)
    _print(output, result.as_json(), lambda: text.print_drain(result), summary, manifests)
    if fail_on_pending and (result.blocked or result.crowded_out or manifests.unexpanded):
        raise typer.Exit(1)


@app.command("scale-up", short_help="How many new nodes the pending pods need.")
def scale_up(
    template: Annotated[
        list[Path] | None, Option("--template", metavar="FILE", help="Nodes to use as templates. Repeats.")
    ] = None,
    like: Annotated[
        list[str] | None,
        Option("--like", metavar="NODE", help="Use one of the cluster's nodes as a template. Repeats."),
    ] = None,
    max_nodes: Annotated[
        int, Option("--max-nodes", metavar="N", min=1, help="The most nodes to add of one template.")
    ] = 1000,
    files: Files = None,
    kubeconfig: Kubeconfig = None,
    config: Config = None,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """For each node template, how many nodes the pending pods and gangs need.

    With no --template or --like, each kind of node that the cluster has is a template.
    """
    from berth.whatif import scale_up as scaling
    from berth.whatif.blockers import ANNOTATIONS
    from berth.whatif.report import answers
    from berth.whatif.sandbox import Sandbox
    from berth_workers.cli.loading import load
    from berth_workers.cli.writing import write_report

    records, profiles, manifests = load(files, config, kubeconfig, templates=True, annotations=ANNOTATIONS)
    with terminal.progress("Adding nodes"):
        sandbox = Sandbox.settled(records, profiles)
        result = scaling.scale_up(sandbox, _templates(sandbox, manifests, template or [], like or []), max_nodes)
    summary = text.scale_up_summary(result)
    if report:
        before = answers.use_in(sandbox)
        scaling.grow(sandbox, result.options[0].template, max_nodes)
        write_report(report, answers.of_scale_up(summary, result, before, sandbox), manifests.unexpanded)
    _print(output, result.as_json(), lambda: text.print_scale_up(result), summary, manifests)


@app.command("scale-down", short_help="Which nodes can be removed together.")
def scale_down(
    nodes: Nodes = None,
    selector: Selector = None,
    utilization: Annotated[
        float | None,
        Option(
            "--utilization",
            metavar="PERCENT",
            min=0,
            help="Try only nodes used less. Default: 50, or any for named nodes.",
        ),
    ] = None,
    files: Files = None,
    kubeconfig: Kubeconfig = None,
    config: Config = None,
    ignore: Ignore = None,
    gradual: Gradual = False,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """A set of nodes that can all be removed together, with the moves. With none named, any node may be in it."""
    from berth.whatif.blockers import ANNOTATIONS
    from berth.whatif.report import answers
    from berth.whatif.sandbox import Sandbox
    from berth.whatif.scale_down import scale_down as search
    from berth_workers.cli.loading import load
    from berth_workers.cli.writing import write_report

    below = (float("inf") if nodes else 50) if utilization is None else utilization
    records, profiles, manifests = load(files, config, kubeconfig, annotations=ANNOTATIONS)
    with _moving("Emptying nodes"):
        sandbox = Sandbox.settled(records, profiles)
        before = report and answers.use_in(sandbox)
        among = _chosen(sandbox.cluster.nodes, nodes, selector) or None
        result = search(sandbox, among, below / 100, ignore or (), gradual)
    summary = text.scale_down_summary(result, below)
    if report and before:
        write_report(report, answers.of_scale_down(summary, result, before, sandbox), manifests.unexpanded)
    _print(output, result.as_json(), lambda: text.print_scale_down(result), summary, manifests)


@app.command(short_help="How many more copies of a pod or workload fit.")
def capacity(
    subject: Annotated[
        str,
        Argument(metavar="FILE|KIND/NAME", help="A file of pods or workloads, or one in the cluster: deployment/web."),
    ],
    namespace: Annotated[
        str, Option("--namespace", "-n", metavar="NAME", envvar="BERTH_SUBJECT_NAMESPACE", help="Of KIND/NAME.")
    ] = "default",
    most: Annotated[int | None, Option("--max", metavar="N", min=1, max=2**53, help="Stop counting here.")] = None,
    files: Files = None,
    kubeconfig: Kubeconfig = None,
    config: Config = None,
    output: Output = Format.TABLE,
    report: Report = None,
) -> None:
    """How many more copies of a pod, or replicas of a workload, fit, and what runs out first."""
    from berth.whatif import capacity as counting
    from berth.whatif.report import answers
    from berth.whatif.sandbox import Sandbox
    from berth_workers.cli.loading import load
    from berth_workers.cli.writing import write_report

    records, profiles, manifests = load(files, config, kubeconfig, templates=True)
    with terminal.progress("Counting"):
        sandbox = Sandbox.settled(records, profiles)
        subjects = _subjects(subject, namespace, sandbox, manifests)
        results = [counting.capacity(sandbox, copies, most) for copies in subjects]
    summary = text.capacity_summary(results)
    if report:
        before = answers.use_in(sandbox)
        counting.fill(sandbox, subjects[0], most)
        write_report(report, answers.of_capacity(summary, results, before, sandbox), manifests.unexpanded)
    answer = {"capacity": [each.as_json() for each in results]}
    _print(output, answer, lambda: text.print_capacity(results), summary, manifests)


@contextmanager
def _moving(title: str) -> Iterator[None]:
    """What moves make lives until the command ends, as what was loaded does, so the collector need not walk it."""
    from berth.api.manifests.reading import collector_paused

    with collector_paused(), terminal.progress(title):
        yield
        gc.freeze()


def _print(output: Format, answer: dict[str, Any], tables: Callable[[], None], summary: str, of: "Manifests") -> None:
    if output is Format.JSON:
        terminal.print_json(answer | unexpanded_as_json(of.unexpanded))
        return
    tables()
    print_unexpanded(of.unexpanded)
    terminal.say(summary)


def _chosen(table: "NodeTable", names: Sequence[str] | None, selector: str | None) -> list[str]:
    from berth.api.selector_text import parse_selector
    from berth.whatif.node_choice import chosen_nodes

    labels = parse_selector(selector, "--selector") if selector and selector.strip() else None
    return chosen_nodes(table, names or (), labels)


def _templates(sandbox: "Sandbox", cluster: "Manifests", paths: list[Path], like: list[str]) -> list["NodeTemplate"]:
    from berth.whatif.node_choice import chosen_nodes
    from berth.whatif.node_templates import Templates

    maker = Templates(sandbox.cluster, cluster.daemon_sets, sandbox.profiles.annotations)
    templates = maker.in_manifests(cluster.admit(paths).objects) if paths else []
    if paths and not templates:
        raise InputError(f"--template: there is no Node in {', '.join(map(str, paths))}")
    named = {each.name for each in templates}
    for name in chosen_nodes(sandbox.cluster.nodes, like):
        if name in named:
            raise InputError(f"two templates are named {name}")
        templates.append(maker.like(name))
    return templates or maker.of_each_group()


def _subjects(subject: str, namespace: str, sandbox: "Sandbox", cluster: "Manifests") -> list["Copies"]:
    from berth.state.records import to_record
    from berth.whatif.subjects import is_reference, subject_named, subjects_in, surroundings_in

    annotations = sandbox.profiles.annotations
    if is_reference(subject) and not Path(subject[:255]).exists():
        return [subject_named(subject, namespace, cluster, annotations)]
    own = cluster.admit([Path(subject)])
    for obj in surroundings_in(own):
        record = to_record(obj, annotations)
        if sandbox.cluster.get(record.kind, record.key) is None:
            sandbox.cluster.apply(record)
    cluster.unexpanded += own.unexpanded
    if subjects := subjects_in(own, cluster, annotations):
        return subjects
    why = "".join(f": {each.title}: {each.reason}" for each in own.unexpanded[:1])
    raise InputError(f"{subject} holds no pod or workload to copy{why}")
