"""SchedulingGates: a pod waits until whoever gated it lifts the gate."""

from berth.plugins.interface import Plugin
from berth.state.pod_info import PodInfo


class SchedulingGates(Plugin):
    name = "SchedulingGates"

    def gate(self, pod: PodInfo) -> str | None:
        return f"waiting for scheduling gates: [{' '.join(pod.gates)}]" if pod.gates else None
