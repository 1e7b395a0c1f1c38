"""This process's health, which follows its progress and not merely its existence."""

import time

STALLED_AFTER = 60.0


class Progress:
    def __init__(self) -> None:
        self._last = time.monotonic()
        self._obstacles: dict[str, str] = {"start": "starting"}

    def beat(self) -> None:
        """The role's main loop has come round. Waiting for work, or for a server to return, counts."""
        self._last = time.monotonic()

    def blocked(self, topic: str, why: str) -> bool:
        """The role is not ready until `clear(topic)`. Returns whether that is news."""
        known, self._obstacles[topic] = self._obstacles.get(topic), why
        return known != why

    def clear(self, topic: str) -> bool:
        """Returns whether there was anything to clear."""
        return self._obstacles.pop(topic, None) is not None

    @property
    def stalled(self) -> str:
        """Why the process should be restarted; empty if it should not."""
        silence = time.monotonic() - self._last
        return f"no progress for {silence:.0f} s" if silence > STALLED_AFTER else ""

    @property
    def unready(self) -> str:
        """Why the role cannot do its work now; empty if it can."""
        return self.stalled or "; ".join(self._obstacles.copy().values())


progress = Progress()
