"""What the clients raise. Catch `WmelmError` for all of it."""

from typing import Any

import httpx

from wmelm_client.results import Model


class WmelmError(Exception):
    """Base of every error that comes from talking to the service."""


class TransportError(WmelmError):
    """The service could not be reached, or the connection broke."""


class RequestTimeoutError(TransportError, TimeoutError):
    """The service did not answer within the client's `timeout`."""


class APIError(WmelmError):
    """The service answered with an error. `code` is stable; `problem` is the whole document."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]

    def __str__(self) -> str:
        return self.detail


class InvalidInputError(APIError, ValueError):
    """The data or an option is at fault, or is past a limit (400, 413, 422 and the like)."""


class AuthError(APIError):
    """The key is missing or wrong, or the Host name is not allowed (401, 403)."""


class NotFoundError(APIError):
    """There is no such model (404)."""


class ConflictError(APIError):
    """The model's state does not allow the call: it is not ready yet, say (409)."""


class BusyError(APIError):
    """The training queue was still full after the last retry (429)."""


class ServerError(APIError):
    """The service, its database or its store is in trouble (5xx)."""


class TrainingError(WmelmError):
    """The awaited `model` failed or was cancelled."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.model = model
        error = model.error or {"code": model.status, "detail": "Training was cancelled."}
        self.code: str = error["code"]
        self.detail: str = error["detail"]

    def __str__(self) -> str:
        return f"{self.detail} (model {self.model.id})"


class WaitTimeoutError(WmelmError, TimeoutError):
    """`model` was not finished in time. It goes on training."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.model = model

    def __str__(self) -> str:
        return f"Model {self.model.id} is still {self.model.status}. Wait again, or cancel it."


_BY_STATUS = {
    401: AuthError,
    403: AuthError,
    404: NotFoundError,
    409: ConflictError,
    429: BusyError,
}


def error_from_reply(reply: httpx.Response) -> APIError:
    """The error for a problem document, or for a reply from a proxy or some other server."""
    status = reply.status_code
    media_type = reply.headers.get("content-type", "").partition(";")[0]
    if media_type == "application/problem+json":
        problem = reply.json()
    elif media_type == "application/json" and reply.content.startswith(b'{"error"'):
        problem = {"code": "inference_error", "detail": str(reply.json()["error"])}  # as /v2 has it
    else:
        address = reply.url.copy_with(query=None, userinfo=b"")
        detail = f"{address} answered {status} {reply.reason_phrase}, and not as wmelm does."
        problem = {"code": "unexpected_reply", "detail": detail}
    general = ServerError if status >= 500 else InvalidInputError if status >= 400 else APIError
    return _BY_STATUS.get(status, general)(status, problem)


def error_from_transport(error: httpx.RequestError) -> TransportError:
    """Name the address and the cause of a request that got no reply."""
    address = error.request.url.netloc.decode()
    if isinstance(error, httpx.TimeoutException):
        return RequestTimeoutError(f"The service at {address} did not answer in time.")
    if isinstance(error, httpx.ConnectError):
        return TransportError(f"Cannot reach {address} ({error}). Is `wmelm serve` running there?")
    return TransportError(
        f"The connection to {address} broke ({str(error) or type(error).__name__})."
    )
