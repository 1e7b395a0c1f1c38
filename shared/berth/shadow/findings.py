"""What the judge says, and how long it waits before it says so."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Result(StrEnum):
    AGREED = "agreed"
    """The bind passes against the state just before it."""
    RACED = "raced"
    """It fails there, but passes against a state that its scheduler may have seen."""
    REFUSED = "refused"
    """Berth would not have made the bind."""
    UNJUDGED = "unjudged"
    """It fails, but the order of events around it is not known."""
    LEFT_PENDING = "left_pending"
    """Berth would have placed the pod."""


DISAGREEMENTS = (Result.REFUSED, Result.LEFT_PENDING)


class Finding(NamedTuple):
    result: Result
    pod: str
    node: str
    """Where the pod was bound, or where Berth would have put it."""
    scheduler_name: str
    reason: str = ""

    @property
    def text(self) -> str:
        if self.result is Result.LEFT_PENDING:
            return f"{self.pod} is left pending, and Berth would have placed it on {self.node}: {self.reason}"
        verdict = {
            Result.AGREED: "Berth agrees",
            Result.RACED: "it passes only against an earlier or later state",
            Result.REFUSED: "Berth would have refused",
            Result.UNJUDGED: "it cannot be judged",
        }[self.result]
        return f"{self.pod} was bound to {self.node}, and {verdict}" + (f": {self.reason}" if self.reason else "")


@dataclass(frozen=True)
class Tolerances:
    """In seconds."""

    lag: float = 2.0
    """How far one watch may be behind another, here or in the other scheduler."""
    reordering: float = 10.0
    """How far a bind may land ahead of one that was decided before it."""
    patience: float = 15.0
    """How long a pod may stay pending while it fits. kube-scheduler's backoff is at most 10."""
