"""Finds fields that scheduling would read, had they been spelt or indented as meant.

Models name only a few of an object's fields, so an unknown one is no mistake unless it is very like a known one.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, get_args

from pydantic import BaseModel

from berth.api import affinity, meta, node, pod, pod_volumes, quantity, selectors, storage, surroundings, taints
from berth.api.manifests import models
from berth.api.manifests.document import Document

_LIKENESS = 0.82
# Only Kubernetes' and Karmada's kinds are checked, since only their full lists of fields are known.
_CHECKED = {
    each.__name__ for each in (affinity, meta, models, node, pod, pod_volumes, selectors, storage, surroundings, taints)
} | {"berth.api.karmada"}  # By name, so that only division pays for importing it.
# Real fields that are as like a known one as a slip of the finger is.
_REAL = frozenset({"allocatedResourcesStatus", "restartPolicyRules"})
_RESOURCE_LISTS = frozenset(
    {"requests", "limits", "allocatable", "capacity", "overhead", "resourceRequest", "allocated", "allocating"}
)
_RESOURCES = (quantity.CPU, quantity.MEMORY, quantity.STORAGE, quantity.PODS, "storage")

_OF_POD = """affinity containers hostNetwork initContainers nodeName nodeSelector priorityClassName runtimeClassName
    schedulerName tolerations topologySpreadConstraints"""
_IN_POD_SPEC = dict.fromkeys(_OF_POD.split(), "the pod's `spec`")
_IN_RESOURCES = dict.fromkeys(("requests", "limits"), "a container's `resources`")
_MISPLACED: dict[type[BaseModel], dict[str, str]] = {
    pod.Pod: _IN_POD_SPEC | {"labels": "`metadata`", "namespace": "`metadata`"},
    pod.PodSpec: _IN_RESOURCES | dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "`affinity`"),
    pod.Container: _IN_POD_SPEC | _IN_RESOURCES,
    pod.Resources: dict.fromkeys(_RESOURCES, "`requests` or `limits`"),
    affinity.Affinity: _IN_POD_SPEC,
    models.PodTemplate: _IN_POD_SPEC | {"labels": "`metadata`"},
    models.WorkloadSpec: _IN_POD_SPEC | {"resources": "a container"},
    models.WorkloadObject: {"replicas": "`spec`", "template": "`spec`", "namespace": "`metadata`"},
    node.Node: {"labels": "`metadata`", "taints": "`spec`", "allocatable": "`status`", "capacity": "`status`"},
    node.NodeSpec: {"allocatable": "`status`", "capacity": "`status`"},
}


def check_spelling(document: Document, model: type[BaseModel], part: Any, field: tuple[str | int, ...] = ()) -> None:
    """Raise InputError for the first slip in the part of the document that stands at `field`."""
    if not isinstance(part, dict):
        return
    known = fields_of(model)
    for key, value in part.items():
        if key not in known:
            if problem := slip(model, key):
                raise document.error(problem, (*field, key))
        elif inner := known[key]:
            if isinstance(value, list):
                for index, each in enumerate(value):
                    check_spelling(document, inner, each, (*field, key, index))
            else:
                check_spelling(document, inner, value, (*field, key))
        elif key in _RESOURCE_LISTS and isinstance(value, dict):
            for name in value:
                if name not in _RESOURCES and (meant := _meant_resource(name)):
                    raise document.error(f"is not a resource. Did you mean `{meant}`?", (*field, key, name))


@cache
def fields_of(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """A model's fields as files spell them, each with the model of its value if that is checked too."""
    return {info.alias or name: _model_in(info.annotation) for name, info in model.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation if annotation.__module__ in _CHECKED else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)


@lru_cache(maxsize=4096)
def slip(model: type[BaseModel], key: str) -> str:
    """What is wrong with a field that the model does not name; empty if it may well be a real one."""
    if model.__module__ not in _CHECKED or key in _REAL:
        return ""
    if home := _MISPLACED.get(model, {}).get(key):
        return f"is not read here. It belongs under {home}"
    meant = likely(key, fields_of(model))
    return f"is not a known field. Did you mean `{meant}`?" if meant else ""


@lru_cache(maxsize=1024)
def _meant_resource(name: str) -> str:
    return "" if "/" in str(name) else quantity.MEMORY if name == "mem" else likely(name, _RESOURCES)


def likely(word: str, known: Iterable[str]) -> str:
    """The known word that this one is a slip for, if any."""
    from difflib import get_close_matches

    folded = {_fold(each): each for each in known}
    matches = get_close_matches(_fold(str(word)[:100]), folded, n=1, cutoff=_LIKENESS)
    return folded[matches[0]] if matches else ""


def _fold(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")
