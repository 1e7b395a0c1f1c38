"""What the two resource scorers share: which resources count, and how much a pod asks of each."""

from typing import Annotated

from pydantic import Field

from berth.api.meta import Model
from berth.api.quantity import CPU, MEMORY, PODS, STORAGE
from berth.state.requests import Amounts

_ALWAYS = (CPU, MEMORY, STORAGE)


class ResourceWeight(Model):
    name: str
    weight: Annotated[int, Field(ge=0, le=100)] = 1


def weights_of(resources: tuple[ResourceWeight, ...]) -> dict[str, int]:
    return {each.name: each.weight or 1 for each in resources} or {CPU: 1, MEMORY: 1}


def scored_amounts(resources: dict[str, int], requests: Amounts) -> list[tuple[str, int]]:
    """The pod's request for each scored resource. An extended resource counts only if the pod asks for it."""
    asked = dict(requests)
    return [(name, asked.get(name, 0)) for name in resources if name in _ALWAYS or (name in asked and name != PODS)]
