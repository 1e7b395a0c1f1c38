"""The `berth` command."""

import gc

# Berth makes many objects and few cycles. By default the collector would run after every 700, even during imports.
gc.set_threshold(250_000)
