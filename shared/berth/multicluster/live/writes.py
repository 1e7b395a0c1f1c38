"""One result on its way to the API server: its order, and how to tell from the binding what became of it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from berth.api.karmada import Binding
from berth.multicluster.bindings import scheduled_condition
from berth.multicluster.live.records import resource_of
from berth.multicluster.outcome import Division, growth
from berth.multicluster.patches import generation_patch, spec_patch, status_patch
from berth.owner.messages import Failure, Patch

_LONGEST_MESSAGE = 1000


@dataclass(slots=True)
class Write:
    order: Patch
    division: Division | None
    """None where only the observed generation is written."""
    counted: dict[str, int]
    """The shares whose room is counted meanwhile: in each cluster, the larger of the old and the new."""
    spec_is_due: bool
    """Until the binding shows the first of the two patches."""

    @staticmethod
    def of(binding: Binding, division: Division | None, now: float) -> "Write | None":
        """None if the binding says so already."""
        held = binding.spec.held
        if division is None:
            main, status, counted = None, generation_patch(binding), held
        else:
            main = spec_patch(binding, division)
            moves = main is not None and list(division.shares.items()) != list(held.items())
            status = status_patch(binding, division, datetime.fromtimestamp(now, UTC), spec_changes=moves)
            counted = held | {name: division.shares[name] for name in growth(held, division.shares)}
        if main is None and status is None:
            return None
        return Write(Patch(resource_of(binding), binding.key, main, status), division, counted, main is not None)

    def is_halfway(self, old: Binding, new: Binding) -> bool:
        """Whether the new version is that of the first patch, so that the second is still to come."""
        return (
            self.spec_is_due
            and self.order.status is not None
            and self.division is not None
            and new.spec.held == self.division.shares
            and (new.spec.held, new.metadata.annotations) != (old.spec.held, old.metadata.annotations)
            and new.status == old.status
        )

    def failure_shown_by(self, binding: Binding) -> Division | None:
        """Its division, if that failed and the binding now says so."""
        division, condition = self.division, scheduled_condition(binding)
        if division and not division.scheduled and condition and binding.spec.held == division.shares:
            return division if (condition.reason, condition.message) == (division.reason, division.message) else None
        return None


def refusal_of(binding: Binding, failure: Failure) -> Division:
    """What to tell the binding's owner when the server will not take its result, as Karmada's quota webhook may not."""
    over_quota = failure.status == 403 and "FederatedResourceQuota" in failure.message
    message = f"The result was refused: {failure.message[:_LONGEST_MESSAGE]}"
    return Division("QuotaExceeded" if over_quota else "SchedulerError", message, binding.spec.held)
