"""What the owner knows of the informers: whether its view of the cluster is whole and current."""

from collections.abc import Iterable
from dataclasses import dataclass

from berth.state.records import Deleted, Record
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.messages import Events
from berth_workers.settings import Settings

LONGEST_SILENCE = 6.0
"""After this, an informer is given up, and another may take its place."""
_QUIET_AFTER = 2.5

Listing = dict[tuple[str, str], Record]
"""By kind and key."""


def fold_into(listing: Listing, records: Iterable[Record]) -> None:
    for record in records:
        if isinstance(record, Deleted):
            listing.pop((record.of_kind, record.key), None)
        else:
            listing[record.kind, record.key] = record


@dataclass(slots=True)
class _Source:
    sequence: int = 0
    heard: float = 0.0


class Sources:
    def __init__(self, resources: Iterable[str], patience: float) -> None:
        self._unlisted = set(resources)
        self._behind: set[str] = set()
        self._patience = patience
        self._sources: dict[str, _Source] = {}

    @staticmethod
    def for_settings(settings: Settings) -> "Sources":
        return Sources((kind.resource for kind in settings.watched), min(settings.lease_seconds, LONGEST_SILENCE))

    @property
    def is_current(self) -> bool:
        return not (self._unlisted or self._behind)

    def hear(self, events: Events, now: float) -> None:
        source = self._sources.setdefault(events.source, _Source())
        if events.closing:
            raise EpochEnded(f"informer {events.source} has stopped")
        if events.sequence != source.sequence + 1:
            raise EpochEnded(f"events from informer {events.source} were lost")
        source.sequence, source.heard = events.sequence, now
        self._unlisted.difference_update(events.listed)
        self._behind.update(events.behind)
        self._behind.difference_update(events.caught_up)

    def obstacle(self, asked: float) -> str:
        """Why nothing may be scheduled. `asked` is when the last read began, so the owner's own delays blame no one."""
        for name, source in self._sources.items():
            if asked - source.heard > self._patience:
                raise EpochEnded(f"informer {name} has been silent for {self._patience:.0f} s")
        if self._unlisted:
            return f"waiting for the listing of {_some(self._unlisted)}" if self._sources else "waiting for an informer"
        if self._behind:
            return f"the watch of {_some(self._behind)} is behind"
        quiet = [name for name, source in self._sources.items() if asked - source.heard > _QUIET_AFTER]
        return f"informer {quiet[0]} is silent" if quiet else ""


def _some(resources: set[str]) -> str:
    names = sorted(resources)
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
