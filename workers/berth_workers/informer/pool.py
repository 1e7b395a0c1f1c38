"""`--node-selector`: the nodes that Berth may use."""

import re
from typing import TypeVar

from berth.api.node import Node
from berth.api.selectors import Requirement, Selector
from berth.errors import InputError
from berth_workers.kube.unreadable import closed

OUTSIDE_TAINT = "berth/outside-node-selector"

_Record = TypeVar("_Record")

_KEY = r"[A-Za-z0-9][-\w./]*"
_VALUE = r"[-\w.]*"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_VALUE})|\s*(?P<order>[<>])\s*(?P<number>\d+)"
    r"|\s+(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?",
    re.ASCII,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def parse_selector(text: str) -> Selector:
    """A label selector as kubectl's `-l` takes it. Empty text selects every node."""
    terms = re.split(r",(?![^()]*\))", text) if text.strip() else []
    return Selector(_requirement(term.strip()) for term in terms)


def within(pool: Selector, record: _Record) -> _Record | Node:
    """A node outside the pool takes no pods, but stays in view: the pods on it count for affinity and spread."""
    if isinstance(record, Node) and not pool.matches(record.metadata.labels):
        return closed(record, OUTSIDE_TAINT)
    return record


def _requirement(term: str) -> Requirement:
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise InputError(f"--node-selector: {term!r} is not a term such as pool=gpu, !spot or 'zone in (a,b)'")
    if parts["absent"]:
        return Requirement(parts["absent"], "DoesNotExist")
    if not (operator := parts["sign"] or parts["order"] or parts["set"]):
        return Requirement(parts["key"], "Exists")
    values = (parts["value"] or parts["number"] or parts["values"] or "").split(",")
    return Requirement(parts["key"], _OPERATORS[operator], frozenset(value.strip() for value in values))
