"""The what-if commands' answers, for a terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from berth.words import counted
from berth_workers.cli.simulate import print_by_reason, print_section

if TYPE_CHECKING:
    from berth.whatif.capacity import Capacity
    from berth.whatif.drain import Drain
    from berth.whatif.node_templates import NodeTemplate
    from berth.whatif.scale_down import ScaleDown
    from berth.whatif.scale_up import ScaleUp


def _moves(moves: Mapping[str, str], origins: Mapping[str, str]) -> None:
    print_section(("pod", "from", "to"), ((pod, origins[pod], node) for pod, node in moves.items()))


def print_drain(result: "Drain") -> None:
    _moves(result.moves, result.origins)
    print_by_reason("needs no place", result.ignored)
    print_by_reason("blocked", result.blocked)
    print_by_reason("pending, and crowded out", result.crowded_out)


def drain_summary(result: "Drain") -> str:
    nodes = result.nodes[0] if len(result.nodes) == 1 else counted(len(result.nodes), "node")
    summary = f"{nodes} {'cannot' if result.blocked else 'can'} be drained: {counted(len(result.moves), 'pod')} to move"
    summary += f", {len(result.blocked):,} blocked" if result.blocked else ""
    summary += f", {counted(len(result.crowded_out), 'pending pod')} crowded out" if result.crowded_out else ""
    summary += (
        "" if result.fully_scored else ". With so many, nodes were ranked by resources alone, so places may differ"
    )
    return f"{summary}."


def print_scale_down(result: "ScaleDown") -> None:
    _moves(result.moves, result.origins)
    print_by_reason("stays", result.kept)
    print_section(("remove", "utilization"), ((node, f"{result.utilization[node]:.0%}") for node in result.remove))


def scale_down_summary(result: "ScaleDown", below: float) -> str:
    if not result.utilization:
        return f"No node is below {below:g}% utilization."
    if not result.remove:
        return f"None of {counted(len(result.kept), 'candidate')} can be removed."
    return f"{counted(len(result.remove), 'node')} can be removed, with {counted(len(result.moves), 'pod')} to move."


def _size(template: "NodeTemplate") -> str:
    from berth.api.meta import ZONE
    from berth.api.quantity import CPU, MEMORY, amounts, format_amount

    offered = amounts(template.node.allocatable)
    parts = [f"{format_amount(CPU, offered.get(CPU, 0))} CPU", f"{offered.get(MEMORY, 0) / 2**30:.4g}Gi"]
    parts += [f"{amount} {resource}" for resource, amount in offered.items() if "/" in resource and amount]
    return ", ".join(filter(None, [*parts, template.node.metadata.labels.get(ZONE)]))


def print_scale_up(result: "ScaleUp") -> None:
    rows = [
        (
            each.template.name,
            len(each.nodes),
            len(each.placements),
            len(each.unplaced),
            len(each.template.daemons),
            _size(each.template),
        )
        for each in result.options
        if each.placements or each.unplaced
    ]
    print_section(("template", "nodes", "pods helped", "pods left", "daemons", "node"), rows)
    print_by_reason("no template helps", {pod: result.options[0].unplaced[pod] for pod in result.unhelped})


def scale_up_summary(result: "ScaleUp") -> str:
    best = result.options[0]
    if not best.placements:
        if best.unplaced:
            return f"No template helps the {counted(len(best.unplaced), 'pending pod')}."
        return "No new node is needed: " + ("every pending pod fits." if result.fit_already else "no pod is pending.")
    summary = f"{counted(len(best.nodes), 'node')} like {best.template.name} would place"
    summary += f" {counted(len(best.placements), 'pod')}"
    return summary + (f" and leave {len(best.unplaced):,} pending." if best.unplaced else ".")


def _copies(result: "Capacity") -> str:
    return f"{'' if result.message else 'at least '}{result.copies:,}"


def print_capacity(results: Sequence["Capacity"]) -> None:
    rows = [
        (each.subject, _copies(each), len(each.by_node), each.runs_out_first or "- (raise --max)") for each in results
    ]
    print_section(("subject", "copies", "nodes", "runs out first"), rows)
    if len(results) == 1 and len(results[0].limits) > 1:
        print_section(("limit", "nodes"), results[0].limits.items())


def capacity_summary(results: Sequence["Capacity"]) -> str:
    first = results[0]
    summary = f"There is room for {_copies(first)} more of {first.subject}"
    return summary + (". Each subject is counted alone." if len(results) > 1 else ".")
