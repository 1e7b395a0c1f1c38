"""The cluster as columns, shapes and counts, with fork, commit and revert."""
