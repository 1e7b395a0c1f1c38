"""Wording that messages share."""


def counted(number: int, noun: str, commas: bool = True) -> str:
    """`1 pod`, `2,000 pods`. Messages on pods have no commas in their numbers, as kube-scheduler's have none."""
    return f"{number:{',' if commas else ''}} {noun}{'' if number == 1 else 's'}"
