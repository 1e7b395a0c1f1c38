"""A control plane in memory, with the owner of its bindings. Tests choose when orders land and changes are seen."""

from collections import Counter

from berth.api.karmada import Binding, Cluster
from berth.multicluster.live.owner import BindingOwner
from berth.multicluster.live.records import carried
from berth.multicluster.patches import merged
from berth.owner.messages import Failure
from berth.owner.settings import OwnerSettings
from berth.plugins.config import default_profiles
from berth.state.records import Deleted
from tests.multicluster.builders import claimed


class Plane:
    def __init__(self, *objects, **settings):
        self.now = 1_800_000_000.0
        self.objects, self.orders, self.unseen, self.failures = {}, [], [], []
        self.patches = self._version = 0
        self._settings = OwnerSettings(frozenset({"berth"}), **settings)
        for each in objects:
            self.create(each)
        self.restart()

    def restart(self):
        self.unseen, self.failures = [], []
        self.owner = BindingOwner(default_profiles(), self._settings)
        self.owner.load(map(_record, self.objects.values()), self.now)

    def create(self, obj):
        obj = obj if obj["kind"] == "Cluster" else claimed(obj)
        self._store(merged(obj, {"metadata": {"generation": 1, "uid": f"uid-{self._version}"}}))

    def edit(self, name, **patch):
        old = self.objects[name]
        new = merged(old, patch)
        if new != old:
            generation = old["metadata"]["generation"] + (new["spec"] != old["spec"])
            self._store(merged(new, {"metadata": {"generation": generation}}))

    def report(self, name, **summary):
        self.edit(name, status={"resourceSummary": summary})

    def delete(self, name):
        self.unseen.append(Deleted(of_kind="Carried", key=_record(self.objects.pop(name)).key))

    def _store(self, obj):
        self._version += 1
        obj = self.objects[obj["metadata"]["name"]] = merged(obj, {"metadata": {"resourceVersion": str(self._version)}})
        self.unseen.append(_record(obj))

    def land(self, order, between=lambda: None):
        """As the binder and the API server would carry it out."""
        name = order.key.rpartition("/")[2]
        version = (order.main or order.status)["metadata"]["resourceVersion"]
        for patch in filter(None, (order.main, order.status)):
            if name not in self.objects or self.objects[name]["metadata"]["resourceVersion"] != version:
                return self.refuse(order, 409 if name in self.objects else 404)
            self.patches += 1
            self.edit(name, **merged(patch, {"metadata": {"resourceVersion": version}}))
            version = self.objects[name]["metadata"]["resourceVersion"]
            if patch is order.main:
                between()
        return None

    def refuse(self, order, status, message="no"):
        self.failures.append(Failure(order=order, status=status, message=message))

    def see(self, most=None):
        seen = self.unseen[:most]
        del self.unseen[: len(seen)]
        self.owner.observe(seen, self.now)

    def hear(self):
        while self.failures:
            self.owner.receive_failure(self.failures.pop(0), self.now)

    def advance(self):
        self.orders += self.owner.advance(self.now)

    def settle(self, seconds=0):
        """Deliver everything, and let this much time pass."""
        end = self.now + seconds
        for _ in range(1000):
            while self.orders:
                self.land(self.orders.pop(0))
            self.hear()
            self.see()
            self.advance()
            if not self.orders:
                wake = self.owner.next_wake()
                if wake is None or wake > end:
                    self.now = end
                    return self
                self.now = max(self.now, wake)
        raise AssertionError("it never comes to rest")

    def shares(self, name="web"):
        return {each["name"]: each.get("replicas", 0) for each in self.objects[name]["spec"]["clusters"]}

    def reason(self, name="web"):
        return next((each["reason"] for each in self.objects[name]["status"].get("conditions", ())), None)

    def totals(self):
        bindings = [name for name, each in self.objects.items() if each["kind"] != "Cluster"]
        return sum((Counter(self.shares(name)) for name in bindings), Counter())


def _record(obj):
    return carried((Cluster if obj["kind"] == "Cluster" else Binding).model_validate(obj))
