"""Requests to the API server: JSON bytes in and out, a time limit on each, and the project's own errors."""

import asyncio
import logging
import os
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

from berth_workers.kube.credentials import Credentials, load_credentials
from berth_workers.kube.errors import KubeError, Unreachable, error_for, one_line

log = logging.getLogger(__name__)

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

TIMEOUT = 10.0
MOST_CONNECTIONS = 192
"""Under the 200 writes that a server without priority and fairness admits."""
_FEWEST_CONNECTIONS, _OTHER_FILES = 24, 64
_LONGEST_WAIT = 30.0
_LULL = 0.25
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)  # TimeoutError is an OSError.


def pause_after(error: KubeError, failures: int) -> float:
    """Seconds until the next try: what the server asked for, or a doubling wait; spread so that retries part ways."""
    wait = max(min(error.retry_after, _LONGEST_WAIT), min(0.1 * 2.0 ** min(failures - 1, 10), 2.0))
    return wait * random.uniform(1.0, 1.25)


@asynccontextmanager
async def connect(kubeconfig: Path | str | None, context: str | None = None) -> AsyncIterator["KubeClient"]:
    """Load the credentials. Nothing is sent yet: the first request shows whether the server is there."""
    load = partial(load_credentials, kubeconfig, context)
    credentials = await load()
    limit = max(_FEWEST_CONNECTIONS, min(MOST_CONNECTIONS, os.sysconf("SC_OPEN_MAX") - _OTHER_FILES))
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=limit, keepalive_timeout=60),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=_NO_TIMEOUT,
        read_bufsize=2**20,
    ) as session:
        client = KubeClient(load, credentials, session, limit)
        try:
            yield client
        finally:
            client.stop_renewing()


class KubeClient:
    def __init__(
        self,
        load: Callable[[], Awaitable[Credentials]],
        credentials: Credentials,
        session: aiohttp.ClientSession,
        most_connections: int,
    ) -> None:
        self.address = credentials.server
        self.most_connections = most_connections
        self._load, self._credentials, self._session = load, credentials, session
        self._renewal: asyncio.Task[None] | None = None
        self._renewed = 0.0
        self._base = URL(self.address)
        self._prefix = self._base.raw_path.rstrip("/")  # Gateways such as Rancher serve a cluster under a path.
        self._encoding = "identity" if _is_near(self._base.host or "") else "gzip"

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        media: str = "",
        accept: str = JSON,
        timeout: float = TIMEOUT,
    ) -> bytes:
        """One attempt. A PATCH is a JSON merge patch unless `media` says otherwise."""
        media = media or (MERGE_PATCH if method == "PATCH" else JSON)
        try:
            async with asyncio.timeout(timeout):
                reply = await self._open(method, path, body, query, media, accept)
                return await reply.read()  # It frees the connection, or closes it on any error.
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from None

    async def call(self, method: str, path: str, body: object = None, *, timeout: float = TIMEOUT) -> dict[str, Any]:
        """`send`, with the answer parsed."""
        answer = await self.send(method, path, body, timeout=timeout)
        try:
            parsed: dict[str, Any] = from_json(answer)
        except ValueError:
            raise Unreachable(f"{self.address} does not answer as a Kubernetes API server") from None
        return parsed

    async def open_connections(self, count: int) -> None:
        """Have this many ready for a burst of requests. One that fails is simply made when it is needed."""
        await asyncio.gather(*(self.send("GET", "/version") for _ in range(count)), return_exceptions=True)

    async def stream(self, path: str, query: Mapping[str, str], timeout: float) -> AsyncGenerator[list[bytes], None]:
        """Whatever whole lines are waiting; and an empty batch at the first lull, when the backlog has been sent.

        `timeout` is the longest silence. Time that the caller spends on a batch does not count.
        """
        try:
            async with asyncio.timeout(TIMEOUT):
                reply = await self._open("GET", path, None, query, JSON, JSON)
            async with reply:
                rest, patience = b"", _LULL
                while True:
                    try:
                        async with asyncio.timeout(patience):
                            chunk = await reply.content.readany()
                    except TimeoutError:
                        if patience == timeout:
                            raise
                        patience = timeout
                        yield []
                        continue
                    if not chunk:
                        return
                    *lines, rest = (rest + chunk).split(b"\n")
                    if lines:
                        yield lines
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from None

    async def _open(
        self, method: str, path: str, body: object, query: Mapping[str, str] | None, media: str, accept: str
    ) -> aiohttp.ClientResponse:
        url = self._base.with_path(self._prefix + path, encoded=True)
        if query:
            url = url.with_query(query)
        data = None if body is None else to_json(body)
        headers = {"Accept": accept, "Accept-Encoding": self._encoding, "Content-Type": media, "User-Agent": "berth"}
        if time.monotonic() > self._credentials.renew_at:
            self._renew()
        for may_renew in (True, False):
            used = self._credentials
            if used.authorization:
                headers["Authorization"] = used.authorization
            reply = await self._session.request(
                method,
                url,
                data=data,
                headers=headers,
                allow_redirects=False,
                ssl=used.tls,
                server_hostname=used.tls_server_name,
                proxy=used.proxy,
            )
            if reply.status < 300:
                return reply
            async with reply:
                error = _refusal(reply, await reply.read(), f"{method} {self.address}{path}")
            if reply.status != 401 or not may_renew:
                break
            if self._credentials is used:
                await asyncio.shield(self._renew())
            if (self._credentials.authorization, self._credentials.tls) == (used.authorization, used.tls):
                break
        raise error

    def _renew(self) -> asyncio.Task[None]:
        """Load the credentials again, once for all requests and at most once a second. The old ones serve meanwhile."""
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._load_again())
        return self._renewal

    async def _load_again(self) -> None:
        await asyncio.sleep(max(0.0, self._renewed + 1 - time.monotonic()))
        try:
            self._credentials = await self._load()
        except KubeError as error:
            log.warning("Keeping the old credentials: %s", error)
        self._renewed = time.monotonic()

    def stop_renewing(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    def _unreachable(self, error: Exception) -> Unreachable:
        if isinstance(error, aiohttp.ClientResponseError):  # Its text has the URL, and a proxy's may hold a password.
            cause = f"{error.status} {error.message}"
        else:
            cause = "no answer in time" if isinstance(error, TimeoutError) else str(getattr(error, "os_error", error))
        return Unreachable(one_line(f"cannot reach the API server at {self.address}: {cause}"))


def _refusal(reply: aiohttp.ClientResponse, body: bytes, context: str) -> KubeError:
    message = reply.reason or ""
    with suppress(ValueError, KeyError, TypeError):  # A proxy's error page is no Status.
        message = str(from_json(body)["message"])
    wait = reply.headers.get("Retry-After", "")
    return error_for(reply.status, message, context, float(wait) if wait.isdecimal() else 0.0)


def _is_near(host: str) -> bool:
    """Within a machine or a cluster, compressing a list costs the server more time than sending it."""
    try:
        return ip_address(host).is_private
    except ValueError:
        return host == "localhost" or host.endswith((".svc", ".local"))
