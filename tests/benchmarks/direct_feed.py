"""Pods that come and go straight through etcd, as if their clients had an API server of their own on another machine.

The API server then spends its time only on the scheduler's writes and on watches.
"""

import base64

import aiohttp

from tests.benchmarks.traffic import name_of
from tests.support.control_plane import ControlPlane


def _key(pod):
    return base64.b64encode(f"/registry/pods/default/{name_of(pod)}".encode()).decode()


def as_stored(pods):
    """The pods as an API server admits and encodes them."""
    with ControlPlane() as cluster:
        cluster.create_all(pods)
        return {key: cluster.stored(key) for key in map(_key, pods)}


class DirectFeed:
    def __init__(self, cluster, stored):
        self._http, self._stored = aiohttp.ClientSession(cluster.etcd_url, raise_for_status=True), stored

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        await self._http.close()

    async def create(self, pod):
        await self._call("put", {"key": _key(pod), "value": self._stored[_key(pod)]})

    async def delete(self, pod):
        await self._call("deleterange", {"key": _key(pod)})

    async def _call(self, method, request):
        async with self._http.post(f"/v3/kv/{method}", json=request) as reply:
            await reply.read()
