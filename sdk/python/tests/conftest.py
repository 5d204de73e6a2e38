"""test/python/sdk.test.ts starts the servers, and runs these tests with the operator's token."""

import json
import os
from urllib.request import Request, urlopen
from uuid import uuid4

import pytest
from hypothesis import settings

from agent_reach import ReachClient

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"])
settings.load_profile("seeded")


@pytest.fixture
def token():
    """The agent `worker`, in a tenant of its own."""
    body = {"agent": "worker", "tenant": f"t-{uuid4()}", "grants": {"scopes": ["*"], "provide": ["*"]}}
    headers = {"authorization": f"Bearer {os.environ['REACH_TOKEN']}", "content-type": "application/json"}
    url = f"{os.environ['REACH_URL']}/reach.v1.AdminService/CreateToken"
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as answer:
        return json.load(answer)["secret"]


@pytest.fixture
def client(token):
    return ReachClient(token=token)


@pytest.fixture
def provider(client):
    provider = client.provider()
    yield provider
    provider.close(grace_ms=0)


@pytest.fixture
def echo(provider):
    provider.capability("echo", description="Say it back", effect="read")(lambda **params: params)
    provider.start()
