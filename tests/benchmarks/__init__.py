"""Benchmarks. Each `bench_NAME.py` has a `main(small)`, and `python -m tests.benchmarks` runs them."""
