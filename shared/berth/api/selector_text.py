"""Label selectors as they are typed on a command line."""

import re

from berth.api.selectors import Requirement, Selector
from berth.errors import InputError

_KEY = r"[A-Za-z0-9][-\w./]*"
_VALUE = r"[-\w.]*"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_VALUE})|\s*(?P<order>[<>])\s*(?P<number>\d+)"
    r"|\s+(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?",
    re.ASCII,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def parse_selector(text: str, option: str) -> Selector:
    """As kubectl's `-l` takes it. Empty text selects everything. An error names `option`."""
    terms = re.split(r",(?![^()]*\))", text) if text.strip() else []
    return Selector(_requirement(term.strip(), option) for term in terms)


def _requirement(term: str, option: str) -> Requirement:
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise InputError(f"{option}: {term!r} is not a term such as pool=gpu, !spot or 'zone in (a,b)'")
    if parts["absent"]:
        return Requirement(parts["absent"], "DoesNotExist")
    if not (operator := parts["sign"] or parts["order"] or parts["set"]):
        return Requirement(parts["key"], "Exists")
    values = (parts["value"] or parts["number"] or parts["values"] or "").split(",")
    return Requirement(parts["key"], _OPERATORS[operator], frozenset(value.strip() for value in values))
