"""The server's address and our credentials, from the official loader."""

import asyncio
import logging
import os
import ssl
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import yaml

from berth_workers.kube.errors import KubeError, one_line

# Token files are replaced under a running process, so they are read again this often.
REREAD_SECONDS = 60.0
_LOAD_TIMEOUT = 60.0


@dataclass(frozen=True)
class Credentials:
    server: str
    authorization: str = field(repr=False)
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None = field(repr=False)
    renew_at: float
    """On the monotonic clock."""


async def load_credentials(kubeconfig: Path | str | None, context: str | None = None) -> Credentials:
    """With no file named: `$KUBECONFIG`, else a pod's service account, else `~/.kube/config`."""
    loaded: Future[Credentials] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            loaded.set_result(_load(str(kubeconfig or os.environ.get("KUBECONFIG", "")), context))
        except KubeError as error:
            loaded.set_exception(error)

    # An exec plugin may hang, and an executor's thread would then keep the process from ending.
    threading.Thread(target=load, name="credentials", daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(loaded), _LOAD_TIMEOUT)
    except TimeoutError:
        raise KubeError(f"the kubeconfig's credential plugin gave no answer in {_LOAD_TIMEOUT:.0f} s") from None


def _load(kubeconfig: str, context: str | None) -> Credentials:
    if not kubeconfig and "KUBERNETES_SERVICE_HOST" not in os.environ:
        kubeconfig = "~/.kube/config"
    source = f"kubeconfig {kubeconfig}" if kubeconfig else "the pod's service account"
    try:
        # The loader writes inline keys to files; they are gone as soon as TLS has read them.
        with tempfile.TemporaryDirectory(prefix="berth-") as scratch:
            return _from_loader(kubeconfig, context, scratch)
    except yaml.YAMLError as error:  # Its text quotes the file, tokens included.
        mark = getattr(error, "problem_mark", None)
        raise KubeError(f"{source} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    except Exception as error:  # The loader checks little, so a malformed file raises nearly anything.
        raise KubeError(one_line(f"cannot use {source}: {error}")) from None


def _from_loader(kubeconfig: str, context: str | None, scratch: str) -> Credentials:
    import kubernetes  # Its API classes load lazily, so this costs only the loader.

    official: Any = kubernetes
    kube_config = official.config.kube_config
    found, lifetime = official.client.Configuration(), REREAD_SECONDS
    if kubeconfig:
        merged = kube_config.KubeConfigMerger(kubeconfig).config
        if merged is None:
            raise KubeError("no such file")
        loader = kube_config.KubeConfigLoader(merged, context, config_base_path=None, temp_file_path=scratch)
        _load_or_raise(loader, found)
        if expiry := getattr(loader, "expiry", None):
            lifetime = max(1.0, 0.8 * (expiry.timestamp() - time.time()))
    else:
        official.config.load_incluster_config(found)
    address = urlsplit(found.host)
    if address.scheme not in ("http", "https") or not address.hostname or address.username or address.port == 0:
        raise KubeError("its server must be a URL such as https://host:6443")
    files = (found.ssl_ca_cert, found.cert_file, found.key_file)
    authority, certificate, key = (Path(name).read_bytes() if name else b"" for name in files)
    return Credentials(
        server=found.host,
        authorization=found.api_key.get("BearerToken", "").strip(),
        tls=_tls(bool(found.verify_ssl), authority, certificate + b"\n" + key if certificate else b""),
        tls_server_name=found.tls_server_name,
        proxy=_proxy(found, address.hostname),
        renew_at=time.monotonic() + lifetime,
    )


def _load_or_raise(loader: Any, found: Any) -> None:
    """The loader only logs that an exec plugin failed, and would go on as an anonymous user."""
    complaints: list[str] = []
    thread = threading.get_ident()

    def intercept(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            complaints.append(record.getMessage())
        return record.thread != thread

    logging.root.addFilter(intercept)
    try:
        loader.load_and_set(found)
    finally:
        logging.root.removeFilter(intercept)
    if complaints:
        raise KubeError(complaints[0])


def _proxy(found: Any, host: str) -> str | None:
    """The kubeconfig's own proxy always applies. The environment's spares NO_PROXY and loopback, as kubectl does."""
    proxy: str | None = found.proxy
    if proxy and proxy in getproxies().values() and _is_exempt(host):
        return None
    return proxy


def _is_exempt(host: str) -> bool:
    """Unlike the standard library, this reads the address ranges that clusters put in NO_PROXY."""
    exempt = [entry.strip() for entry in getproxies().get("no", "").split(",")]
    for entry in ("127.0.0.0/8", "::1", *exempt):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return host == "localhost" or bool(proxy_bypass(host))


@lru_cache(maxsize=4)
def _tls(verify: bool, authority: bytes, identity: bytes) -> ssl.SSLContext:
    """Cached, since a new context could reuse none of the open connections."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authority:
        context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    else:
        context.load_default_certs()
    if identity:
        with tempfile.NamedTemporaryFile(prefix="berth-", buffering=0) as file:
            file.write(identity)
            context.load_cert_chain(file.name, password="")
    return context
