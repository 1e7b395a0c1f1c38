"""What the owner has done since it started."""

from dataclasses import dataclass


@dataclass(slots=True)
class OwnerStats:
    plans: int = 0
    collided_plans: int = 0
    """Plans of which some part lost a race."""
    placed: int = 0
    bound: int = 0
    refused: int = 0
    errors: int = 0
    rechecks: int = 0
    lost_races: int = 0
    lost_tasks: int = 0
    withdrawn: int = 0
    foreign_collisions: int = 0
    """Commitments that no longer fitted once another scheduler's pod had landed."""
    preemptions: int = 0
    victims: int = 0
    undone_gangs: int = 0
    """First placements that stayed half bound for too long."""
