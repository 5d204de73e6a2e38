"""Runs the LangChain example with a scripted model, and prints what its tools answered."""

import json

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from reach_agent import ask


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


steps = [
    ("search", {"intent": "where is my parcel"}),
    ("invoke", {"capability": "parcel.track", "params": {}}),
    ("invoke", {"capability": "parcel.track", "params": {"waybill_id": "WB7"}}),
]
script = [
    AIMessage("", tool_calls=[{"id": str(n), "name": name, "args": args}]) for n, (name, args) in enumerate(steps)
]
messages = ask(ScriptedModel(messages=iter([*script, "It is on its way."])), "Where is parcel WB7?")
print(json.dumps([json.loads(message.content) for message in messages if message.type == "tool"]))
