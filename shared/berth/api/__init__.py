"""Kubernetes objects, cut down to what scheduling reads, and the files that hold them."""
