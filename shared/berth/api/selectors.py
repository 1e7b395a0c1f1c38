"""Label and node selectors: their API forms, and the hashable form that matching and caching use."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from pydantic import Field

from berth.api.meta import Model

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def as_integer(text: str) -> int | None:
    """The 64-bit integer that `Gt` and `Lt` compare, if the text is one."""
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        """Whether a label's value, or its absence, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1:
            return False
        number, bound = as_integer(value), as_integer(min(self.values))
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


class Selector(frozenset[Requirement]):
    """Requirements that must all hold. With none, it selects everything."""

    __slots__ = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "Selector":
        return cls(Requirement(key, "In", frozenset((value,))) for key, value in labels.items())

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self:  # noqa: SIM110 - twice as fast as all() over a generator, on every pod's path
            if not requirement.accepts(labels.get(requirement.key)):
                return False
        return True

    def plus(self, more: Iterable[Requirement]) -> "Selector":
        return Selector((*self, *more))


EVERYTHING = Selector()
NOTHING = Selector([Requirement("", "In")])


class LabelRequirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()


class LabelSelector(Model):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[LabelRequirement, ...] = ()


class NodeRequirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class NodeSelectorTerm(Model):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()


class NodeSelector(Model):
    node_selector_terms: tuple[NodeSelectorTerm, ...] | None = ()


class NodeTerm(NamedTuple):
    """One alternative of a node selector: requirements on a node's labels, and on its name."""

    labels: Selector
    name: Selector = EVERYTHING


NodeTerms = tuple[NodeTerm, ...]
"""Alternatives: a node must meet at least one."""


def _requirements(expressions: Iterable[LabelRequirement | NodeRequirement]) -> Selector:
    return Selector(Requirement(each.key, each.operator, frozenset(each.values)) for each in expressions)


def compile_selector(selector: LabelSelector | None) -> Selector:
    """An absent selector selects nothing; an empty one selects everything."""
    if selector is None:
        return NOTHING
    return Selector.of(selector.match_labels).plus(_requirements(selector.match_expressions))


def compile_node_term(term: NodeSelectorTerm) -> NodeTerm:
    """Unlike a label selector, an empty term selects nothing."""
    if not term.match_expressions and not term.match_fields:
        return NodeTerm(NOTHING)
    return NodeTerm(_requirements(term.match_expressions), _requirements(term.match_fields))


def compile_node_selector(selector: NodeSelector) -> NodeTerms:
    return tuple(compile_node_term(term) for term in selector.node_selector_terms or ())
