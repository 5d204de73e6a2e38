from dataclasses import dataclass
from functools import cache
from typing import Any

import jwt

from ._errors import ReachError
from ._transport import Address, misconfigured


@dataclass(frozen=True)
class VerifiedCaller:
    caller: str
    tenant: str
    roles: list[str]
    claims: dict[str, Any]


@cache
def _published_keys(endpoint: str | None) -> jwt.PyJWKClient:
    address = Address(endpoint, None)
    client = jwt.PyJWKClient(f"{address.url}/.well-known/jwks.json", ssl_context=address.tls, timeout=5)
    # After a rotation with no overlap, the new key must be fetched at once. The cooldown is set as an attribute,
    # because older versions of PyJWT have no argument for it.
    client.cooldown_duration = 1
    return client


def verify_caller_statement(
    statement: str | None,
    *,
    capability: str,
    tenant: str,
    endpoint: str | None = None,
    keys: dict[str, Any] | None = None,
) -> VerifiedCaller:
    """Checks Reach's signed statement of who is calling. Raises a ReachError with the reason `invalid_statement`.

    It blocks while it fetches the server's keys, which it keeps for five minutes.

    Args:
        capability: The capability that this tool serves.
        tenant: The tenant that it serves. Another tenant may have a capability of the same name.
        endpoint: The server that publishes the keys; by default REACH_URL.
        keys: The content of /.well-known/jwks.json, for a tool that cannot reach the server.
    """
    if not capability or not tenant:
        raise misconfigured("Name the capability and the tenant to expect")
    try:
        token = statement or ""
        key_id = jwt.get_unverified_header(token).get("kid", "")
        key = (
            _published_keys(endpoint).get_signing_key(key_id) if keys is None else jwt.PyJWKSet.from_dict(keys)[key_id]
        )
        claims = jwt.decode(token, key.key, ["EdDSA"], {"require": ["sub", "exp"]}, audience=capability, leeway=5)
        if claims.get("tenant") != tenant:
            raise ValueError("it was issued for another tenant")
    except (jwt.PyJWTError, KeyError, ValueError, OSError) as error:
        raise ReachError("invalid_statement", f"Cannot trust the caller statement: {error}") from error
    return VerifiedCaller(claims["sub"], tenant, claims.get("roles", []), claims)
