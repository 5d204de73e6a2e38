"""Connect's binary protocol over HTTP/1.1. Unlike a gRPC channel, it can tell when a request provably never left."""

import asyncio
import io
import json
import os
import re
import ssl
import struct
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from ._contracts import Method, Request, Response
from ._engine import engine
from ._errors import ReachError
from ._failure import Failure, from_answer, from_exception, unanswered

TokenSource = str | Callable[[], str]
"""A token, or a function that gives the current one."""

ANSWER_TIMEOUT = 15.0
"""How many seconds the server has to answer, on top of any wait that the request asks for."""

# The server sends a keep-alive at least every 15 seconds.
_SILENCE = 40.0
_CONNECTING = aiohttp.ClientTimeout(total=None, connect=5)
_ENVELOPE = struct.Struct(">BI")
_END_OF_STREAM = 2


class Address:
    """Where the server is, and what to trust there."""

    def __init__(self, endpoint: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        if endpoint is None:
            endpoint = read_variable("REACH_URL") or "http://127.0.0.1:7400"
        given = endpoint.strip().rstrip("/")
        ca_file = ca_file or os.environ.get("REACH_CA_FILE") or None
        scheme = "https" if ca_file or given.endswith(":443") else "http"
        self.url = given if "://" in given else f"{scheme}://{given}"
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\s@?#]", given):
            raise misconfigured("The endpoint should look like http://127.0.0.1:7400 or 127.0.0.1:7400")
        try:
            self.tls = ssl.create_default_context(cafile=ca_file) if ca_file and parts.scheme == "https" else None
        except OSError as error:
            raise misconfigured(f"Cannot read the CA file {ca_file}: {error}") from error


class Transport:
    """Sends once, and raises only Failure."""

    def __init__(self, address: Address, token: TokenSource | None, tenant: str | None) -> None:
        self.url = address.url
        self.token = token
        self._tls = address.tls
        self._tenant = tenant

    async def unary(
        self,
        method: Method[Request, Response],
        request: Request,
        timeout: float | None = ANSWER_TIMEOUT,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        try:
            identity = await self._identity()
            async with asyncio.timeout(timeout):
                body = request.SerializeToString()
                async with await self._post(method.path, "proto", body, {**identity, **(headers or {})}) as response:
                    return method.response.FromString(await response.read())
        except Failure:
            raise
        except Exception as cause:
            raise from_exception(self.url, cause) from cause

    async def stream(self, method: Method[Request, Response], request: Request) -> AsyncGenerator[Response, None]:
        """Fails when the stream falls silent. Time that the reader takes does not count."""
        body = request.SerializeToString()
        try:
            identity = await self._identity()
            async with asyncio.timeout(_SILENCE):
                response = await self._post(method.path, "connect+proto", _ENVELOPE.pack(0, len(body)) + body, identity)
            async with response:
                while True:
                    async with asyncio.timeout(_SILENCE):
                        flags, length = _ENVELOPE.unpack(await response.content.readexactly(_ENVELOPE.size))
                        data = await response.content.readexactly(length)
                    if flags & _END_OF_STREAM:
                        break
                    yield method.response.FromString(data)
            if error := json.loads(data).get("error"):
                raise from_answer(self.url, response.status, error)
        except Failure:
            raise
        except Exception as cause:
            raise from_exception(self.url, cause) from cause

    async def _post(self, path: str, codec: str, body: bytes, headers: dict[str, str]) -> aiohttp.ClientResponse:
        content_type = f"application/{codec}"
        response = await engine().http.post(
            self.url + path,
            # aiohttp wants a large body as a file, which it writes in parts.
            data=io.BytesIO(body) if len(body) > 1 << 19 else body,
            headers={**headers, "content-type": content_type, "connect-protocol-version": "1"},
            ssl=self._tls or True,
            timeout=_CONNECTING,
            allow_redirects=False,
        )
        if response.status == 200 and response.content_type == content_type:
            return response
        async with response:
            if response.status == 200:
                raise unanswered(self.url, f"it sent {response.content_type}, which a Reach server does not")
            error: Any = await response.json() if response.content_type == "application/json" else {}
            raise from_answer(self.url, response.status, error)

    async def _identity(self) -> dict[str, str]:
        try:
            token = ((await asyncio.to_thread(self.token) if callable(self.token) else self.token) or "").strip()
        except Exception as error:
            raise misconfigured(f"Cannot get the token: {error}") from error
        if not token and self.token is not None:
            raise misconfigured("The token is empty; check the command or the file that it came from")
        headers = {"authorization": f"Bearer {_header_value('token', token)}"} if token else {}
        if self._tenant:
            headers["reach-tenant"] = _header_value("tenant", self._tenant)
        return headers


def read_variable(name: str) -> str | None:
    """An empty variable is usually left by a command that failed, so it is an error and not treated as unset."""
    value = os.environ.get(name)
    if value is not None and not value.strip():
        raise misconfigured(f"{name} is set but empty, as after a command that failed. Give it a value, or unset it.")
    return value


def _header_value(name: str, value: str) -> str:
    if re.fullmatch(r"[!-~]+", value):
        return value
    raise misconfigured(f"The {name} holds a space or a character outside ASCII; check how it was copied")


def misconfigured(message: str) -> ReachError:
    return ReachError("invalid_settings", message)
