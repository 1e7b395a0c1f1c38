"""Whatever runs as a process: the four roles, their transports and the command line."""
