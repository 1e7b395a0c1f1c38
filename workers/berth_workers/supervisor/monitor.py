"""Serves all the roles' metrics and health on one port."""

import signal
import socket
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from berth_workers.telemetry.endpoints import Address, Page, serving

_TIMEOUT = 3.0


def serve(address: Address, sockets: Mapping[str, Path]) -> None:
    with serving(address, partial(combined_page, sockets)):
        while True:
            signal.pause()


def combined_page(sockets: Mapping[str, Path], path: str) -> Page:
    with ThreadPoolExecutor(len(sockets)) as pool:
        pages = dict(zip(sockets, pool.map(partial(_fetch, path), sockets.values()), strict=True))
    if path == "/metrics":
        return Page(200, generate_latest(_Merged(pages)).decode())
    return Page.of_check(
        "\n".join(f"{name}: {page.text.strip()}" for name, page in pages.items() if page.status != 200)
    )


def _fetch(path: str, address: Path) -> Page:
    with closing(HTTPConnection("berth")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(_TIMEOUT)
        try:
            connection.sock.connect(str(address))
            connection.request("GET", path)
            answer = connection.getresponse()
            return Page(answer.status, answer.read().decode())
        except (OSError, HTTPException):
            return Page(503, "does not answer")


class _Merged(Collector):
    """Each series gets the label `process`."""

    def __init__(self, pages: Mapping[str, Page]) -> None:
        self._pages = pages

    def collect(self) -> Iterable[Metric]:
        up = Metric("berth_process_up", "1 if this child of `berth run` answers", "gauge")
        families = {up.name: up}
        for name, page in self._pages.items():
            up.add_sample(up.name, {"process": name}, page.status == 200)
            for found in text_string_to_metric_families(page.text if page.status == 200 else ""):
                family = families.setdefault(found.name, Metric(found.name, found.documentation, found.type))
                family.samples += [each._replace(labels=each.labels | {"process": name}) for each in found.samples]
        return families.values()
