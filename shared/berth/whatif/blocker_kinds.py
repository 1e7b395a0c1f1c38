"""The kinds of thing that stop an eviction. Apart from their rules, so that `--help` need not import those."""

from enum import StrEnum


class Blocker(StrEnum):
    ANNOTATION = "annotation"
    NO_CONTROLLER = "no-controller"
    KUBE_SYSTEM = "kube-system"
    LOCAL_STORAGE = "local-storage"
    BUDGET = "budget"
