"""Shadow mode: judges the work of the scheduler that is in charge, with Berth's own rules."""
