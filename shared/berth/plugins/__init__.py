"""The scheduling rules: one a file, under kube-scheduler's names."""
