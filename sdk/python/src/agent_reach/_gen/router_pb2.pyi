# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from . import errors_pb2 as _errors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Decision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DECISION_UNSPECIFIED: _ClassVar[Decision]
    DECISION_MATCHED: _ClassVar[Decision]
    DECISION_AMBIGUOUS: _ClassVar[Decision]
    DECISION_NO_MATCH: _ClassVar[Decision]
DECISION_UNSPECIFIED: Decision
DECISION_MATCHED: Decision
DECISION_AMBIGUOUS: Decision
DECISION_NO_MATCH: Decision

class RouteRequest(_message.Message):
    __slots__ = ("intent", "capability", "params_json", "domain", "tags", "as_agent", "limit")
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    AS_AGENT_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    intent: str
    capability: str
    params_json: str
    domain: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    as_agent: str
    limit: int
    def __init__(self, intent: _Optional[str] = ..., capability: _Optional[str] = ..., params_json: _Optional[str] = ..., domain: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., as_agent: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class RouteResponse(_message.Message):
    __slots__ = ("decision", "matcher", "candidates", "chosen_by", "reason")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    MATCHER_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_BY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    matcher: str
    candidates: _containers.RepeatedCompositeFieldContainer[_errors_pb2.Candidate]
    chosen_by: str
    reason: str
    def __init__(self, decision: _Optional[_Union[Decision, str]] = ..., matcher: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[_errors_pb2.Candidate, _Mapping]]] = ..., chosen_by: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("route",)
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    route: RouteRequest
    def __init__(self, route: _Optional[_Union[RouteRequest, _Mapping]] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("route", "steps")
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    route: RouteResponse
    steps: _containers.RepeatedCompositeFieldContainer[RoutingStep]
    def __init__(self, route: _Optional[_Union[RouteResponse, _Mapping]] = ..., steps: _Optional[_Iterable[_Union[RoutingStep, _Mapping]]] = ...) -> None: ...

class RoutingStep(_message.Message):
    __slots__ = ("name", "summary", "remaining", "survivors")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    REMAINING_FIELD_NUMBER: _ClassVar[int]
    SURVIVORS_FIELD_NUMBER: _ClassVar[int]
    name: str
    summary: str
    remaining: int
    survivors: _containers.RepeatedCompositeFieldContainer[Survivor]
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., remaining: _Optional[int] = ..., survivors: _Optional[_Iterable[_Union[Survivor, _Mapping]]] = ...) -> None: ...

class Survivor(_message.Message):
    __slots__ = ("capability", "scores", "note")
    class ScoresEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    capability: str
    scores: _containers.ScalarMap[str, float]
    note: str
    def __init__(self, capability: _Optional[str] = ..., scores: _Optional[_Mapping[str, float]] = ..., note: _Optional[str] = ...) -> None: ...

class FeedbackRequest(_message.Message):
    __slots__ = ("intent", "capability")
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    intent: str
    capability: str
    def __init__(self, intent: _Optional[str] = ..., capability: _Optional[str] = ...) -> None: ...

class FeedbackResponse(_message.Message):
    __slots__ = ("proposal_id", "status")
    PROPOSAL_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    proposal_id: str
    status: str
    def __init__(self, proposal_id: _Optional[str] = ..., status: _Optional[str] = ...) -> None: ...

class Proposal(_message.Message):
    __slots__ = ("id", "capability", "intent", "proposed_by", "count", "proposed_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    PROPOSED_BY_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PROPOSED_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    capability: str
    intent: str
    proposed_by: str
    count: int
    proposed_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., capability: _Optional[str] = ..., intent: _Optional[str] = ..., proposed_by: _Optional[str] = ..., count: _Optional[int] = ..., proposed_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListProposalsRequest(_message.Message):
    __slots__ = ("capability",)
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    capability: str
    def __init__(self, capability: _Optional[str] = ...) -> None: ...

class ListProposalsResponse(_message.Message):
    __slots__ = ("proposals", "total")
    PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    proposals: _containers.RepeatedCompositeFieldContainer[Proposal]
    total: int
    def __init__(self, proposals: _Optional[_Iterable[_Union[Proposal, _Mapping]]] = ..., total: _Optional[int] = ...) -> None: ...

class DecideProposalRequest(_message.Message):
    __slots__ = ("id", "accept")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    id: str
    accept: bool
    def __init__(self, id: _Optional[str] = ..., accept: _Optional[bool] = ...) -> None: ...

class DecideProposalResponse(_message.Message):
    __slots__ = ("warnings",)
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class DecideProposalsRequest(_message.Message):
    __slots__ = ("ids", "accept", "only_open")
    IDS_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    ONLY_OPEN_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    accept: bool
    only_open: bool
    def __init__(self, ids: _Optional[_Iterable[str]] = ..., accept: _Optional[bool] = ..., only_open: _Optional[bool] = ...) -> None: ...

class DecideProposalsResponse(_message.Message):
    __slots__ = ("warnings",)
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class RemoveExampleRequest(_message.Message):
    __slots__ = ("capability", "intent")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    capability: str
    intent: str
    def __init__(self, capability: _Optional[str] = ..., intent: _Optional[str] = ...) -> None: ...

class RemoveExampleResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LearnedWording(_message.Message):
    __slots__ = ("id", "agent", "capability", "intent", "contested", "learned_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CONTESTED_FIELD_NUMBER: _ClassVar[int]
    LEARNED_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    agent: str
    capability: str
    intent: str
    contested: bool
    learned_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., agent: _Optional[str] = ..., capability: _Optional[str] = ..., intent: _Optional[str] = ..., contested: _Optional[bool] = ..., learned_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ListLearnedRequest(_message.Message):
    __slots__ = ("agent", "capability", "page_size", "page_token")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    agent: str
    capability: str
    page_size: int
    page_token: str
    def __init__(self, agent: _Optional[str] = ..., capability: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListLearnedResponse(_message.Message):
    __slots__ = ("wordings", "next_page_token")
    WORDINGS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    wordings: _containers.RepeatedCompositeFieldContainer[LearnedWording]
    next_page_token: str
    def __init__(self, wordings: _Optional[_Iterable[_Union[LearnedWording, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ForgetLearnedRequest(_message.Message):
    __slots__ = ("ids", "agent", "capability")
    IDS_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    agent: str
    capability: str
    def __init__(self, ids: _Optional[_Iterable[str]] = ..., agent: _Optional[str] = ..., capability: _Optional[str] = ...) -> None: ...

class ForgetLearnedResponse(_message.Message):
    __slots__ = ("forgotten",)
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    forgotten: int
    def __init__(self, forgotten: _Optional[int] = ...) -> None: ...
