"""A seeded simulation: the real owner and planner, among an API server, a network and workers that misbehave.

Odd seeds have gangs too. `python -m tests.faults.simulation FIRST [COUNT]` replays a seed, or runs many.
"""
