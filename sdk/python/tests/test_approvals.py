import asyncio
import os
from uuid import uuid4

import pytest

from agent_reach import AsyncReachClient, ReachClient, RefusedError


def test_an_admin_manages_a_channel():
    tenant = f"t-{uuid4()}"
    admin = ReachClient(tenant=tenant)
    # The tenant has no approval requests, so nothing is sent to the URL.
    channel = {"name": "finance", "kind": "webhook", "url": f"{os.environ['REACH_URL']}/approvals"}
    with pytest.raises(RefusedError, match="omit_param"):
        admin.rpc("ChannelService/SetChannel", **channel, omit_param=True)
    with pytest.raises(RefusedError, match="ChannelService/SetChannel"):
        admin.rpc("SetChannel", **channel)
    assert admin.rpc("ChannelService/SetChannel", **channel, omit_params=True).secret.startswith("whsec_")
    listed = asyncio.run(AsyncReachClient(tenant=tenant).rpc("ChannelService/ListChannels"))
    assert [(one.name, one.omit_params) for one in listed.channels] == [("finance", True)]
    admin.rpc("ChannelService/RemoveChannel", name="finance")
    assert not admin.rpc("ChannelService/ListChannels").channels


def test_an_admin_grants_a_call_that_waits(client, provider):
    provider.capability("refund", description="Pay it back", requires_ticket=True)(lambda **params: params)
    provider.start()
    call = client.dispatch(capability="refund", params={"amount": 400}, wait_for_approval=True)
    with pytest.raises(RefusedError):
        client.rpc("AdminService/DecideApproval", id=call.receipt.approval_id, grant=True)
    admin = ReachClient(tenant=client.rpc("AdminService/WhoAmI").tenant)
    (request,) = admin.rpc("AdminService/ListApprovals", status="pending").approvals
    admin.rpc("AdminService/DecideApproval", id=request.id, grant=True, expires_in="60s")
    assert call.wait().content == {"amount": 400}
