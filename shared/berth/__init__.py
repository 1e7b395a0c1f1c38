"""Berth's library: every scheduling decision, with no Redis, Celery or HTTP."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from berth.errors import InputError
    from berth.whatif.errors import (
        FailingPredicateError,
        NoNodesPassingPredicatesFoundError,
        NotInSnapshotError,
        SchedulingError,
        SchedulingInternalError,
    )
    from berth.whatif.snapshot import ClusterSnapshot, Fork, NodeInfo

__all__ = [
    "ClusterSnapshot",
    "FailingPredicateError",
    "Fork",
    "InputError",
    "NoNodesPassingPredicatesFoundError",
    "NodeInfo",
    "NotInSnapshotError",
    "SchedulingError",
    "SchedulingInternalError",
]


def __getattr__(name: str) -> object:
    """Exports are imported on first use, so that a process which needs only `berth.api` does not load the planner."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "errors" if name == "InputError" else "whatif.errors" if name.endswith("Error") else "whatif.snapshot"
    return getattr(import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
