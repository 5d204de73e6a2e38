"""Runs the LangChain example with a scripted model, and prints what its tools answered."""

import json

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from reach_agent import ask


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


recall = {"intent": "recall shipment WB7", "params": {"waybill_id": "WB7"}}
steps = [
    ("search", {"intent": "where is my parcel"}),
    ("invoke", {"intent": "where is my parcel", "params": {}}),
    ("invoke", {"intent": "where is my parcel", "params": {"waybill_id": "WB7"}}),
    ("invoke", {**recall, "request_id": "recall-7"}),
    ("invoke", {**recall, "request_id": "recall-7", "capability": "parcel.recall"}),
    ("invoke", {"intent": "recall shipment WB8", "params": {"waybill_id": "WB8"}}),
]
script = [
    AIMessage("", tool_calls=[{"id": str(n), "name": name, "args": args}]) for n, (name, args) in enumerate(steps)
]
messages = ask(ScriptedModel(messages=iter([*script, "It is on its way."])), "Where is parcel WB7?")
print(json.dumps([json.loads(message.content) for message in messages if message.type == "tool"]))
