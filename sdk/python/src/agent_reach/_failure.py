"""Decides which error a failed request raises, and whether to send it again."""

import base64
import random
from typing import Any

import aiohttp

from ._decode import to_refused_error
from ._errors import ReachError, RefusedError, UnreachableError
from ._gen import errors_pb2

_PASSING = ("overloaded", "store_unavailable", "acceptance_unknown")
_DOUBTFUL = ("acceptance_unknown", "internal")

# Refusals that come with no detail, by Connect's code or by a proxy's status.
_BARE_REFUSALS = {
    "unauthenticated": "unauthenticated",
    "permission_denied": "permission_denied",
    "resource_exhausted": "too_large",
    401: "unauthenticated",
    403: "permission_denied",
    413: "too_large",
}


class Failure(Exception):
    """A failed try. It is `passing` if sending again may help, and `doubtful` if the server may have acted on it."""

    def __init__(self, error: ReachError, *, passing: bool = False, doubtful: bool = False) -> None:
        super().__init__(error)
        self.error = error
        self.passing = passing
        self.doubtful = doubtful


def unanswered(url: str, why: object) -> Failure:
    return Failure(UnreachableError(f"No answer from Reach at {url}: {why}"), passing=True, doubtful=True)


def from_answer(url: str, status: int, body: dict[str, Any]) -> Failure:
    """`body` is Connect's error, or empty when something else answered."""
    message = body.get("message") or f"HTTP {status}"
    for detail in body.get("details", []):
        if detail["type"] == errors_pb2.Refusal.DESCRIPTOR.full_name:
            error = to_refused_error(message, errors_pb2.Refusal.FromString(base64.b64decode(detail["value"] + "==")))
            return Failure(error, passing=error.reason in _PASSING, doubtful=error.reason in _DOUBTFUL)
    code = body.get("code", status)
    if reason := _BARE_REFUSALS.get(code):
        return Failure(RefusedError(reason, message))
    if code in ("unimplemented", 404, 405, 301, 302, 307, 308):
        return Failure(UnreachableError(f"{url} does not answer as a Reach server: {message}"))
    return unanswered(url, message)


def from_exception(url: str, cause: Exception) -> Failure:
    if isinstance(cause, ReachError):
        return Failure(cause)
    if not isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        # The exception's repr is never used, because it can hold the request's headers, including the token.
        return unanswered(url, str(cause) or type(cause).__name__)
    untrusted = isinstance(cause, aiohttp.ClientConnectorCertificateError)
    advice = "; for a private CA, set REACH_CA_FILE" if untrusted else ""
    return Failure(UnreachableError(f"Cannot connect to Reach at {url}: {cause}{advice}"), passing=not untrusted)


def retry_delay(failures: int, error: Exception | None = None) -> float:
    """Seconds until the next try, after `failures` earlier ones; never less than the server asked for."""
    asked_ms = (error.retry_after_ms or 0) if isinstance(error, RefusedError) else 0
    return asked_ms / 1000 + min(4, 0.1 * (1 << min(failures, 6))) * random.uniform(0.75, 1.25)
