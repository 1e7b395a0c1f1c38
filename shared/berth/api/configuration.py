"""KubeSchedulerConfiguration. Unlike an API object, it may hold no field that is not named here."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_validator, model_validator

from berth.api.meta import Int32, Model

API_VERSION = "kubescheduler.config.k8s.io/v1"
KIND = "KubeSchedulerConfiguration"

Percentage = Annotated[int, Field(ge=0, le=100)]
Seconds = Annotated[int, Field(gt=0, lt=2**63)]


class Settings(Model):
    model_config = ConfigDict(extra="forbid")


class PluginChoice(Settings):
    name: str
    weight: Annotated[Int32, Field(ge=0)] = 0
    """Zero stands for one."""


class PluginSet(Settings):
    enabled: tuple[PluginChoice, ...] = ()
    disabled: tuple[PluginChoice, ...] = ()


Point = Literal[
    "multiPoint",
    "preEnqueue",
    "queueSort",
    "preFilter",
    "filter",
    "postFilter",
    "preScore",
    "score",
    "reserve",
    "permit",
    "preBind",
    "bind",
    "postBind",
    "placementGenerate",
    "placementScore",
    "podGroupPostFilter",
]


class PluginConfig(Settings):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


class ProfileSettings(Settings):
    scheduler_name: str = ""
    percentage_of_nodes_to_score: Percentage = 0
    plugins: dict[Point, PluginSet] = Field(default_factory=dict)
    plugin_config: tuple[PluginConfig, ...] = ()

    @field_validator("plugins", mode="before")
    @classmethod
    def _known_points(cls, sets: object) -> object:
        for point in sets if isinstance(sets, dict) else ():
            if point not in get_args(Point):
                raise ValueError(f"{str(point)[:80]!r} is not an extension point, such as filter, score or multiPoint")
        return sets


class ClientConnection(Settings):
    kubeconfig: str = ""
    accept_content_types: str = ""
    content_type: str = ""
    qps: float = 0
    burst: int = 0


class LeaderElection(Settings):
    leader_elect: bool = True
    lease_duration: str = ""
    renew_deadline: str = ""
    retry_period: str = ""
    resource_lock: str = ""
    resource_name: str = ""
    resource_namespace: str = ""


class Configuration(Settings):
    api_version: Literal["kubescheduler.config.k8s.io/v1"]
    kind: Literal["KubeSchedulerConfiguration"]
    profiles: tuple[ProfileSettings, ...] = ()
    pod_initial_backoff_seconds: Seconds = 1
    pod_max_backoff_seconds: Seconds = 10
    extenders: tuple[dict[str, Any], ...] = ()

    # These tune kube-scheduler's own process, or trade the quality of its choice for time. Berth needs none.
    percentage_of_nodes_to_score: Percentage = 0
    parallelism: Annotated[int, Field(gt=0)] = 16
    client_connection: ClientConnection | None = None
    leader_election: LeaderElection | None = None
    enable_profiling: bool = True
    enable_contention_profiling: bool = True
    delay_cache_until_active: bool = False

    @model_validator(mode="after")
    def _backoff_grows(self) -> Self:
        if self.pod_max_backoff_seconds < self.pod_initial_backoff_seconds:
            raise ValueError("podMaxBackoffSeconds is less than podInitialBackoffSeconds")
        return self


class DefaultPreemptionArgs(Settings):
    """How many nodes kube-scheduler tries for a preemption. Berth tries them all."""

    min_candidate_nodes_percentage: Percentage = 10
    min_candidate_nodes_absolute: Annotated[int, Field(ge=0)] = 100
