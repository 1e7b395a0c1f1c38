"""The benchmarks' own requests to the API server, made with as little CPU as possible."""

import asyncio
import contextlib
import ssl
import time

import aiohttp
import orjson

from tests.support.client import ApiError

PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


async def for_each(items, do, width=64):
    remaining = iter(items)

    async def lane():
        for item in remaining:
            await do(item)

    await asyncio.gather(*(lane() for _ in range(width)))


async def paced(items, per_second):
    """Yield the items on a fixed timetable, which a slow answer does not push back."""
    started = time.monotonic()
    for index, item in enumerate(items):
        await asyncio.sleep(started + index / per_second - time.monotonic())
        yield item


def name_of(obj):
    return obj["metadata"]["name"]


class Traffic:
    def __init__(self, cluster, connections=100):
        self._http = aiohttp.ClientSession(
            cluster.url,
            headers={"Authorization": f"Bearer {cluster.token}", "Accept-Encoding": "identity"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=cluster.authority), limit=connections),
            timeout=aiohttp.ClientTimeout(total=None),
            read_bufsize=1 << 20,
        )

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        await self._http.close()

    async def call(self, method, path, body=None):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else orjson.dumps(body)
        async with self._http.request(method, path, data=data, headers={"Content-Type": media}) as reply:
            text = await reply.read()
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {text[:800].decode(errors='replace')}")
        return text

    async def create(self, pod):
        await self.call("POST", PODS, pod)

    async def bind(self, pod, node):
        binding = {"metadata": {"name": name_of(pod)}, "target": {"name": node}}
        await self.call("POST", f"{PODS}/{name_of(pod)}/binding", binding)

    async def announce(self, pod, reason):
        subject = {"kind": "Pod", "namespace": "default", "name": name_of(pod)}
        metadata = {"name": f"{name_of(pod)}.{reason.lower()}"}
        await self.call("POST", EVENTS, {"metadata": metadata, "involvedObject": subject, "reason": reason})

    async def set_status(self, pod, status):
        await self.call("PATCH", f"{PODS}/{name_of(pod)}/status", {"status": status})

    async def delete(self, pod):
        await self.call("DELETE", f"{PODS}/{name_of(pod)}", {"gracePeriodSeconds": 0})

    async def count_events(self):
        page = orjson.loads(await self.call("GET", f"{EVENTS}?limit=1"))
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    @contextlib.asynccontextmanager
    async def watch_bound_pods(self):
        """Gives `(type, name)` for every change to a bound pod from now on. A bind is an `ADDED`."""
        version = orjson.loads(await self.call("GET", f"{PODS}?limit=1"))["metadata"]["resourceVersion"]
        async with contextlib.aclosing(self._changes(version)) as changes:
            yield changes

    async def _changes(self, version):
        while True:  # a busy API server closes watches
            path = f"{PODS}?watch=1&fieldSelector=spec.nodeName!=&resourceVersion={version}"
            async with self._http.get(path, headers=_METADATA_ONLY) as watch:
                async for line in watch.content:
                    change = orjson.loads(line)
                    if change["type"] == "ERROR":
                        raise ApiError(change["object"]["code"], change["object"]["message"])
                    version = change["object"]["metadata"]["resourceVersion"]
                    yield change["type"], name_of(change["object"])
