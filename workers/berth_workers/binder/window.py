"""How many requests may be on their way: half as many when the server pushes back, more while it takes them."""

_SMALLEST = 2.0


class Window:
    def __init__(self, largest: int) -> None:
        self._size, self._largest = float(largest), largest
        self.cuts = 0

    @property
    def size(self) -> int:
        return int(self._size)

    def accepted(self) -> None:
        """Grows by one for each full round of answers."""
        self._size = min(self._size + 1 / self._size, self._largest)

    def pushed_back(self, cuts_when_sent: int) -> None:
        """Requests that were sent together are refused together, and count as one sign."""
        if cuts_when_sent == self.cuts:
            self._size = max(self._size / 2, _SMALLEST)
            self.cuts += 1

    @property
    def is_smallest(self) -> bool:
        return self._size == _SMALLEST
