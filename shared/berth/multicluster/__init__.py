"""Divides a workload's replicas across clusters."""
