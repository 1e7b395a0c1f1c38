"""A bounded cache."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Recent(OrderedDict[Key, Value]):
    """A mapping that forgets what was used longest ago."""

    def use(self, key: Key) -> Value | None:
        value = self.get(key)
        if value is not None:
            self.move_to_end(key)
        return value

    def keep(self, key: Key, value: Value, limit: int) -> Value:
        self[key] = value
        while len(self) > limit:
            self.popitem(last=False)
        return value
