"""Runs roles: one in this process, or all four as children that are kept alive."""

import sys
from importlib import import_module

# redis-py loads OpenTelemetry's SDK if it can, for metrics of its own that Berth never turns on. Every role is
# started from here, and none should pay for that.
if "opentelemetry" not in sys.modules:
    sys.modules["opentelemetry"] = None  # type: ignore[assignment]
    try:
        import_module("redis")
    finally:
        del sys.modules["opentelemetry"]
