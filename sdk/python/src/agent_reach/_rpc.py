"""Sends a request to a method of the API that the clients have no method for."""

from collections.abc import Mapping
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError

from ._arguments import invalid
from ._connection import Connection
from ._contracts import Method
from ._gen.services import AdminService, ChannelService

_METHODS: dict[str, Method[Any, Any]] = {
    f"{service.__name__}/{name}": method
    for service in (AdminService, ChannelService)
    for name, method in vars(service).items()
    if isinstance(method, Method)
}


async def rpc(connection: Connection, name: str, fields: Mapping[str, object]) -> Any:
    method = _METHODS.get(name)
    if method is None:
        raise invalid("method", f'Unknown method "{name}"; the methods are {", ".join(_METHODS)}')
    try:
        request = ParseDict(dict(fields), method.request())
    except ParseError as error:
        raise invalid("fields", f"Cannot send {name}: {error}") from error
    # It is sent only once, because some of these methods are not safe to repeat, such as one that makes a token.
    return await connection.send(lambda: connection.transport.unary(method, request, 60), retry_for=0)
