"""Wording that messages share."""


def counted(number: int, noun: str) -> str:
    """`1 pod`, `2,000 pods`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
