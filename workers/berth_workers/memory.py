"""The cyclic collector's settings. Its defaults would have it walk the whole cluster again and again."""

import gc


def tune() -> None:
    gc.set_threshold(50_000, 20, 10)
    gc.enable()


def settle() -> None:
    """What is alive now will live long. Reference counting still frees it; only cycles wait for `release`."""
    gc.freeze()


def release() -> None:
    """A whole cluster's state has just been dropped."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
