"""Reach as the tool layer of a LangChain agent: two tools, however many capabilities the network has."""

import sys
from dataclasses import asdict
from typing import Any

from langchain.agents import create_agent
from langchain.tools import tool

from agent_reach import ReachClient, ReachError, RefusedError

ASK = (
    "Nothing ran. A candidate whose effect is not read changes things. If one does just what was asked, call invoke "
    "again with the same intent and params, this request_id, and that capability. If none does, ask the user."
)


def reach_tools(client: ReachClient) -> list:
    @tool
    def search(intent: str) -> dict:
        """Find the capabilities that can do something, each with its effect and the schema of its params."""
        return asdict(client.route(intent=intent))

    @tool
    def invoke(
        intent: str, params: dict[str, Any], capability: str | None = None, request_id: str | None = None
    ) -> str | dict:
        """Do what the intent says. Name a capability to confirm a candidate, or one that search has found."""
        try:
            receipt = client.invoke(intent=intent, params=params, capability=capability, request_id=request_id)
            # As the provider wrote it, so that no number is rounded on its way to the model.
            return receipt.content_json
        except RefusedError as error:
            if error.reason == "ambiguous":
                candidates = [asdict(candidate) for candidate in error.candidates]
                return {"error": error.reason, "request_id": error.request_id, "candidates": candidates, "advice": ASK}
            return {"error": error.reason, "message": str(error), "advice": "Nothing ran. Correct the call."}
        except ReachError as error:
            return {"error": error.reason, "message": str(error), "advice": "Do not call it again. Tell the user."}

    return [search, invoke]


def ask(model, question: str) -> list:
    agent = create_agent(model, reach_tools(ReachClient()))
    return agent.invoke({"messages": [{"role": "user", "content": question}]})["messages"]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("Usage: python reach_agent.py PROVIDER:MODEL QUESTION")
    print(ask(sys.argv[1], sys.argv[2])[-1].text)
