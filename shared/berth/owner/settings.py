"""What can be set about the queue owner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OwnerSettings:
    scheduler_names: frozenset[str] | None = None
    """The pods that are Berth's to place; None for every pending pod."""
    batch_size: int | None = None
    """The most pods in a task; None to let `batch_size_for` choose."""
    max_unsettled: int = 1000
    """Commitments that may await their bind, so that an urgent pod does not queue behind a planned backlog."""
    task_timeout: float = 5.0
    order_timeout: float = 15.0
    """How long a Bind or Withdraw may show no effect before it is sent again."""
    gang_timeout: float = 120.0
    """How long a gang's first placement may lack its minimum before it is undone."""
    leftover_flush: float = 300.0
    preemption: bool = True
    max_evictions_per_minute: int | None = None
    composite_groups: bool = True
    victims_leave_at_once: bool = False

    def batch_size_for(self, workers: int) -> int:
        """Each batch costs a journal write. But several workers need smaller ones, to share `max_unsettled`."""
        return self.batch_size or (500 if workers == 1 else 250)
