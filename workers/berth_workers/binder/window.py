"""How many requests may be on their way: more while the server takes them, half as many when it pushes back."""

_SMALLEST = 2.0
_CAUTIOUS_STEP = 0.1


class Window:
    def __init__(self, first: int, largest: int) -> None:
        self._size, self._first, self._largest = float(first), first, largest
        self.cuts = 0

    @property
    def size(self) -> int:
        return int(self._size)

    def accepted(self) -> None:
        """Grows by one for each full round of answers; more slowly where that takes a new connection's handshake."""
        step = 1 if self._size < self._first else _CAUTIOUS_STEP
        self._size = min(self._size + step / self._size, self._largest)

    def pushed_back(self, cuts_when_sent: int) -> None:
        """Requests that were sent together are refused together, and count as one sign."""
        if cuts_when_sent == self.cuts:
            self._size = max(self._size / 2, _SMALLEST)
            self.cuts += 1

    @property
    def is_smallest(self) -> bool:
        return self._size == _SMALLEST
