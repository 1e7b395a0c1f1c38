"""Carries out the owner's orders against the API server."""
