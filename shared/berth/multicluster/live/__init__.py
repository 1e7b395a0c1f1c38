"""Division on a live control plane. Like the queue owner that runs it, it has no I/O and no clock."""
