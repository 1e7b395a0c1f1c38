"""The names of everything that an installation keeps in Redis."""

from typing import NamedTuple

from berth_workers.bus.messages import Stamp

BINDERS = "binders"
"""The consumer group on the orders."""


class EpochKeys(NamedTuple):
    state: str
    """A hash of claims and write counts. It exists only while the epoch lasts, and so fences every write."""
    events: str
    log: str
    checkpoint: str
    draft: str
    """The next checkpoint, while it is being written."""
    replies: str
    orders: str


class Keys:
    def __init__(self, installation: str) -> None:
        self.prefix = f"berth:{installation}:"
        self.epochs = f"{self.prefix}epochs"
        """A stream whose one entry is the latest epoch."""
        self.members = f"{self.prefix}members"
        self.expiries = f"{self.prefix}expiries"
        self.arrivals = f"{self.prefix}arrivals"
        """A stream that wakes the owner when a member comes, goes or changes."""

    def of(self, epoch_id: str) -> EpochKeys:
        return EpochKeys(*(f"{self.prefix}{epoch_id}:{name}" for name in EpochKeys._fields))


def queue_name(stamp: Stamp) -> str:
    """A worker of another version or configuration listens elsewhere, so it cannot even take a task."""
    return f"tasks-{stamp.version}-{stamp.fingerprint[:16]}"


def queue_key(keys: Keys, stamp: Stamp) -> str:
    return keys.prefix + queue_name(stamp)
