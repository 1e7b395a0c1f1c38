"""What the tests and benchmarks share: object builders, and real servers on loopback."""
