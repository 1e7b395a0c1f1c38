"""The four roles as separate processes, and the faults that can befall them."""

import contextlib
import json
import signal
import time

from tests.faults.tight import as_placed, broken_rules, forgotten, tight_pool
from tests.support.processes import start_berth, wait_until

ROLES = ("filter", "binder", "informer", "queue-owner")


class Installation(contextlib.ExitStack):
    """`settings` are BERTH_* variables without their prefix."""

    def __init__(self, cluster, redis, **settings):
        super().__init__()
        self.cluster, self.redis = cluster, redis
        self.roles, self._audits = {}, []
        self._settings = {"kubeconfig": cluster.kubeconfig, "redis": redis.url} | settings

    def start(self, *roles, **settings):
        variables = {f"BERTH_{name.upper()}": value for name, value in (self._settings | settings).items()}
        for role in roles:
            self.roles[role] = self.enter_context(start_berth(role, env=variables))
        return self.roles[roles[-1]]

    def members(self):
        with self.redis.client() as client:
            return [json.loads(text) for text in client.hvals("berth:berth:members")]

    def key(self, name):
        """Of the present epoch."""
        with self.redis.client() as client:
            epoch = json.loads(client.xrevrange("berth:berth:epochs")[0][1][b"epoch"])
        return f"berth:berth:{epoch['id']}:{name}"

    def wait_until_working(self):
        def working():
            return {each["role"] for each in self.members() if each["epoch"] and not each["unready"]} == set(ROLES)

        wait_until(working, "every role to be at work")

    def survive(self, name, fault, nodes=9, seed=0):
        """Strike while a tight pool's pods arrive. Returns the seconds until every pod that fits is bound."""
        machines, pods = tight_pool(name, nodes, seed)
        self.cluster.create_all(machines)
        early, late = pods[: len(pods) // 3], pods[len(pods) // 3 :]

        def is_settled():
            placed = as_placed(pods, self.cluster.placements())
            assert not broken_rules(machines, placed)
            return not forgotten(machines, placed)

        self.cluster.create_all(early)
        struck = time.monotonic()
        with fault(self):
            self.cluster.create_all(late)
            wait_until(is_settled, f"recovery from {name}", timeout=90, every=0.1)
            seconds = time.monotonic() - struck
        self._audits.append(is_settled)
        return seconds

    def audit(self):
        """Every pool again, now that whatever slept has woken."""
        assert all(is_settled() for is_settled in self._audits)


def _killed(role):
    @contextlib.contextmanager
    def fault(berth):
        berth.roles[role].kill()
        berth.start(role)
        yield

    return fault


def _frozen(role, wipe=False):
    """It sleeps until a second process has done its work, and then wakes."""

    @contextlib.contextmanager
    def fault(berth):
        sleeper = berth.roles[role]
        sleeper.signal(signal.SIGSTOP)
        if wipe:
            berth.redis.wipe()
        berth.start(role)
        yield
        sleeper.signal(signal.SIGCONT)

    return fault


@contextlib.contextmanager
def _owner_stopped(berth):
    assert berth.roles["queue-owner"].stop() == 0
    berth.start("queue-owner")
    yield


@contextlib.contextmanager
def _redis_wiped(berth):
    berth.redis.wipe()
    yield


@contextlib.contextmanager
def _redis_restarted(berth):
    berth.redis.restart()
    yield


@contextlib.contextmanager
def _redis_lost_its_tail(berth):
    with berth.redis.client() as client:
        client.save()
        saved = client.hget(berth.key("state"), "writes")
        wait_until(lambda: client.hget(berth.key("state"), "writes") != saved, "a write after the snapshot")
    berth.redis.restart()
    yield


@contextlib.contextmanager
def _redis_streams_deleted(berth):
    with berth.redis.client() as client:
        client.delete(*map(berth.key, ("events", "log", "replies", "orders")))
    yield


@contextlib.contextmanager
def _redis_away(berth):
    berth.redis.stop()
    time.sleep(20)
    berth.redis.start()
    yield


@contextlib.contextmanager
def _api_server_restarted(berth):
    berth.cluster.restart()
    yield


FAULTS = {
    "owner-stopped": _owner_stopped,
    **{f"{role}-killed": _killed(role) for role in ROLES},
    "redis-wiped": _redis_wiped,
    "redis-restarted": _redis_restarted,
    "redis-lost-its-tail": _redis_lost_its_tail,
    "redis-streams-deleted": _redis_streams_deleted,
    "redis-away-for-20-s": _redis_away,
    "api-server-restarted": _api_server_restarted,
    **{f"{role}-frozen": _frozen(role, wipe=role == "binder") for role in ROLES},
}
