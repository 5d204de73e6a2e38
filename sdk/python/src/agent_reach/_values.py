"""JSON text to and from Python, with no number changed."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import simplejson
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


def encode(value: object) -> str:
    """Raises ValueError or TypeError for a value that JSON cannot hold."""
    text = simplejson.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Half a surrogate pair has no UTF-8, but it has a JSON escape.
    return text.encode(errors="backslashreplace").decode()


def decode(text: str) -> Any:
    """A fraction is a float, or a Decimal when it has more digits than a float holds. Empty text is None."""
    return simplejson.loads(text, parse_float=_fraction, parse_int=_integer) if text else None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    # Models and dataclasses become Python values first, since pydantic's JSON mode would turn a Decimal into a string.
    opened = _ANY.dump_python(value, by_alias=True)
    return opened if isinstance(opened, dict | list) else to_jsonable_python(value)


def _fraction(text: str) -> float | Decimal:
    exact, rounded = Decimal(text), float(text)
    return rounded if Decimal(repr(rounded)) == exact else exact


def _integer(text: str) -> int | Decimal:
    try:
        return int(text)
    except ValueError:  # Python reads no more than 4,300 digits.
        return Decimal(text)
