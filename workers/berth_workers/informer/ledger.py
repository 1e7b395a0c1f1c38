"""Turns one kind's objects into the records that are news. It keeps a hash of each record, never the object."""

import logging
import sys
from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from berth.api.selectors import EVERYTHING, Selector
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record, Resource
from berth_workers.informer.pool import within
from berth_workers.kube.reading import Change, Item
from berth_workers.kube.unreadable import Unreadable, record_of
from berth_workers.telemetry import metrics

log = logging.getLogger(__name__)

_UNREADABLE = metrics.Counter("berth_unreadable_objects_total", "Times that an object could not be read in full")


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Ledger:
    def __init__(self, resource: str, kept_annotations: Container[str] = (), pool: Selector = EVERYTHING) -> None:
        self._resource, self._kept_annotations, self._pool = resource, kept_annotations, pool
        self._published: dict[str, tuple[str, str, int]] = {}
        """By an object's key: its record's kind, key and hash."""
        self._warned: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self._published)

    def news(self, changes: Iterable[Change]) -> list[Record]:
        records: list[Record] = []
        for item, deleted in changes:
            key = item.key
            if isinstance(item, Unreadable) and not deleted:
                self._warn(item)
            elif self._warned:
                self._warned.pop(key, None)
            if deleted or (record := self._record(item)) is None:
                records += self._forget(key)
                continue
            # A pending pod's record has its version, so every update to one is news.
            digest = hash(_adapter(type(record)).serializer.to_json(record, exclude_defaults=True))
            # Equal keys share one string.
            entry = (sys.intern(record.kind), key if key == record.key else record.key, digest)
            if self._published.get(key) != entry:
                self._published[key] = entry
                records.append(record)
        return records

    def keep_only(self, keys: Container[str]) -> list[Record]:
        """After a list: the deletions that no watch showed."""
        self._warned = {key: why for key, why in self._warned.items() if key in keys}
        return [record for key in list(self._published) if key not in keys for record in self._forget(key)]

    def _record(self, item: Item) -> Resource | None:
        try:
            record = record_of(item, self._kept_annotations)
        except Exception as error:  # A custom resource can hold anything, and its adapter may not have foreseen it.
            if self._resource in ("pods", "nodes"):  # Scheduling on without one of these could break a rule.
                raise
            self._warn(Unreadable(item.key, f"Berth cannot use it ({type(error).__name__})", None))
            return None
        if isinstance(record, PodInfo):
            # A member that has succeeded still counts towards its group's minimum.
            return None if record.finished and not (record.group and record.finished == "Succeeded") else record
        return record and within(self._pool, record)

    def _forget(self, key: str) -> list[Record]:
        entry = self._published.pop(key, None)
        return [Deleted(of_kind=entry[0], key=entry[1])] if entry else []

    def _warn(self, item: Unreadable) -> None:
        if self._warned.get(item.key) != item.why:
            self._warned[item.key] = item.why
            log.warning("%s %s: %s", self._resource, item.key, item.why)
            _UNREADABLE.add(resource=self._resource)
