"""Asks the library about plain objects, with default plugins."""

from berth.plugins.config import default_profiles
from berth.whatif.explain import explain
from berth.whatif.simulate import simulate
from tests.support.builders import records


def simulated(*objects):
    return simulate(records(*objects), default_profiles())


def explained(*objects):
    """The explanation of the last object, which is a pending pod."""
    made = records(*objects)
    return next(explain(made, default_profiles(), [made[-1].key]))
