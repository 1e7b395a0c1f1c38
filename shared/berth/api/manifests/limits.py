"""Limits on input, each well above real use. docs/input.md lists them."""

FILE_BYTES = 4 * 2**30
NESTING = 200
ALIASED_VALUES = 1_000_000
"""The values that one YAML document's aliases may stand for, beyond ten for each that it spells out."""
EXPANDED_PODS = 1_000_000
"""The pods that all workloads together may make."""
