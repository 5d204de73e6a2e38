import asyncio
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from agent_reach import AsyncReachClient, ReachClient, ReachError, RefusedError, UnreachableError


def python(program, token):
    environment = {**os.environ, "REACH_TOKEN": token}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_the_endpoint_may_be_host_and_port_and_the_agent_is_checked(token, echo):
    endpoint = os.environ["REACH_URL"].removeprefix("http://")
    client = ReachClient(agent_id="worker", token=f"{token}\n", endpoint=endpoint)
    result = client.invoke(intent="say it back", params={"n": 2**63}, timeout_ms=10000)
    assert (result.tool_id, result.content) == ("echo", {"n": 2**63})
    with pytest.raises(RefusedError, match="worker"):
        ReachClient(agent_id="other", token=token).invoke(capability="echo")


def test_choose_runs_in_the_callers_thread_and_may_use_the_client(client, provider):
    provider.capability("pay", description="Pay a bill", effect="write")(lambda **params: params)
    provider.start()
    request = {"intent": "pay a bill", "params": {"bill": "B1"}}

    async def later(candidates):
        return candidates[0]

    for unusable in (later, "pay"):
        with pytest.raises(RefusedError, match="choose"):
            client.invoke(**request, choose=unusable)
    assert client.invoke(**request, choose=lambda _: client.capabilities()[0].name).content == {"bill": "B1"}


def test_names_are_filtered_and_a_proposal_has_a_status(client, echo):
    assert [one.name for one in client.capabilities(name_contains="ECH")] == ["echo"]
    assert client.capabilities(name_contains="absent") == []
    proposal = client.feedback(intent="say it back", capability="echo")
    assert (proposal[:3], proposal.status) == ("ex_", "open")


def test_a_private_ca_must_be_named(monkeypatch):
    url, token, ca_file = (os.environ[f"TLS_{name}"] for name in ("URL", "TOKEN", "CA_FILE"))
    with pytest.raises(UnreachableError, match="REACH_CA_FILE"):
        ReachClient(endpoint=url, token=token).invoke(capability="echo")
    monkeypatch.setenv("REACH_CA_FILE", ca_file)
    assert ReachClient(endpoint=url.removeprefix("https://"), token=token).capabilities() == []


@pytest.mark.parametrize(
    "settings",
    [
        {"endpoint": "ftp://127.0.0.1"},
        {"endpoint": "127.0.0.1:port"},
        {"endpoint": "https://127.0.0.1:1", "ca_file": "absent.pem"},
        {"token": "two words"},
        {"token": lambda: 1 / 0},
    ],
)
def test_wrong_settings_are_named_as_such(settings):
    with pytest.raises(ReachError) as caught:
        ReachClient(**settings).invoke(capability="echo")
    assert caught.value.reason == "invalid_settings"


@pytest.mark.parametrize(
    "wrong",
    [
        {"timeout": 30},
        {"timeout": "soon"},
        {"timeout": "1s", "timeout_ms": 5},
        {"timeout_ms": -1},
        {"payload": {"a": 1}, "params": {"a": 2}},
        {"params": {"a": float("nan")}},
        {"tags": "one"},
        {"request_id": ""},
        {"request_id": 7},
        {"prefer": "speed"},
    ],
    ids=str,
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(RefusedError) as caught:
        ReachClient().dispatch(capability="echo", **wrong)
    assert [problem.field for problem in caught.value.fields] == [next(iter(wrong))]


def test_a_payload_near_the_limit_passes_and_one_past_it_is_refused(client, echo):
    text = "汉" * 1_300_000
    call = client.dispatch(capability="echo", payload={"text": text}, expires_in=timedelta(minutes=5), prefer="cost")
    assert call.wait().content == {"text": text}
    with pytest.raises(RefusedError) as caught:
        client.invoke(capability="echo", params={"text": text * 4})
    assert caught.value.reason == "too_large"


def test_errors_survive_pickling(client):
    with pytest.raises(RefusedError) as caught:
        client.invoke(capability="absent", request_id="r")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), vars(copy)) == (RefusedError, str(caught.value), vars(caught.value))


def test_threads_and_event_loops_share_clients(client, token, echo):
    shared = AsyncReachClient(token=token)

    def call(n):
        request = {"capability": "echo", "params": {"n": n}}
        return (asyncio.run(shared.invoke(**request)) if n % 2 else client.invoke(**request)).content["n"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(32))) == list(range(32))


def test_a_read_that_is_given_up_loses_no_event(client, token, echo):
    async def read():
        async with AsyncReachClient(token=token).subscribe("echo") as feed:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(feed), 0.01)
            client.publish(capability="echo", type="tick", data=1)
            return (await anext(feed)).data

    assert asyncio.run(read()) == 1


def test_closing_a_feed_ends_a_read_on_another_thread(client, echo):
    with ThreadPoolExecutor(1) as pool, client.subscribe("echo") as feed:
        reading = pool.submit(list, feed)
        client.capabilities()
    assert reading.result() == []


def test_a_client_works_on_both_sides_of_a_fork_and_exits_quietly(token, echo):
    program = """
import os, sys, warnings
from agent_reach import ReachClient
warnings.filterwarnings("ignore", message=".*multi-threaded")
client = ReachClient()
say = lambda text: print(client.invoke(capability="echo", params={"text": text}).content["text"], flush=True)
feed = client.subscribe("echo")
say("before")
if os.fork() == 0:
    say("child")
    sys.exit()
os.wait()
client.publish(capability="echo", type="after")
print(next(feed).type)
"""
    assert python(program, token) == ["before", "child", "after"]


def test_the_stubs_leave_the_shared_pool_to_the_user():
    from google.protobuf import descriptor_pool

    for name in ("buf/validate/validate.proto", "reach/v1/invoke.proto"):
        with pytest.raises(KeyError):
            descriptor_pool.Default().FindFileByName(name)


def test_an_empty_token_or_address_is_refused_and_never_taken_for_an_unset_one(monkeypatch):
    for empty in ("", " ", lambda: "\n"):
        with pytest.raises(ReachError, match="The token is empty"):
            ReachClient(token=empty).invoke(capability="echo")
    with pytest.raises(ReachError, match="The endpoint should look like"):
        ReachClient(endpoint="")
    for name in ("REACH_TOKEN", "REACH_URL"):
        monkeypatch.setenv(name, "")
        with pytest.raises(ReachError, match=f"{name} is set but empty"):
            ReachClient()


def test_an_admin_erases_a_subject(client, echo):
    admin = ReachClient()
    admin.context.put(session_id="s", fields={"name": "Ottoline"}, subject="customer-81")
    assert admin.erase(subject="customer-81").counts["snapshots"] == 1
    done = asyncio.run(AsyncReachClient().erase(subject="customer-81", confirm=True))
    assert (done.counts["snapshots"], done.erasure_id[:4]) == (1, "era_")
    assert admin.erase(containing="Ottoline").counts["snapshots"] == 0
    with pytest.raises(RefusedError, match="one of"):
        admin.erase(subject="customer-81", agent="worker")
    with pytest.raises(RefusedError, match="admin"):
        client.erase(subject="customer-81")
