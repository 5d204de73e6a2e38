"""The requests that start no call: routing, the catalogue, context and events."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from ._arguments import NewSnapshot, RouteRequest, build, read
from ._connection import Connection
from ._decode import moment, spell, to_candidate, to_capability
from ._gen import context_pb2, event_pb2, registry_pb2, router_pb2
from ._gen.services import ContextService, EventService, RegistryService, RouterService
from ._parent_call import parent_call_id
from ._tracing import client_span
from ._types import Capability, ProposalId, Published, RouteResult, Snapshot
from ._values import decode


async def route(connection: Connection, request: RouteRequest) -> RouteResult:
    message = build(router_pb2.RouteRequest, **read(request, RouteRequest))
    with client_span("reach.route", {}) as headers:
        answer = await connection.send(
            lambda: connection.transport.unary(RouterService.Route, message, headers=headers)
        )
    candidates = [to_candidate(candidate) for candidate in answer.candidates]
    decision = spell(router_pb2.Decision, answer.decision)
    return RouteResult(decision, answer.matcher, candidates, answer.chosen_by, answer.reason)


async def feedback(connection: Connection, intent: str, capability: str) -> ProposalId:
    message = build(router_pb2.FeedbackRequest, intent=intent, capability=capability)
    answer = await connection.call(RouterService.Feedback, message)
    proposal = ProposalId(answer.proposal_id)
    proposal.status = answer.status
    return proposal


async def capabilities(connection: Connection, domain: str | None, name_contains: str | None) -> list[Capability]:
    message = build(registry_pb2.ListRequest, domain=domain, name_contains=name_contains, page_size=500)
    found: list[Capability] = []
    while True:
        page = await connection.call(RegistryService.List, message)
        found += map(to_capability, page.capabilities)
        if not page.next_page_token:
            return found
        message.page_token = page.next_page_token


async def publish(
    connection: Connection, capability: str, kind: str, data: object, event_id: str | None, subject: str | None
) -> Published:
    event_id = str(uuid4()) if event_id is None else event_id
    message = build(
        event_pb2.PublishRequest,
        capability=capability,
        type=kind,
        data=data,
        event_id=event_id,
        subject=subject,
        parent_call_id=parent_call_id(connection),
    )
    answer = await connection.call(EventService.Publish, message)
    return Published(answer.event_id, answer.cursor)


async def put_context(
    connection: Connection, session_id: str, fields: Mapping[str, Any], more: NewSnapshot
) -> Snapshot:
    message = build(
        context_pb2.PutContextRequest,
        session_id=session_id,
        fields=fields,
        parent_call_id=parent_call_id(connection),
        **read(more, NewSnapshot),
    )
    answer = await connection.call(ContextService.PutContext, message)
    return Snapshot(answer.context_ref, moment(answer, "expires_at"))


async def get_context(connection: Connection, context_ref: str) -> dict[str, Any]:
    message = build(context_pb2.GetContextRequest, context_ref=context_ref)
    return decode((await connection.call(ContextService.GetContext, message)).fields_json) or {}


async def delete_context(connection: Connection, **snapshots: str) -> int:
    message = build(context_pb2.DeleteContextRequest, **snapshots)
    return int((await connection.call(ContextService.DeleteContext, message)).deleted)
