"""A mapping to sets that keeps no empty one."""

from collections.abc import Hashable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member", bound=Hashable)


class Multimap(dict[Key, dict[Member, int]]):
    """Members are counted: one that was added twice stays until it is removed twice."""

    def change(self, key: Key, member: Member, delta: int) -> bool:
        """Add (+1) or remove (-1). Returns whether the member came or went."""
        members = self.setdefault(key, {})
        if count := members.get(member, 0) + delta:
            members[member] = count
            return count == delta
        del members[member]
        if not members:
            del self[key]
        return True
