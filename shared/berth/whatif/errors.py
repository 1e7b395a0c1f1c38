"""What `ClusterSnapshot` raises."""


class SchedulingError(Exception):
    """A pod could not be scheduled. It is one of the three kinds below."""

    def __init__(self, pod: str | None, *details: object) -> None:
        super().__init__(pod, *details)
        self.pod = pod
        """`namespace/name`."""

    def __str__(self) -> str:
        return f"pod {self.pod}: {self._problem()}" if self.pod else self._problem()

    def _problem(self) -> str:
        return str(self.args[1])


class SchedulingInternalError(SchedulingError):
    """The call makes no sense for this snapshot: the node is unknown, or the pod or node is there already."""


class FailingPredicateError(SchedulingError):
    """A rule rejects the pod on the node, or before any node is looked at."""

    def __init__(self, pod: str, plugin: str, reasons: tuple[str, ...]) -> None:
        super().__init__(pod, plugin, reasons)
        self.plugin = plugin
        """The first that fails, by kube-scheduler's name."""
        self.reasons = reasons

    def _problem(self) -> str:
        return f"{', '.join(self.reasons)} ({self.plugin})" if self.plugin else ", ".join(self.reasons)


class NoNodesPassingPredicatesFoundError(SchedulingError):
    """No node both fits the pod and is accepted."""


class NotInSnapshotError(LookupError):
    """The pod or node to read or remove is not there."""
