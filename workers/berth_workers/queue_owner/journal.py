"""The journal: one ConfigMap with the epoch, the pause switch, and every Binding that may be on its way.

It is written only by compare-and-swap, so an owner that has been deposed can commit nothing more.
"""

import base64
import secrets
import time
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from berth.errors import InputError
from berth.owner.messages import JournalEntry
from berth_workers.bus.epochs import EpochEnded
from berth_workers.kube.client import METADATA_ONLY, KubeClient
from berth_workers.kube.errors import Conflict, NotFound
from berth_workers.queue_owner.objects import Stored
from berth_workers.settings import Settings

FORMAT = "1"
_REFRESH_AFTER = 1.0


class SentBinding(NamedTuple):
    """A journal entry without the pod's name, which is long and which the listing has."""

    uid: str
    version: str
    node: str


def encode(entries: Iterable[JournalEntry]) -> str:
    text = "\n".join([f"{entry.uid} {entry.version} {entry.node}" for entry in entries])
    return base64.b64encode(zlib.compress(text.encode(), 1)).decode()


def decode(text: str) -> list[SentBinding]:
    return [SentBinding(*line.split(" ")) for line in zlib.decompress(base64.b64decode(text)).decode().splitlines()]


class Journal:
    """Keeps nothing. It serves where no Binding can reach an API server."""

    paused = False

    async def take_over(self, above: int) -> tuple[int, list[SentBinding]]:
        """Shut out every earlier owner. Returns a new epoch greater than `above`, and what they may have sent."""
        return above + 1, []

    async def write(self, entries: Sequence[JournalEntry]) -> None:
        """Raises `EpochEnded` if these must not be sent."""

    async def confirm(self) -> None:
        """As `write`, for orders that the journal does not record."""

    async def refresh(self) -> None:
        """Learn of a pause, or of a successor."""


class ClusterJournal(Journal):
    def __init__(self, kube: KubeClient, settings: Settings) -> None:
        self._kube, self._stored = kube, _config_map(kube, settings)
        self._metadata: dict[str, Any] = {}
        self._data: dict[str, str] = {}
        self._bindings = encode(())
        self._seen = 0.0

    async def take_over(self, above: int) -> tuple[int, list[SentBinding]]:
        while True:
            found = await self._stored.read()
            if found:  # If someone has deleted it, what this process last knew is the best there is.
                self._adopt(found)
                self._bindings = found.get("binaryData", {}).get("bindings", encode(()))
            epoch, sent = self._parse()
            epoch = max(epoch, above) + 1
            self._data |= {"format": FORMAT, "epoch": str(epoch), "writer": secrets.token_hex(8)}
            try:
                self._adopt(await (self._stored.replace if found else self._stored.create)(self._body()))
            except Conflict:
                continue
            return epoch, sent

    async def write(self, entries: Sequence[JournalEntry]) -> None:
        self._bindings = encode(entries)
        while True:
            try:
                answer = await self._stored.persist(
                    lambda: self._kube.send("PUT", self._stored.path, self._body(), accept=METADATA_ONLY)
                )
            except (Conflict, NotFound):
                await self.confirm()
            else:
                self._note(from_json(answer))
                return

    async def confirm(self) -> None:
        was_paused = self.paused
        await self._read_own()
        if self.paused and not was_paused:
            raise EpochEnded("scheduling was paused before the latest decisions were sent")

    async def refresh(self) -> None:
        if time.monotonic() - self._seen > _REFRESH_AFTER:
            await self._read_own()

    async def _read_own(self) -> None:
        found = await self._stored.read()
        if found is None:
            raise EpochEnded("the journal has been deleted")
        if found.get("data", {}).get("writer") != self._data["writer"]:
            raise EpochEnded("another queue owner has taken the journal over")
        self._adopt(found)

    def _parse(self) -> tuple[int, list[SentBinding]]:
        advice = "once no other Berth is running and its binds have landed, delete it"
        if (found := self._data.get("format", FORMAT)) != FORMAT:
            raise InputError(f"{self._stored.title} has format {found}, and this version reads {FORMAT}: {advice}")
        try:
            return int(self._data.get("epoch", 0)), decode(self._bindings)
        except (ValueError, TypeError, zlib.error):
            raise InputError(f"{self._stored.title} is damaged: {advice}") from None

    def _adopt(self, found: dict[str, Any]) -> None:
        self._note(found)
        self._data = found.get("data", {})
        self.paused = self._data.get("paused") == "true"

    def _note(self, found: dict[str, Any]) -> None:
        # One empty entry clears the record of who set which field, which the server then spends no time on.
        self._metadata = found["metadata"] | {"managedFields": [{}]}
        self._seen = time.monotonic()

    def _body(self) -> dict[str, Any]:
        return {"metadata": self._metadata, "data": self._data, "binaryData": {"bindings": self._bindings}}


async def is_paused(kube: KubeClient, settings: Settings) -> bool:
    found = await _config_map(kube, settings, patient=False).read() or {}
    return bool(found.get("data", {}).get("paused") == "true")


async def set_paused(kube: KubeClient, settings: Settings, paused: bool) -> bool:
    """Changing the journal also fails the owner's next write. Returns whether a scheduler has ever run here."""
    stored, change = _config_map(kube, settings, patient=False), {"data": {"paused": str(paused).lower()}}
    while True:
        try:
            return "epoch" in (await kube.call("PATCH", stored.path, change))["data"]
        except NotFound:
            try:
                await stored.create(change)
            except Conflict:
                continue
            return False


def _config_map(kube: KubeClient, settings: Settings, patient: bool = True) -> Stored:
    return Stored(kube, "configmaps", "", settings.namespace, settings.installation, patient)
