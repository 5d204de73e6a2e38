"""The official Python client, given only an address: mcp-client.py MCP_URL REDIRECT_URL.

It prints the page to open, and reads the query that the browser was sent back with. Each further line of input is a
tool's name and arguments as JSON, and is answered with the result. The line "spoil" makes the access token useless.
"""

import asyncio
import json
import sys
from urllib.parse import parse_qsl

import httpx2
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata


class Storage:
    tokens = None
    client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client_info):
        self.client = client_info


async def read_line() -> str:
    return (await asyncio.to_thread(sys.stdin.readline)).strip()


async def show(page: str) -> None:
    print(page, flush=True)


async def read_answer() -> AuthorizationCodeResult:
    return AuthorizationCodeResult(**dict(parse_qsl(await read_line())))


async def main(url: str, redirect_url: str) -> None:
    metadata = OAuthClientMetadata(client_name="Python client", redirect_uris=[redirect_url])
    auth = OAuthClientProvider(url, metadata, Storage(), show, read_answer)
    async with httpx2.AsyncClient(auth=auth) as http, Client(streamable_http_client(url, http_client=http)) as client:
        while line := await read_line():
            if line == "spoil":
                auth.context.current_tokens.access_token = "reach_access_expired"
                auth.context.token_expiry_time = 1
                continue
            result = await client.call_tool(**json.loads(line))
            print(result.model_dump_json(by_alias=True), flush=True)


asyncio.run(main(*sys.argv[1:]))
