"""Kubernetes quantities such as `250m` and `1.5Gi`, read as exact integers."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

CPU = "cpu"
MEMORY = "memory"
STORAGE = "ephemeral-storage"
PODS = "pods"

_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"\+?(?=\.?\d)(?P<whole>\d{0,40})(?:\.(?P<fraction>\d{0,40}))?"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)


@lru_cache(maxsize=16384)
def milli(text: str) -> int:
    """Thousandths of a unit, rounded up, which is all the precision that the API server keeps."""
    parts = _QUANTITY.fullmatch(text.strip())
    if parts is None:
        raise ValueError(f"{text[:60]!r} is not a quantity of zero or more, such as 250m, 2 or 1.5Gi")
    fraction, suffix = parts["fraction"] or "", parts["suffix"]
    digits = int(parts["whole"] + fraction) << _BINARY.get(suffix, 0)
    power = 3 - len(fraction) + int(parts["exponent"] or _DECIMAL.get(suffix, 0))
    scale: int = 10 ** abs(power)
    return digits * scale if power >= 0 else -(-digits // scale)


def whole(text: str) -> int:
    """Whole units, rounded up."""
    return -(-milli(text) // 1000)


def to_units(resource: str, thousandths: int) -> int:
    """The unit that the scheduler counts in: millicores for CPU, whole units for the rest."""
    return thousandths if resource == CPU else -(-thousandths // 1000)


def amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    """A resource list in the scheduler's units."""
    return {resource: to_units(resource, milli(text)) for resource, text in quantities.items()}


def format_amount(resource: str, amount: int) -> str:
    """An amount in the scheduler's units as the shortest exact quantity."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and (resource in (MEMORY, STORAGE, "storage") or resource.startswith("hugepages-")):
        binary = [f"{amount >> bits}{suffix}" for suffix, bits in _BINARY.items() if amount % (1 << bits) == 0]
        decimal = [f"{amount // 10**n}{suffix}" for suffix, n in _DECIMAL.items() if n > 0 and amount % 10**n == 0]
        return min([*binary, *decimal, str(amount)], key=len)
    return str(amount)


@lru_cache(maxsize=16384)
def _checked(text: str) -> str:
    milli(text)
    return text


Quantity = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_checked)]
ResourceList = dict[str, Quantity]
