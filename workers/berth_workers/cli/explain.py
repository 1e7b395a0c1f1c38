"""`berth explain`."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from berth.words import counted
from berth_workers.cli import terminal
from berth_workers.cli.options import Config, Files, Format, Kubeconfig, Output
from berth_workers.cli.simulate import print_trees, print_unexpanded, some_of, unexpanded_as_json

if TYPE_CHECKING:
    from berth.whatif.explain import Explanation
    from berth.whatif.explain_tree import TreeExplanation

_MOST_ROWS = 20

Pods = Annotated[
    list[str] | None,
    typer.Argument(metavar="POD", help="NAME or NAMESPACE/NAME. By default, every pending pod."),
]


def explain(
    pods: Pods = None,
    files: Files = None,
    config: Config = None,
    kubeconfig: Kubeconfig = None,
    output: Output = Format.TABLE,
) -> None:
    """Judge each pending pod alone, against the cluster as given.

    For a pod that fits nowhere, it says which rule rejects how many nodes, and what the nearest miss lacks.
    For a pod that is named and fits, it shows the scores of the best nodes.
    """
    from berth.whatif.explain import explain as explain_all
    from berth.whatif.explain import is_pending
    from berth_workers.cli.loading import load

    records, profiles, manifests = load(files, config, kubeconfig)
    explanations = explain_all(records, profiles, pods or ())
    if output is Format.JSON:
        more = unexpanded_as_json(manifests.unexpanded)
        terminal.stream_json("pods", _as_json(explanations, more), more)
        return
    if pods:
        named = list(explanations)
        for each in named:
            _print_one(each, each.pod.key)
        _print_trees(dict.fromkeys(each.tree for each in named if each.tree))
    else:
        _print_all(explanations, sum(map(is_pending, records)))
    print_unexpanded(manifests.unexpanded)


def _as_json(explanations: Iterable["Explanation"], more: dict[str, object]) -> Iterator[object]:
    """The pods' trees are added to `more`, which is printed after them."""
    trees: dict[TreeExplanation, None] = {}
    for each in explanations:
        if each.tree:
            trees[each.tree] = None
        yield each.as_json()
    if trees:
        more["trees"] = [tree.as_json() for tree in trees]


def _print_trees(trees: Collection["TreeExplanation"]) -> None:
    print_trees([tree.outline for tree in trees])
    for tree in [tree for tree in trees if tree.decision.victims][:_MOST_ROWS]:
        terminal.say(f"{tree.outline.group.title} would preempt {some_of(sorted(tree.decision.victims))}.", "")


def _print_all(explanations: Iterable["Explanation"], total: int) -> None:
    """Pods that fit take a row each. The others are explained once for all that fail alike."""
    fitting: list[tuple[str, int, str | None]] = []
    failing: dict[object, tuple[Explanation, list[str]]] = {}
    trees: dict[TreeExplanation, None] = {}
    with terminal.progress("Judging pods") as on_progress:
        for done, each in enumerate(explanations):
            on_progress(done, total)
            pod = each.pod
            if each.tree:
                trees[each.tree] = None
            elif not each.verdict.fits:
                alike = (pod.shape, pod.priority, pod.may_preempt, pod.pinned, each.verdict.refusal().message)
                failing.setdefault(alike, (each, []))[1].append(pod.key)
            else:
                best = each.best_node if len(fitting) <= _MOST_ROWS else None
                fitting.append((pod.key, int(each.verdict.feasible.sum()), best))
    if fitting:
        terminal.print_table(("pod", "nodes that fit", "best"), fitting, most=_MOST_ROWS)
        terminal.say()
    groups = sorted(failing.values(), key=lambda group: -len(group[1]))
    for first, keys in groups[:_MOST_ROWS]:
        _print_one(first, some_of(keys))
    if hidden := sum(len(keys) for _, keys in groups[_MOST_ROWS:]):
        terminal.say(f"... and {hidden:,} more (name a pod, or use -o json)", "")
    _print_trees(trees)
    with_place = len(fitting) + sum(len(tree.placements) for tree in trees)
    outcome = f"{with_place:,} with a place, {total - with_place:,} without"
    judged = "each judged alone or with its tree" if trees else "each judged alone"
    terminal.say(f"{counted(total, 'pending pod')}, {judged}: {outcome}.")


def _print_one(explanation: "Explanation", title: str) -> None:
    verdict = explanation.verdict
    fits = int(verdict.feasible.sum()) if verdict.fits else 0
    rules = explanation.rules
    if fits or rules:
        terminal.say(f"{title}: {fits:,} of {counted(verdict.cluster_size, 'node')} fit")
    else:
        terminal.say(f"{title}: {explanation.message}")
    if rules:
        rows = ((rule, f"{nodes:,}", reason) for rule, reason, nodes in rules)
        terminal.print_table(("rule", "rejects", "why"), rows, indent=2, most=_MOST_ROWS)
    if fits:
        _print_scores(explanation)
    if miss := explanation.nearest_miss:
        terminal.say(f"  Nearest miss: {miss}.")
    if plan := explanation.preemption:
        terminal.say(f"  It would preempt {some_of(sorted(each.key for each in plan.victims))} on {plan.node}.")
    terminal.say()


def _print_scores(explanation: "Explanation") -> None:
    scores, best = explanation.scores, explanation.best_node
    nodes = sorted(scores, key=lambda node: (node != best, -sum(scores[node].values())))[:3]
    plugins = [plugin for plugin in scores[nodes[0]] if any(scores[node][plugin] for node in nodes)]
    rows = [(plugin, *(scores[node][plugin] for node in nodes)) for plugin in plugins]
    totals = ("total", *(sum(scores[node].values()) for node in nodes))
    terminal.say(f"  It would go to {best}." if best else f"  But its group holds it back: {explanation.message}")
    terminal.print_table(
        ("score", "best", "second", "third")[: len(nodes) + 1], [("node", *nodes), *rows, totals], indent=2
    )
