"""Runs roles: one in this process, or all four as children that are kept alive."""
