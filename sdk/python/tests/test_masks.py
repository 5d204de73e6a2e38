import json
import os
from urllib.request import Request, urlopen
from uuid import uuid4

from agent_reach import MaskedValues, ReachClient


def post(token, method, body, streams=False):
    data = json.dumps(body).encode()
    kind = "application/connect+json" if streams else "application/json"
    headers = {"authorization": f"Bearer {token}", "content-type": kind}
    frame = len(data).to_bytes(5) if streams else b""
    with urlopen(Request(f"{os.environ['REACH_URL']}/reach.v1.{method}", frame + data, headers)) as answer:
        return answer.read()


def test_a_receipt_says_what_was_masked_and_an_admin_reveals_it():
    who = {"agent": "boss", "tenant": f"t-{uuid4()}", "grants": {"roles": ["admin"]}}
    token = json.loads(post(os.environ["REACH_TOKEN"], "AdminService/CreateToken", who))["secret"]
    policy = json.dumps({"policy": {"masks": [{"capability": "echo", "detect": ["email"]}]}})
    post(token, "RegistryService/Apply", {"files": [{"name": "policy.json", "text": policy}]}, streams=True)
    client = ReachClient(token=token)
    provider = client.provider()
    provider.capability("echo", description="Say it back", effect="read")(lambda **params: params)
    provider.start()
    try:
        receipt = client.invoke(capability="echo", params={"to": "wei@corp.cn"})
    finally:
        provider.close(grace_ms=0)
    assert (receipt.content, receipt.masked) == ({"to": "[masked:email]"}, [MaskedValues("email", 1)])
    for revealed in (client.reveal_call(receipt.request_id), client.reveal_call(call_id=receipt.call_id)):
        assert revealed.params == revealed.receipt.content == {"to": "wei@corp.cn"}
