"""How a request to the API server can fail."""

from berth.errors import InputError


class KubeError(InputError):
    """Left uncaught, as at start-up, it ends the command with its one line."""

    status = 0
    """The HTTP status; 0 where no answer came."""
    retry_after = 0.0
    """How many seconds the server asked us to wait."""

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later."""
        return True


class Unreachable(KubeError):
    """No answer came in time. A write may still land."""


class ApiError(KubeError):
    """The server answered with a failure."""

    def __init__(self, status: int, message: str, context: str, retry_after: float = 0.0) -> None:
        self.status, self.message, self.retry_after = status, one_line(message), retry_after
        super().__init__(f"{context}: {status} {self.message}")

    @property
    def may_pass(self) -> bool:
        return self.status in (401, 408, 429) or self.status >= 500


class Denied(ApiError):
    """An admission webhook or policy said no. It may choose any status, even 404, 409 or 500."""

    @property
    def may_pass(self) -> bool:
        return False


class WebhookDown(ApiError):
    """The server could not reach an admission webhook, and so wrote nothing."""


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    """A precondition failed, or the object exists already."""


class Expired(ApiError):
    """The server no longer has the history that a watch or a list's next page needs."""


_BY_STATUS = {404: NotFound, 409: Conflict, 410: Expired}
_DENIALS = ('" denied the request', "' denied request")


def error_for(status: int, message: str, context: str, retry_after: float = 0.0) -> ApiError:
    kind = Denied if any(words in message for words in _DENIALS) else _BY_STATUS.get(status, ApiError)
    if kind is ApiError and "failed calling webhook" in message:
        kind = WebhookDown
    return kind(status, message, context, retry_after)


def one_line(text: str) -> str:
    """Another program's words, made fit for a terminal, a log or a pod's status."""
    return "".join(each if each.isprintable() else " " for each in text[:1000]).strip()
