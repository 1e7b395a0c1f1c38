"""Renders a report. Jinja2 escapes what it writes, and the script sets text only, so names stay text."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import NamedTuple

from berth.api.quantity import CPU, MEMORY, STORAGE
from berth.queue.outline import Outline
from berth.whatif.report.usage import Comparison, NodeUse

_COUNTED = re.compile(r"0/\d+ nodes are available: (.*)\.$")
_NODE_COUNT = re.compile(r"(?:^|, )\d+ ")
_BUDGET = re.compile(r"disruption budget \S+ allows (?:no disruption|only \d+ at once, and that is used up)")


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | int]]


@dataclass
class Report:
    question: str
    answer: str
    is_clear: bool
    """Whether nothing stands in the way."""
    figures: Mapping[str, int]
    before: NodeUse
    after: NodeUse
    marks: Mapping[str, str] = field(default_factory=dict)
    """By node: `drained`, `removed` or `new`."""
    pending: Mapping[str, str] = field(default_factory=dict)
    """By pod, why."""
    pending_title: str = "Pending pods"
    tables: Sequence[Table] = ()
    gangs: Sequence[Outline] = ()


def by_reason(pending: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """The largest group first. Messages that differ only in counts of nodes, or in a budget, give one reason."""
    reasons = {message: _reason(message) for message in set(pending.values())}
    groups: dict[str, list[str]] = {}
    for pod, message in pending.items():
        groups.setdefault(reasons[message], []).append(pod)
    return sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))


def _reason(message: str) -> str:
    message = _BUDGET.sub("its disruption budget is used up", message)
    return _COUNTED.sub(lambda found: ", ".join(sorted(filter(None, _NODE_COUNT.split(found[1])))), message)


def _amount(amount: int, resource: str) -> str:
    if resource == CPU:
        return f"{amount / 1000:,.1f}".removesuffix(".0")
    if resource in (MEMORY, STORAGE) or resource.startswith("hugepages-"):
        size, unit = (2**40, "Ti") if amount >= 10 * 2**40 else (2**30, "Gi")
        return f"{amount / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{amount:,}"


def render(report: Report) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only a command that writes a page pays for it

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"amount": _amount, "number": "{:,}".format}
    style, script = (
        files(__package__).joinpath("templates", name).read_text("utf-8") for name in ("page.css", "page.js")
    )
    usage = Comparison(report.before, report.after, report.marks)
    tables = [table for table in report.tables if table.rows]
    if report.pending:
        tables.insert(0, Table(f"{report.pending_title}, one by one", ("Pod", "Why"), list(report.pending.items())))
    return environment.get_template("page.html").render(
        report=report,
        usage=usage,
        reasons=by_reason(report.pending),
        gangs=sorted(report.gangs, key=lambda tree: (tree.met, not tree.pending)),
        tables=tables,
        data={"nodes": usage.as_json(), "tables": [_interned(table) for table in tables]},
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _interned(table: Table) -> dict[str, object]:
    """Each value once, since thousands of rows may share one long message."""
    values: dict[str | int, int] = {}
    rows = [[values.setdefault(cell, len(values)) for cell in row] for row in table.rows]
    return {"header": table.header, "values": list(values), "rows": rows}
