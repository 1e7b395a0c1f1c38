"""One object as it was written, and errors that say where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from berth.api.manifests import limits
from berth.errors import InputError

M = TypeVar("M", bound=BaseModel)
FieldPath = Iterable[str | int]

# Pydantic's words for these speak of Python's types.
_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "int_from_float": "a whole number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "list_type": "a list",
    "model_type": "a mapping",
    "string_type": "text (in quotes)",
    "tuple_type": "a list",
}


@dataclass(slots=True)
class Document:
    content: dict[str, Any]
    """Has a `kind`. Parts of it may be shared with the caller or with other documents, so it is never changed."""
    source: str = "input"
    number: int = 1
    item: int = 0
    """Its place in a List, from 1; 0 outside one."""

    @property
    def kind(self) -> str:
        return str(self.content.get("kind") or "")

    @property
    def api_version(self) -> str:
        return str(self.content.get("apiVersion") or "")

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def metadata(self) -> dict[str, Any]:
        metadata = self.content.get("metadata")
        return metadata if isinstance(metadata, dict) else {}

    @property
    def title(self) -> str:
        """Such as `Deployment shop/web`, with as much as the document says."""
        meta = self.metadata
        names = (meta.get("namespace"), meta.get("name") or meta.get("generateName"))
        return f"{self.kind[:80]} {'/'.join(str(name)[:253] for name in names if name)}".strip()

    @property
    def where(self) -> str:
        item = f", item {self.item}" if self.item else ""
        title = f" ({self.title})" if self.title else ""
        return f"{self.source}, document {self.number}{item}{title}"

    def error(self, problem: str, field: FieldPath = ()) -> InputError:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in field).lstrip(".")
        return InputError(f"{self.where}: {path}: {problem}" if path else f"{self.where}: {problem}")

    def parse(self, model: type[M]) -> M:
        """The document as a model. As in Kubernetes, a null is a field left out."""
        return self.parse_part(model, self.content)

    def parse_part(self, model: type[M], part: Any, field: FieldPath = ()) -> M:
        """Likewise for the part of the document that stands at `field`."""
        try:
            return model.model_validate(part)
        except ValidationError:
            pass  # Nulls are rare, so they are looked for only now.
        try:
            return model.model_validate(_without_nulls(part))
        except ValidationError as invalid:
            first = invalid.errors(include_url=False)[0]
            raise self.error(_problem(first), (*field, *first["loc"])) from None
        except RecursionError:
            raise self.error(f"nested more than {limits.NESTING} levels deep") from None


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value if each is not None]
    return value


def _problem(error: ErrorDetails) -> str:
    kind, found = error["type"], error["input"]
    if kind == "missing":
        return "is required"
    if kind == "extra_forbidden":
        return "is not a known field"
    if kind == "value_error":
        return error["msg"].removeprefix("Value error, ")
    rule = f"should be {_EXPECTED[kind]}" if kind in _EXPECTED else error["msg"].removeprefix("Input ")
    shown = "a mapping" if isinstance(found, dict) else "a list" if isinstance(found, list) else repr(found)[:60]
    return f"{rule}, not {shown}"
