"""Writes each group's status in its own API's words."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from berth.api.groups import ADAPTERS, Group, GroupObject, GroupStatus, Standing
from berth.api.groups.model import GroupCondition
from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger
from berth.owner.messages import Patch

_MAX_TRIES = 3  # another controller may write the same status, and the two must not take turns for ever


@dataclass(slots=True)
class _Sent:
    status: GroupStatus
    tries: int = 0


def adapter_of(key: str) -> type[GroupObject]:
    return ADAPTERS[key.partition("/")[0]]


class GroupStatuses:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._shown: dict[str, Group] = {}
        self._sent: dict[str, _Sent] = {}
        self.checks = Deadlines(ledger.settings.order_timeout)
        """The groups that were written to lately. When one is due, its status should be looked at again."""

    def observe(self, group: Group) -> None:
        if group.key in self._shown and self._shown[group.key].uid != group.uid:
            self.forget(group.key)
        self._shown[group.key] = group

    def forget(self, key: str) -> None:
        self._shown.pop(key, None)
        self._sent.pop(key, None)
        self.checks.cancel(key)

    def shows_start(self, key: str) -> bool:
        status = self._shown[key].status
        return status is not None and adapter_of(key).shows_start(status)

    def write(self, key: str, standing: Standing) -> None:
        group = self._shown[key]
        wanted, shown = adapter_of(key).status_for(group, standing), group.status or GroupStatus()
        sent = self._sent.get(key)
        overtaken = key in self.checks and sent is not None and sent.status != wanted
        if wanted is None or (_says(shown, wanted) and not overtaken):
            return
        if sent is None or sent.status != wanted:
            sent = self._sent[key] = _Sent(wanted)
        elif key in self.checks or sent.tries >= _MAX_TRIES:
            return
        sent.tries += 1
        self.checks.start(key, self._ledger.now)
        resource, _, name = key.partition("/")
        body: dict[str, object] = {"status": _as_patch(wanted, shown, self._ledger.now)}
        self._ledger.orders.append(Patch(resource, name, status=body))


def _gist(condition: GroupCondition) -> tuple[str, str, str, str]:
    return condition.type, condition.status, condition.reason, condition.message


def _says(shown: GroupStatus, wanted: GroupStatus) -> bool:
    plain = wanted.model_fields_set - {"conditions"}
    return all(getattr(shown, name) == getattr(wanted, name) for name in plain) and set(
        map(_gist, wanted.conditions)
    ) <= set(map(_gist, shown.conditions))


def _as_patch(wanted: GroupStatus, shown: GroupStatus, now: float) -> dict[str, Any]:
    """A merge patch replaces a list whole, so conditions of other types are sent along."""
    patch = wanted.model_dump(include=wanted.model_fields_set - {"conditions"})
    if wanted.conditions:
        conditions = {each.type: each for each in shown.conditions}
        stamp = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        for condition in wanted.conditions:
            old = conditions.get(condition.type)
            since = old.last_transition_time if old and old.status == condition.status else None
            conditions[condition.type] = condition.model_copy(update={"last_transition_time": since or stamp})
        patch["conditions"] = [each.model_dump(exclude_none=True) for each in conditions.values()]
    return patch
