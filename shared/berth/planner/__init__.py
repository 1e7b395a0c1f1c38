"""Turns a batch of pods and gangs into a plan."""
