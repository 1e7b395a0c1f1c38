"""Runs the owner's state machine against the bus and the journal."""
