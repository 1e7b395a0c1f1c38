"""Berth's verdicts against those recorded from the real kube-scheduler."""
