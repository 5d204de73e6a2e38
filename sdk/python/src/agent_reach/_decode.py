"""Converts the API's messages into the SDK's own types."""

from dataclasses import fields
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeVar, get_args

from ._errors import RefusedError
from ._gen import errors_pb2, event_pb2, invoke_pb2, registry_pb2
from ._types import (
    CallError,
    Candidate,
    Capability,
    Effect,
    Event,
    FieldProblem,
    MaskedValues,
    Offer,
    Progress,
    Question,
    Receipt,
)
from ._values import decode

T = TypeVar("T")


def spell(enum: Any, number: int) -> Any:
    """An enum's value as REST and the SDKs spell it."""
    if number not in enum.values():
        return "unspecified"
    return enum.Name(number).removeprefix(enum.Name(0).removesuffix("UNSPECIFIED")).lower()


def optional(message: Any, name: str) -> Any:
    return getattr(message, name) if message.HasField(name) else None


def moment(message: Any, name: str) -> datetime | None:
    return getattr(message, name).ToDatetime(UTC) if message.HasField(name) else None


def _copy(kind: type[T], message: object, /, **converted: object) -> T:
    """Fields that need no converting have the same name on both sides."""
    names = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: getattr(message, name) for name in names if name not in converted}, **converted)


def to_receipt(receipt: invoke_pb2.Receipt, cursor: str = "") -> Receipt:
    progress = optional(receipt, "progress")
    return _copy(
        Receipt,
        receipt,
        status=spell(invoke_pb2.CallStatus, receipt.status),
        content=decode(receipt.content_json),
        response_headers=dict(receipt.response_headers),
        masked=[_copy(MaskedValues, one) for one in receipt.masked],
        unused_params=list(receipt.unused_params),
        inferred_params=list(receipt.inferred_params),
        error=_copy(CallError, receipt.error) if receipt.HasField("error") else None,
        progress=progress and Progress(progress.message, optional(progress, "fraction")),
        question=_question(receipt.question) if receipt.HasField("question") else None,
        cost=Decimal(receipt.cost or 0),
        accepted_at=moment(receipt, "accepted_at"),
        cursor=cursor,
    )


def _question(question: invoke_pb2.Question) -> Question:
    return _copy(Question, question, schema=decode(question.schema_json), expires_at=moment(question, "expires_at"))


def _effect(effect: str) -> str:
    """An effect that is missing, or that this release does not know, is treated as a write to be safe."""
    return effect if effect in get_args(Effect) else "write"


def to_candidate(candidate: errors_pb2.Candidate) -> Candidate:
    schema = decode(candidate.input_schema_json)
    return _copy(
        Candidate, candidate, effect=_effect(candidate.effect), input_schema=schema, fits=optional(candidate, "fits")
    )


def to_event(event: event_pb2.Event, cursor: str) -> Event:
    return _copy(Event, event, data=decode(event.data_json), published_at=moment(event, "published_at"), cursor=cursor)


def to_capability(capability: registry_pb2.Capability) -> Capability:
    offers = [
        _copy(
            Offer,
            offer,
            input_schema=decode(offer.input_schema_json),
            output_schema=decode(offer.output_schema_json),
            cost_per_call=Decimal(offer.cost_per_call or 0),
            weight=optional(offer, "weight"),
        )
        for offer in capability.offers
    ]
    lists = {name: list(getattr(capability, name)) for name in ("tags", "example_queries", "written_examples")}
    return _copy(Capability, capability, effect=_effect(capability.effect), offers=offers, **lists)


def to_refused_error(message: str, refusal: errors_pb2.Refusal) -> RefusedError:
    return RefusedError(
        spell(errors_pb2.Reason, refusal.reason),
        message,
        candidates=[to_candidate(candidate) for candidate in refusal.candidates],
        fields=[_copy(FieldProblem, problem) for problem in refusal.fields],
        retry_after_ms=refusal.retry_delay.ToMilliseconds() if refusal.HasField("retry_delay") else None,
        metadata=refusal.metadata,
    )
