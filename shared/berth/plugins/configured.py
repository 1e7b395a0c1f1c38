"""Builds the profiles that a KubeSchedulerConfiguration describes, or says what is wrong with it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from berth.api.configuration import (
    API_VERSION,
    KIND,
    Configuration,
    DefaultPreemptionArgs,
    PluginSet,
    Point,
    ProfileSettings,
)
from berth.api.manifests import Document
from berth.api.pod import DEFAULT_SCHEDULER
from berth.errors import InputError
from berth.plugins.dynamic_resources import DynamicResources
from berth.plugins.fingerprint import fingerprint, summary
from berth.plugins.hooks import has_hook, without
from berth.plugins.installed import GROUP, installed_plugins, load_plugin
from berth.plugins.interface import NoArgs, Plugin
from berth.plugins.node_affinity import NodeAffinity
from berth.plugins.points import ALL, BUILT_INTO_BERTH, GANGS, PREEMPTION, RETIRED, at_multi_point, at_point, points_of
from berth.plugins.profile import Profile, Profiles
from berth.plugins.registry import BUILT_IN

Field = tuple[str | int, ...]
Args = TypeVar("Args", bound=BaseModel)

_NOT_AT_PREFILTER = ("filter", "reserve", "needs", "accepts", "quotas")
_FALLBACKS = ("berth", DEFAULT_SCHEDULER)
"""A pod whose scheduler has no profile gets the first of these that exists, or else the file's first."""


def configuration_among(documents: Iterable[Document], source: str) -> Document:
    found = [document for document in documents if document.kind == KIND]
    if len(found) != 1:
        raise InputError(f"{source}: should hold one {KIND}, not {len(found)}")
    return found[0]


def configured_profiles(document: Document) -> Profiles:
    if document.api_version != API_VERSION:
        raise document.error(f"should be {API_VERSION}, not {document.api_version[:80]!r}", ("apiVersion",))
    configuration = document.parse(Configuration)
    if configuration.extenders:
        raise document.error("Berth calls no extenders. Write the rule as a plugin instead", ("extenders",))
    profiles: dict[str, Profile] = {}
    summaries: dict[str, str] = {}
    for index, settings in enumerate(configuration.profiles or (ProfileSettings(),)):
        name = settings.scheduler_name or DEFAULT_SCHEDULER
        if not settings.scheduler_name and len(configuration.profiles) > 1:
            raise document.error("is required where there are several profiles", ("profiles", index, "schedulerName"))
        if name in profiles:
            raise document.error(f"{name!r} has a profile already", ("profiles", index, "schedulerName"))
        builder = _ProfileBuilder(document, ("profiles", index), settings)
        profiles[name] = builder.build()
        summaries[name] = summary(profiles[name], builder.particulars)
    fallback = next(name for name in (*_FALLBACKS, *profiles) if name in profiles)
    return Profiles(
        by_name=profiles,
        fallback=profiles[fallback],
        initial_backoff=configuration.pod_initial_backoff_seconds,
        max_backoff=configuration.pod_max_backoff_seconds,
        fingerprint=fingerprint(summaries[fallback], summaries),
    )


class _ProfileBuilder:
    def __init__(self, document: Document, field: Field, settings: ProfileSettings) -> None:
        self._document, self._field, self._settings = document, field, settings
        self._kinds = {kind.name: kind for kind in BUILT_IN}
        self._versions: dict[str, str] = {}
        self._args: dict[str, Any] = {}
        self.particulars: dict[str, object] = {}

    def build(self) -> Profile:
        self._check_names()
        self._read_args()
        gates, filters, scorers = self._at("preEnqueue"), self._at("filter"), self._at("score")
        self._check_what_cannot_be_off(filters)
        # A pod with a resource claim could never start unallocated, so it is held whatever the file says.
        filters.setdefault(DynamicResources.name, 1)
        prefilters = self._at("preFilter")
        if NodeAffinity.name not in prefilters:  # its filter alone gives the same nodes, in other words
            self._kinds[NodeAffinity.name] = without(NodeAffinity, "prefilter")
        for name in prefilters:
            if name not in filters and has_hook(self._kinds[name], "unsupported", "prefilter"):
                self._kinds[name], filters[name] = without(self._kinds[name], *_NOT_AT_PREFILTER), 1
        plugins = {name: self._create(name) for name in gates | filters | scorers if name in self._kinds}
        return Profile(
            gates=tuple(plugins[name] for name in gates if self._has(name, "gate")),
            filters=tuple(plugins[name] for name in filters),
            scorers=tuple((plugins[name], weight) for name, weight in scorers.items() if self._has(name, "score")),
            preempts=PREEMPTION in self._at("postFilter"),
        )

    def _error(self, problem: str, *field: str | int) -> InputError:
        return self._document.error(problem, (*self._field, *field))

    def _has(self, name: str, hook: str) -> bool:
        return name in self._kinds and has_hook(self._kinds[name], hook)

    def _points(self, name: str) -> tuple[Point, ...]:
        return BUILT_INTO_BERTH.get(name) or points_of(self._kinds[name])

    def _at(self, point: Point) -> dict[str, int]:
        sets = self._settings.plugins
        multi_point = at_multi_point(sets.get("multiPoint", PluginSet()))
        return at_point(sets.get(point, PluginSet()), multi_point, lambda name: point in self._points(name))

    def _find(self, name: str, *field: str | int) -> None:
        if name in self._kinds or name in BUILT_INTO_BERTH:
            return
        installed = installed_plugins()
        if name not in installed:
            close = get_close_matches(name[:80], [*self._kinds, *BUILT_INTO_BERTH, *installed], 1, 0.8)
            advice = f"Did you mean {close[0]}?" if close else f"A package can add it as an entry point in {GROUP}"
            raise self._error(f"Berth has no plugin named {name[:80]!r}. {advice}", *field)
        entry = installed[name]
        try:
            self._kinds[name] = load_plugin(entry)
        except ValueError as error:
            raise self._error(f"{name}: {error}", *field) from None
        self._versions[name] = entry.dist.version if entry.dist else ""

    def _check_names(self) -> None:
        for point, asked in self._settings.plugins.items():
            for index, choice in enumerate(asked.disabled):
                if choice.name == GANGS:
                    raise self._error(f"Berth cannot turn {GANGS} off", "plugins", point, "disabled", index)
                if choice.name != ALL and choice.name not in RETIRED:
                    self._find(choice.name, "plugins", point, "disabled", index)
            seen = set()
            for index, choice in enumerate(asked.enabled):
                name, field = choice.name, ("plugins", point, "enabled", index)
                self._find(name, *field)
                if name in seen:
                    raise self._error(f"{name} is enabled twice", *field)
                if point != "multiPoint" and point not in self._points(name):
                    raise self._error(f"{name} is not a {point} plugin", *field)
                seen.add(name)

    def _check_what_cannot_be_off(self, filters: Iterable[str]) -> None:
        required: list[tuple[str, Point]] = [("PrioritySort", "queueSort"), ("DefaultBinder", "bind")]
        for name in filters:
            if self._has(name, "reserve"):
                required += [(name, "reserve"), (name, "preBind")]
        for name, point in required:
            if name not in self._at(point):
                raise self._error(f"{name} must stay enabled at {point}", "plugins")

    def _read_args(self) -> None:
        for index, config in enumerate(self._settings.plugin_config):
            name, field = config.name, ("pluginConfig", index)
            self._find(name, *field)
            if name in self._args:
                raise self._error(f"{name} has arguments already", *field)
            given = dict(config.args)
            stated = given.pop("apiVersion", None) or API_VERSION, given.pop("kind", None) or f"{name}Args"
            if stated != (API_VERSION, f"{name}Args"):
                raise self._error(f"should be {name}Args of {API_VERSION}", *field, "args")
            if name == DynamicResources.name:  # time limits of an allocator that Berth does not have
                given = {key: value for key, value in given.items() if key not in ("filterTimeout", "bindingTimeout")}
            model = self._kinds[name].Args if name in self._kinds else NoArgs
            self._args[name] = self._parse(
                DefaultPreemptionArgs if name == PREEMPTION else model, given, *field, "args"
            )

    def _parse(self, model: type[Args], given: dict[str, Any], *field: str | int) -> Args:
        """Models of API objects drop unknown fields, but in a configuration such a field is a mistake."""
        try:
            model.model_validate(given, extra="forbid")
        except ValidationError as invalid:
            for error in invalid.errors():
                if error["type"] == "extra_forbidden":
                    raise self._error("is not a known field", *field, *error["loc"]) from None
        return self._document.parse_part(model, given, (*self._field, *field))

    def _create(self, name: str) -> Plugin:
        kind = self._kinds[name]
        args = self._args[name] if name in self._args else self._parse(kind.Args, {}, "pluginConfig", name)
        if name in self._versions or args != kind.Args.model_construct():
            self.particulars[name] = args, self._versions.get(name)
        try:
            return kind(args)
        except Exception as error:  # an installed plugin may raise anything
            raise self._error(f"{name} does not start: {type(error).__name__}: {error}") from None
