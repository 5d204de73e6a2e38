import json
import os
from decimal import Decimal
from urllib.request import urlopen

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from agent_reach import ReachError, verify_receipt

numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.decimals(-(10**25), 10**25, places=9)
values = st.recursive(
    st.none() | st.booleans() | numbers | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@pytest.fixture
def keys():
    with urlopen(f"{os.environ['REACH_URL']}/.well-known/receipt-keys.json") as answer:
        return json.load(answer)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(values)
@example([2**63 + 1, Decimal("1.10"), Decimal("0.10000000000000000001"), -0.0, 1e21, 1e20, 1e-6, 1.5e-7, 10**30 + 1])
@example({"\uffff": 1, "😀": 2, "10": "\x00\x1f\x7f\u2028\b\f", "9": "\ud800中"})
def test_python_and_the_server_hash_alike(client, echo, keys, value):
    receipt = client.invoke(capability="echo", params={"value": value})
    signed = client.get_signed_receipt(receipt)
    verified = verify_receipt(signed, keys=keys, params={"value": value}, result=receipt.content)
    assert (verified.claims["call_id"], verified.claims["status"]) == (receipt.call_id, "success")


def test_what_the_receipt_does_not_say_is_refused(client, echo, keys):
    signed = client.get_signed_receipt(client.invoke(capability="echo", params={"n": 2**63}))
    other = client.get_signed_receipt(client.invoke(capability="echo"))
    for given_receipt, check in [
        (signed, {"result": {"n": 2**63 + 1}}),
        (signed, {"result": None}),
        (signed, {"params": None}),
        (signed, {"peer_keys": keys}),
        (signed, {"keys": {"keys": [{**keys["keys"][0], "kid": "another"}]}}),
        (f"{signed.rpartition('.')[0]}.{other.rpartition('.')[2]}", {}),
        ("not a receipt", {}),
    ]:
        with pytest.raises(ReachError) as raised:
            verify_receipt(given_receipt, **{"keys": keys, **check})
        assert raised.value.reason == "invalid_receipt"
