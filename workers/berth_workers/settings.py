"""What can be set about a running Berth. Every field is also a variable: `redis` is `BERTH_REDIS`."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, ValidationInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from berth.api.kinds import KINDS, Kind
from berth.errors import InputError
from berth.owner.settings import OwnerSettings
from berth.shadow.findings import Tolerances


def _split(value: Any) -> Any:
    parts = [value] if isinstance(value, str) else value
    return [name.strip() for part in parts for name in part.split(",") if name.strip()]


def _watched(karmada: bool) -> tuple[Kind, ...]:
    if not karmada:
        return KINDS
    from berth.api.karmada import KARMADA_KINDS

    return KINDS + KARMADA_KINDS


def _resources(names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    known = [kind.resource for kind in _watched(info.data.get("karmada", False))]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{unknown[0]!r} is none of {', '.join(known)}")
    return names


def _redis_url(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        usable = parts.path if parts.scheme == "unix" else parts.scheme in ("redis", "rediss") and parts.port != 0
    except ValueError:  # Its text may quote a piece of the password.
        usable = False
    if not usable:
        raise ValueError("expected redis://HOST:PORT/DB, rediss://HOST:PORT/DB or unix:///PATH")
    return url


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
"""A repeated option, or a variable with commas."""
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
DnsLabel = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BERTH_", env_ignore_empty=True, frozen=True)

    kubeconfig: Path | None = None
    """None for the usual places: $KUBECONFIG, ~/.kube/config, or the pod's service account."""
    context: str | None = None
    redis: Annotated[SecretStr, AfterValidator(_redis_url)] | None = None
    redis_password: SecretStr | None = None
    """For a password that is kept apart from the URL."""
    installation: DnsLabel = "berth"
    """Names the keys in Redis, the Lease and the journal, so that two installations can share both."""
    namespace: DnsLabel = "kube-system"
    """Holds the Lease and the journal."""
    config: Path | None = None
    scheduler_name: Names = ()
    """Empty for the names of the profiles in `config` other than `default-scheduler`, or else `berth`."""
    node_selector: str = ""
    """A label selector. Berth places pods only on the nodes that it matches."""
    karmada: bool = False
    """Divide the replicas of Karmada's bindings too. The informer, the queue owner and the binder all need it."""
    rounding: Literal["webster", "floor"] = "webster"
    kinds: Annotated[Names, AfterValidator(_resources)] = ()
    """The resources that this informer publishes; empty for all."""
    filters: int = Field(1, ge=1, le=256)
    offline_socket: Path | None = None
    """Where `berth run -f` serves the cluster that it read, in place of an API server."""
    shadow: bool = False
    """Judge the scheduler that is in charge, and write nothing to the cluster."""
    shadow_lag: Seconds = Tolerances.lag
    shadow_reordering: Seconds = Tolerances.reordering
    shadow_patience: Seconds = Tolerances.patience

    batch_size: int | None = Field(OwnerSettings.batch_size, ge=1)
    max_unsettled: int = Field(OwnerSettings.max_unsettled, ge=1, le=10_000)
    task_timeout: Seconds = OwnerSettings.task_timeout
    order_timeout: Seconds = OwnerSettings.order_timeout
    gang_timeout: Seconds = OwnerSettings.gang_timeout
    leftover_flush: Seconds = OwnerSettings.leftover_flush
    preemption: bool = OwnerSettings.preemption
    max_evictions_per_minute: int | None = Field(OwnerSettings.max_evictions_per_minute, ge=0)
    composite_groups: bool = OwnerSettings.composite_groups

    lease_seconds: int = Field(10, ge=2)
    """How long a silent queue owner keeps its Lease."""
    connect_timeout: Seconds = 15.0
    """How long a role waits at its start for Redis. Once it has started, it waits for ever."""
    metrics_port: int | None = Field(None, ge=1, le=65535)
    metrics_address: str = "127.0.0.1"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal, and JSON elsewhere."""

    @property
    def watched(self) -> tuple[Kind, ...]:
        """What all the informers publish between them."""
        return _watched(self.karmada)

    @property
    def resources(self) -> tuple[str, ...]:
        """What this informer publishes, each as a `Kind.resource`."""
        return self.kinds or tuple(kind.resource for kind in self.watched)

    def for_owner(self, scheduler_names: frozenset[str] | None) -> OwnerSettings:
        shared = type(self).model_fields.keys() & OwnerSettings.__dataclass_fields__.keys()
        return OwnerSettings(scheduler_names, **{name: getattr(self, name) for name in shared})


def load_settings(**options: Any) -> Settings:
    """Options that were given (not None or empty) override the variables."""
    try:
        settings = Settings(**{name: value for name, value in options.items() if value not in (None, [], ())})
    except ValidationError as error:
        first = error.errors()[0]
        name, problem = str(first["loc"][0]), first["msg"].removeprefix("Value error, ")
        raise InputError(f"--{name.replace('_', '-')} (BERTH_{name.upper()}): {problem}") from None
    if settings.shadow and settings.karmada:
        raise InputError("--shadow judges the placement of pods, so it cannot go with --karmada")
    if settings.shadow:  # Under a name that no installation can have, a shadow disturbs none on its Redis.
        return settings.model_copy(update={"installation": f"{settings.installation}.shadow"})
    return settings
