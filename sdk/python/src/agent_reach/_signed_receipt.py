"""Verifies signed receipts. The comment of GetSignedReceiptResponse in invoke.proto defines the hashes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import jwt
import simplejson

from ._errors import ReachError
from ._transport import misconfigured
from ._values import encode

_TYPE = "reach-receipt+jwt"
_KEYS_PATH = "/.well-known/receipt-keys.json"
_NOT_GIVEN: Any = object()


@dataclass(frozen=True)
class VerifiedReceipt:
    claims: dict[str, Any]
    peer_claims: dict[str, Any] | None = None
    """Only if `peer_keys` was given."""


def verify_receipt(
    signed: str,
    *,
    keys: dict[str, Any],
    params: Mapping[str, Any] | None = _NOT_GIVEN,
    result: object = _NOT_GIVEN,
    peer_keys: dict[str, Any] = _NOT_GIVEN,
) -> VerifiedReceipt:
    """Checks a signed receipt without contacting anything. Raises a ReachError with the reason `invalid_receipt`.

    It does not check the tenant, the capability or the status. Read those in the claims that it returns.

    Args:
        keys: The content of /.well-known/receipt-keys.json.
        params: If given, the call must have had these params.
        result: If given, the call must have had this result. None stands for a call that had none.
        peer_keys: A peer's keys. The receipt must carry that peer's own receipt of the call.
    """
    claims = _verify_signature("the receipt", signed, keys)
    if params is not _NOT_GIVEN:
        _compare_hash(claims, "params", {} if params is None else params)
    if result is not _NOT_GIVEN:
        _compare_hash(claims, "result", result)
    if peer_keys is _NOT_GIVEN:
        return VerifiedReceipt(claims)
    if "peer_receipt" not in claims:
        why = claims.get("peer_receipt_missing", "the call went to no peer")
        raise _invalid(f"The receipt does not include a peer's receipt: {why}")
    peer_claims = _verify_signature("the peer's receipt", claims["peer_receipt"], peer_keys)
    if peer_claims.get("request_id") != claims["call_id"]:
        raise _invalid("The peer's receipt is for another call")
    return VerifiedReceipt(claims, peer_claims)


def _verify_signature(what: str, signed: str, keys: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(keys, Mapping) or not isinstance(keys.get("keys"), list):
        raise misconfigured(f"The keys for {what} must be the content of {_KEYS_PATH}")
    try:
        token = str(signed).strip()
        header = jwt.get_unverified_header(token)
        if header.get("typ") != _TYPE:
            raise ValueError("it is not a signed receipt")
        key = jwt.PyJWKSet.from_dict(keys)[header.get("kid", "")]
        # A receipt is valid at any time, so a clock that is behind the server's must not refuse it.
        return jwt.decode(token, key.key, ["EdDSA"], {"verify_iat": False})
    except KeyError as error:
        why = f"The key is newer than this copy of {_KEYS_PATH}, or was withdrawn, or belongs to another network"
        raise _invalid(f"Cannot trust {what}: its key is not among these. {why}") from error
    except (jwt.PyJWTError, TypeError, ValueError) as error:
        raise _invalid(f"Cannot trust {what}: {error}") from error


def _compare_hash(claims: dict[str, Any], part: str, value: object) -> None:
    signed = claims.get(f"{part}_sha256")
    if not signed:
        why = ", since it was erased" if claims.get("payload_erased") else ""
        raise _invalid(f"The receipt has no hash of the {part}{why}")
    exact = simplejson.loads(encode(value), parse_float=Decimal, parse_int=Decimal)
    if signed != hashlib.sha256(_canonical_form(exact).encode()).hexdigest():
        shown = f"Its hash covers what {claims['reader']} sees, after masking"
        raise _invalid(f"The receipt is not of the given {part}. {shown}")


def _canonical_form(value: object) -> str:
    if isinstance(value, Decimal):
        return _lay_out_number(value)
    if isinstance(value, list):
        return f"[{','.join(map(_canonical_form, value))}]"
    if isinstance(value, dict):
        names = sorted(value, key=lambda name: name.encode("utf-16-be", "surrogatepass"))
        return "{" + ",".join(f"{encode(name)}:{_canonical_form(value[name])}" for name in names) + "}"
    return encode(value)


def _lay_out_number(number: Decimal) -> str:
    """As JavaScript's Number::toString does, with every significant digit."""
    if not number:
        return "0"
    sign = "-" if number.is_signed() else ""
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    point = number.adjusted() + 1
    if point > 21 or point <= -6:
        return f"{sign}{digits[0]}{'.' if digits[1:] else ''}{digits[1:]}e{point - 1:+}"
    if point <= 0:
        return f"{sign}0.{'0' * -point}{digits}"
    return sign + (f"{digits[:point]}.{digits[point:]}" if point < len(digits) else digits.ljust(point, "0"))


def _invalid(message: str) -> ReachError:
    return ReachError("invalid_receipt", message)
