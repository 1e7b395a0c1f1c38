"""Traces, metrics, logs and health. Until `setup.observed` turns them on, they cost nothing and import no SDK."""
