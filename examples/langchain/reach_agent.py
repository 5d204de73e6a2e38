"""Reach as the tool layer of a LangChain agent: two tools, however many capabilities the network has."""

import sys
from dataclasses import asdict
from typing import Any

from langchain.agents import create_agent
from langchain.tools import tool

from agent_reach import ReachClient, ReachError, RefusedError


def reach_tools(client: ReachClient) -> list:
    @tool
    def search(intent: str) -> dict:
        """Find the capabilities that can do something, each with the schema of its params."""
        return asdict(client.route(intent=intent))

    @tool
    def invoke(capability: str, params: dict[str, Any]) -> str | dict:
        """Call a capability that search has found."""
        try:
            # As the provider wrote it, so that no number is rounded on its way to the model.
            return client.invoke(capability=capability, params=params).content_json
        except RefusedError as error:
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
