"""What the parts of the owner share: the log, the queue, the pending pods, the time, and the orders to send."""

from dataclasses import replace

from berth.owner.log import ClusterLog
from berth.owner.messages import Order, PodRef, Report
from berth.owner.settings import OwnerSettings
from berth.owner.stats import OwnerStats
from berth.planner.tree import Tree
from berth.plugins.events import events_between
from berth.plugins.profile import Profiles
from berth.queue.entry import Entry, priority_then_time
from berth.queue.priority_queue import PriorityQueue
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record, Resource


def ref(pod: PodInfo) -> PodRef:
    return PodRef(pod.key, pod.uid, pod.version, pod.scheduler_name)


def _half_bound_first(entry: Entry) -> tuple[int, bool, float, float]:
    """Within a priority, the rest of a gang whose binds were cut short goes before pods that could take its room."""
    priority, since, created = priority_then_time(entry)
    return priority, not (isinstance(entry.unit, Tree) and entry.unit.resumes), since, created


class Ledger:
    def __init__(self, profiles: Profiles, settings: OwnerSettings) -> None:
        self.profiles, self.settings = profiles, settings
        self.log = ClusterLog()
        self.cluster = self.log.cluster
        self.queue = PriorityQueue(self.cluster, profiles, settings.leftover_flush, _half_bound_first)
        self.pending: dict[str, PodInfo] = {}
        """The unbound pods that Berth answers for, queued or committed, as the API server last showed them."""
        self.touched_groups: set[str] = set()
        """Those whose trees have to be looked at again."""
        self.now = 0.0
        self.orders: list[Order] = []
        self.stats = OwnerStats()
        self._reports: dict[str, tuple[str, str, str]] = {}  # the last one sent, which the API may not show yet

    def is_ours(self, pod: PodInfo) -> bool:
        return self.answers_to(pod.scheduler_name)

    def answers_to(self, scheduler_name: str) -> bool:
        names = self.settings.scheduler_names
        return names is None or scheduler_name in names

    def write(self, record: Record) -> Resource | None:
        """Change the cluster, and tell the queue. Returns what was there before."""
        old, new = self.log.write(record)
        if len(self.queue):
            for event in events_between(old, new):
                self.queue.notify(event, self.now)
        return old

    def free_room_of(self, key: str) -> Resource | None:
        return self.write(Deleted(of_kind="Pod", key=key)) if self.cluster.get("Pod", key) else None

    def forget(self, key: str) -> None:
        self.pending.pop(key, None)
        self._reports.pop(key, None)

    def as_nominated(self, pod: PodInfo) -> PodInfo:
        """The pod with the nomination that the owner holds for it, of which the API's is a late copy."""
        nominee = self.cluster.nominees.pods.get(pod.key)
        nominated = nominee.nominated if nominee else ""
        return pod if pod.nominated == nominated else replace(pod, nominated=nominated)

    def last_report(self, key: str) -> tuple[str, str] | None:
        """The reason and message that a pending pod was last given."""
        if key in self._reports:
            return self._reports[key][:2]
        return self.pending[key].reported if key in self.pending else None

    def report_once(self, pod: PodInfo, reason: str, message: str) -> None:
        """For a caller that comes back to the pod whenever any of its siblings changes."""
        if self._reports.get(pod.key) != (reason, message, ""):
            self.report(pod, reason, message)

    def report(self, pod: PodInfo, reason: str, message: str, nominated: str = "") -> None:
        """Say on a pending pod why it waits, unless it says so already."""
        wanted = (reason, message, nominated)
        shown = (*(pod.reported or ("", "")), pod.nominated)
        if not wanted == shown == self._reports.get(pod.key, shown):
            self._reports[pod.key] = wanted
            self.orders.append(Report(ref(pod), reason, message, nominated))
