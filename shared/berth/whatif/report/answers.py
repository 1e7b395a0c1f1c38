"""The report of each command. Each takes the sandbox as the command left it."""

from collections.abc import Sequence
from dataclasses import replace

from berth.owner.offline import Simulation
from berth.plugins.profile import Profiles
from berth.state.records import Record
from berth.whatif.capacity import Capacity
from berth.whatif.drain import Drain
from berth.whatif.gangs import outlines
from berth.whatif.report.page import Report, Table
from berth.whatif.report.usage import NodeUse
from berth.whatif.sandbox import Sandbox
from berth.whatif.scale_down import ScaleDown
from berth.whatif.scale_up import ScaleUp


def use_in(sandbox: Sandbox) -> NodeUse:
    return NodeUse.of(sandbox.cluster, sandbox.waiting)


def _report(
    question: str, answer: str, is_clear: bool, figures: dict[str, int], before: NodeUse, after: Sandbox
) -> Report:
    gangs = outlines(after.forest, after.cluster)
    return Report(question, answer, is_clear, figures, before, use_in(after), gangs=gangs)


def of_simulation(answer: str, result: Simulation, records: Sequence[Record], profiles: Profiles) -> Report:
    sandbox = Sandbox.as_given(records, profiles)
    before, cluster = use_in(sandbox), sandbox.cluster
    victims = [(key, cluster.pods[key].node) for key in result.preempted if key in cluster.pods]
    for key in [*result.preempted, *(pod.key for pod in cluster.pods.values() if pod.preempted and pod.terminating)]:
        cluster.remove_pod(key)
    for pod in sandbox.waiting:
        cluster.apply(replace(pod, node=result.placements.get(pod.key, ""), nominated=""))
    figures = {"placed": len(result.placements), "pending": len(result.pending), "preempted": len(result.preempted)}
    report = _report("Simulation", answer, not result.pending, figures | {"nodes": len(cluster.nodes)}, before, sandbox)
    report.pending = result.pending
    report.tables = [
        Table("Placements", ("Pod", "Node"), list(result.placements.items())),
        Table("Preempted pods", ("Pod", "Node"), victims),
    ]
    return report


def _moves(moves: dict[str, str], origins: dict[str, str]) -> Table:
    return Table("Moves", ("Pod", "From", "To"), [(pod, origins[pod], node) for pod, node in moves.items()])


def of_drain(answer: str, result: Drain, before: NodeUse, after: Sandbox) -> Report:
    question = f"Draining {result.nodes[0] if len(result.nodes) == 1 else f'{len(result.nodes):,} nodes'}"
    figures = {"move": len(result.moves), "blocked": len(result.blocked), "need no place": len(result.ignored)}
    figures |= {"pending pods crowded out": len(result.crowded_out)} if result.crowded_out else {}
    report = _report(question, answer, not (result.blocked or result.crowded_out), figures, before, after)
    report.marks = dict.fromkeys(result.nodes, "drained")
    report.pending, report.pending_title = result.blocked | result.crowded_out, "Blocked pods"
    ignored = [(pod, result.origins[pod], why) for pod, why in result.ignored.items()]
    report.tables = [
        _moves(result.moves, result.origins),
        Table("Pods that need no place", ("Pod", "Node", "Why"), ignored),
    ]
    return report


def of_scale_down(answer: str, result: ScaleDown, before: NodeUse, after: Sandbox) -> Report:
    figures = {"nodes can go": len(result.remove), "candidates stay": len(result.kept), "pods move": len(result.moves)}
    report = _report("Scaling down", answer, True, figures, before, after)
    report.marks, report.pending = dict.fromkeys(result.remove, "removed"), after.simulation.pending
    percent = {node: round(100 * share) for node, share in result.utilization.items()}
    report.tables = [
        Table("Nodes to remove", ("Node", "Utilization, %"), [(node, percent[node]) for node in result.remove]),
        Table(
            "Candidates that stay",
            ("Node", "Utilization, %", "Why"),
            [(n, percent[n], why) for n, why in result.kept.items()],
        ),
        _moves(result.moves, result.origins),
    ]
    return report


def of_scale_up(answer: str, result: ScaleUp, before: NodeUse, after: Sandbox) -> Report:
    """`after` has grown by the first option."""
    best = result.options[0]
    figures = {"new nodes": len(best.nodes), "pods helped": len(best.placements), "still pending": len(best.unplaced)}
    report = _report(f"Scaling up like {best.template.name}", answer, not best.unplaced, figures, before, after)
    report.marks, report.pending = dict.fromkeys(best.nodes, "new"), best.unplaced
    options = [
        (each.template.name, len(each.nodes), len(each.placements), len(each.unplaced)) for each in result.options
    ]
    report.tables = [
        Table("Templates", ("Template", "Nodes", "Pods helped", "Pods left"), options),
        Table("Pods that no template helps", ("Pod", "Why it is pending"), list(result.unhelped.items())),
        Table("Placements", ("Pod", "Node"), list(best.placements.items())),
    ]
    return report


def of_capacity(answer: str, results: Sequence[Capacity], before: NodeUse, after: Sandbox) -> Report:
    """`after` is filled with copies of the first subject."""
    first = results[0]
    figures = {"copies": first.copies, "nodes take some": len(first.by_node)}
    report = _report(f"Filling up with {first.subject}", answer, first.copies > 0, figures, before, after)
    report.pending = after.simulation.pending
    each_alone = [(each.subject, each.copies, each.runs_out_first or "counting stopped") for each in results]
    report.tables = [
        Table("What runs out", ("Reason", "Nodes"), list(first.limits.items())),
        Table("Each subject alone", ("Subject", "Copies", "Runs out first"), each_alone if len(results) > 1 else []),
        Table("Copies by node", ("Node", "Copies"), list(first.by_node.items())),
    ]
    return report
