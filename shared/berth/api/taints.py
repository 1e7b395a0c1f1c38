"""Taints and the tolerations that answer them."""

from collections.abc import Iterable
from typing import Literal

from berth.api.meta import Model
from berth.api.selectors import as_integer

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


def _number(text: str) -> int | None:
    """Stricter than a node selector's numbers: no plus sign, no leading zero."""
    number = as_integer(text)
    return number if str(number) == text else None


class Taint(Model):
    key: str
    value: str = ""
    effect: Effect


class Toleration(Model):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: str = ""
    effect: Effect | Literal[""] = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            level, bound = _number(taint.value), _number(self.value)
            if level is None or bound is None:
                return False
            return level > bound if self.operator == "Gt" else level < bound
        return self.operator == "Exists" or self.value == taint.value


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)
