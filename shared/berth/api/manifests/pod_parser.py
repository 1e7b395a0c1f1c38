"""Parses pods so that replicas share their parts, which halves the time and memory that a large dump takes."""

import marshal
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from berth.api.manifests.document import Document
from berth.api.manifests.spelling import check_spelling, fields_of
from berth.api.meta import Condition, OwnerReference
from berth.api.pod import ContainerStatus, Pod, PodSpec

_MOST_SHARED = 20_000
# The service account's token volume, whose random name is all that sets real replicas' specs apart.
_TOKEN_VOLUME = re.compile(rb"kube-api-access-[a-z0-9]{5}")
_SHARED_LISTS: dict[str, dict[str, type[BaseModel]]] = {
    "metadata": {"ownerReferences": OwnerReference},
    "status": {"conditions": Condition, "containerStatuses": ContainerStatus, "initContainerStatuses": ContainerStatus},
}


def _fingerprint(value: object) -> bytes:
    # Format 2 is the last whose bytes depend on the value alone. Nothing is ever loaded from them.
    return marshal.dumps(value, 2)  # type: ignore[arg-type]


class PodParser:
    def __init__(self) -> None:
        self._shared: dict[object, Any] = {}

    def parse(self, document: Document) -> Pod:
        content = document.content
        spec = content.get("spec")
        # A pod that a server made and bound has no misspelt field.
        checked = not (document.metadata.get("uid") and isinstance(spec, dict) and spec.get("nodeName"))
        if len(self._shared) > _MOST_SHARED:
            self._shared.clear()
        # Nulls or a wrong type leave the content as it is: `parse_part` drops the first and names the second.
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            content = self._with_shared_parts(document, checked)
        if checked:
            check_spelling(document, Pod, content)
        return document.parse_part(Pod, content)

    def _with_shared_parts(self, document: Document, checked: bool) -> dict[str, Any]:
        content: dict[str, Any] = document.content | {"spec": self._spec(document, checked)}
        for section, lists in _SHARED_LISTS.items():
            if (part := content.get(section)) and (present := lists.keys() & part):
                content[section] = part | {name: self._list(lists[name], part[name]) for name in present}
        return content

    def _spec(self, document: Document, checked: bool) -> PodSpec:
        written = document.content["spec"].copy()
        node = written.pop("nodeName", "")
        key = _TOKEN_VOLUME.sub(b"", _fingerprint(written))
        spec: PodSpec | None = self._shared.get(key)
        if spec is None:
            if checked:
                check_spelling(document, PodSpec, written, ("spec",))
            spec = self._shared[key] = document.parse_part(PodSpec, written, ("spec",))
        return spec.model_copy(update={"node_name": node.strip()}) if node else spec

    def _list(self, model: type[BaseModel], written: list[dict[str, Any]]) -> tuple[BaseModel, ...]:
        fields = fields_of(model)
        key = (model, _fingerprint([list(map(each.get, fields)) for each in written]))
        parsed: tuple[BaseModel, ...] | None = self._shared.get(key)
        if parsed is None:
            parsed = self._shared[key] = tuple(map(model.model_validate, written))
        return parsed
