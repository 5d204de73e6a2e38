from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from agent_reach._values import decode, encode

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_json_values_come_back_equal(value):
    assert decode(encode(value)) == value


@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_a_decimal_keeps_its_value(number):
    assert Decimal(str(decode(encode(number)))) == number


@pytest.mark.parametrize("text", ["1E+400", "9" * 5000, '"\\ud83d"'], ids=["huge", "long", "half a pair"])
def test_extremes_come_back_as_written(text):
    assert encode(decode(text)) == text


def test_a_decimal_inside_a_model_stays_a_number():
    class Line(BaseModel):
        price: Decimal

    @dataclass
    class Order:
        lines: list[Line]
        due: date
        size: Enum

    order = Order([Line(price=Decimal("0.10"))], date(2026, 1, 2), Enum("Size", {"BIG": "big"}).BIG)
    assert encode(order) == '{"lines":[{"price":0.10}],"due":"2026-01-02","size":"big"}'


@pytest.mark.parametrize("value", [float("nan"), float("inf"), Decimal("NaN"), Decimal("-Infinity"), object()])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises((ValueError, TypeError)):
        encode({"value": value})
