# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from . import errors_pb2 as _errors_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Prefer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PREFER_UNSPECIFIED: _ClassVar[Prefer]
    PREFER_LATENCY: _ClassVar[Prefer]
    PREFER_COST: _ClassVar[Prefer]

class CallStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CALL_STATUS_UNSPECIFIED: _ClassVar[CallStatus]
    CALL_STATUS_QUEUED: _ClassVar[CallStatus]
    CALL_STATUS_RUNNING: _ClassVar[CallStatus]
    CALL_STATUS_SUCCESS: _ClassVar[CallStatus]
    CALL_STATUS_FAILED: _ClassVar[CallStatus]
    CALL_STATUS_CANCELLED: _ClassVar[CallStatus]
    CALL_STATUS_UNKNOWN: _ClassVar[CallStatus]

class AnswerAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ANSWER_ACTION_UNSPECIFIED: _ClassVar[AnswerAction]
    ANSWER_ACTION_ACCEPT: _ClassVar[AnswerAction]
    ANSWER_ACTION_DECLINE: _ClassVar[AnswerAction]
    ANSWER_ACTION_CANCEL: _ClassVar[AnswerAction]

class CancelOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CANCEL_OUTCOME_UNSPECIFIED: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_STOPPED: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_ACKNOWLEDGED: _ClassVar[CancelOutcome]
    CANCEL_OUTCOME_ALREADY_FINISHED: _ClassVar[CancelOutcome]
PREFER_UNSPECIFIED: Prefer
PREFER_LATENCY: Prefer
PREFER_COST: Prefer
CALL_STATUS_UNSPECIFIED: CallStatus
CALL_STATUS_QUEUED: CallStatus
CALL_STATUS_RUNNING: CallStatus
CALL_STATUS_SUCCESS: CallStatus
CALL_STATUS_FAILED: CallStatus
CALL_STATUS_CANCELLED: CallStatus
CALL_STATUS_UNKNOWN: CallStatus
ANSWER_ACTION_UNSPECIFIED: AnswerAction
ANSWER_ACTION_ACCEPT: AnswerAction
ANSWER_ACTION_DECLINE: AnswerAction
ANSWER_ACTION_CANCEL: AnswerAction
CANCEL_OUTCOME_UNSPECIFIED: CancelOutcome
CANCEL_OUTCOME_STOPPED: CancelOutcome
CANCEL_OUTCOME_ACKNOWLEDGED: CancelOutcome
CANCEL_OUTCOME_ALREADY_FINISHED: CancelOutcome

class Receipt(_message.Message):
    __slots__ = ("request_id", "call_id", "tool_id", "status", "elapsed_ms", "content_json", "unused_params", "may_have_run", "error", "caller", "provider", "attempts", "trace_id", "session_id", "parent_call_id", "cost", "progress", "accepted_at", "payload_erased", "inferred_params", "chosen_by", "assistant", "version", "response_headers", "question", "approval_id", "masked")
    class ResponseHeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_MS_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    UNUSED_PARAMS_FIELD_NUMBER: _ClassVar[int]
    MAY_HAVE_RUN_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_AT_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_ERASED_FIELD_NUMBER: _ClassVar[int]
    INFERRED_PARAMS_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_BY_FIELD_NUMBER: _ClassVar[int]
    ASSISTANT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_HEADERS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    MASKED_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    call_id: str
    tool_id: str
    status: CallStatus
    elapsed_ms: int
    content_json: str
    unused_params: _containers.RepeatedScalarFieldContainer[str]
    may_have_run: bool
    error: CallError
    caller: str
    provider: str
    attempts: int
    trace_id: str
    session_id: str
    parent_call_id: str
    cost: str
    progress: Progress
    accepted_at: _timestamp_pb2.Timestamp
    payload_erased: bool
    inferred_params: _containers.RepeatedScalarFieldContainer[str]
    chosen_by: str
    assistant: str
    version: str
    response_headers: _containers.ScalarMap[str, str]
    question: Question
    approval_id: str
    masked: _containers.RepeatedCompositeFieldContainer[MaskedValues]
    def __init__(self, request_id: _Optional[str] = ..., call_id: _Optional[str] = ..., tool_id: _Optional[str] = ..., status: _Optional[_Union[CallStatus, str]] = ..., elapsed_ms: _Optional[int] = ..., content_json: _Optional[str] = ..., unused_params: _Optional[_Iterable[str]] = ..., may_have_run: _Optional[bool] = ..., error: _Optional[_Union[CallError, _Mapping]] = ..., caller: _Optional[str] = ..., provider: _Optional[str] = ..., attempts: _Optional[int] = ..., trace_id: _Optional[str] = ..., session_id: _Optional[str] = ..., parent_call_id: _Optional[str] = ..., cost: _Optional[str] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., accepted_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., payload_erased: _Optional[bool] = ..., inferred_params: _Optional[_Iterable[str]] = ..., chosen_by: _Optional[str] = ..., assistant: _Optional[str] = ..., version: _Optional[str] = ..., response_headers: _Optional[_Mapping[str, str]] = ..., question: _Optional[_Union[Question, _Mapping]] = ..., approval_id: _Optional[str] = ..., masked: _Optional[_Iterable[_Union[MaskedValues, _Mapping]]] = ...) -> None: ...

class MaskedValues(_message.Message):
    __slots__ = ("kind", "count")
    KIND_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    kind: str
    count: int
    def __init__(self, kind: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("id", "message", "schema_json", "url", "name", "expires_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    message: str
    schema_json: str
    url: str
    name: str
    expires_at: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., message: _Optional[str] = ..., schema_json: _Optional[str] = ..., url: _Optional[str] = ..., name: _Optional[str] = ..., expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class CallError(_message.Message):
    __slots__ = ("reason", "message")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("message", "fraction")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    message: str
    fraction: float
    def __init__(self, message: _Optional[str] = ..., fraction: _Optional[float] = ...) -> None: ...

class InvokeRequest(_message.Message):
    __slots__ = ("intent", "capability", "params_json", "domain", "tags", "request_id", "agent_id", "prefer", "session_id", "context_ref", "ticket", "expires_in", "callback_url", "parent_call_id", "timeout_ms", "version", "wait_for_approval", "subject")
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    PREFER_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_REF_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    CALLBACK_URL_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    intent: str
    capability: str
    params_json: str
    domain: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    agent_id: str
    prefer: Prefer
    session_id: str
    context_ref: str
    ticket: str
    expires_in: _duration_pb2.Duration
    callback_url: str
    parent_call_id: str
    timeout_ms: int
    version: str
    wait_for_approval: bool
    subject: str
    def __init__(self, intent: _Optional[str] = ..., capability: _Optional[str] = ..., params_json: _Optional[str] = ..., domain: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ..., agent_id: _Optional[str] = ..., prefer: _Optional[_Union[Prefer, str]] = ..., session_id: _Optional[str] = ..., context_ref: _Optional[str] = ..., ticket: _Optional[str] = ..., expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., callback_url: _Optional[str] = ..., parent_call_id: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., version: _Optional[str] = ..., wait_for_approval: _Optional[bool] = ..., subject: _Optional[str] = ...) -> None: ...

class InvokeResponse(_message.Message):
    __slots__ = ("receipt",)
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...

class DispatchRequest(_message.Message):
    __slots__ = ("intent", "capability", "params_json", "domain", "tags", "request_id", "agent_id", "prefer", "session_id", "context_ref", "ticket", "expires_in", "callback_url", "parent_call_id", "version", "wait_for_approval", "subject")
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    PREFER_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_REF_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    CALLBACK_URL_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WAIT_FOR_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    intent: str
    capability: str
    params_json: str
    domain: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    request_id: str
    agent_id: str
    prefer: Prefer
    session_id: str
    context_ref: str
    ticket: str
    expires_in: _duration_pb2.Duration
    callback_url: str
    parent_call_id: str
    version: str
    wait_for_approval: bool
    subject: str
    def __init__(self, intent: _Optional[str] = ..., capability: _Optional[str] = ..., params_json: _Optional[str] = ..., domain: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., request_id: _Optional[str] = ..., agent_id: _Optional[str] = ..., prefer: _Optional[_Union[Prefer, str]] = ..., session_id: _Optional[str] = ..., context_ref: _Optional[str] = ..., ticket: _Optional[str] = ..., expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., callback_url: _Optional[str] = ..., parent_call_id: _Optional[str] = ..., version: _Optional[str] = ..., wait_for_approval: _Optional[bool] = ..., subject: _Optional[str] = ...) -> None: ...

class DispatchResponse(_message.Message):
    __slots__ = ("receipt",)
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...

class GetCallRequest(_message.Message):
    __slots__ = ("request_id", "call_id", "timeout_ms", "with_detail")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    WITH_DETAIL_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    call_id: str
    timeout_ms: int
    with_detail: bool
    def __init__(self, request_id: _Optional[str] = ..., call_id: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., with_detail: _Optional[bool] = ...) -> None: ...

class GetCallResponse(_message.Message):
    __slots__ = ("receipt", "detail")
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    detail: CallDetail
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ..., detail: _Optional[_Union[CallDetail, _Mapping]] = ...) -> None: ...

class RevealCallRequest(_message.Message):
    __slots__ = ("call_id",)
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    def __init__(self, call_id: _Optional[str] = ...) -> None: ...

class RevealCallResponse(_message.Message):
    __slots__ = ("receipt", "detail")
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    detail: CallDetail
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ..., detail: _Optional[_Union[CallDetail, _Mapping]] = ...) -> None: ...

class GetSignedReceiptRequest(_message.Message):
    __slots__ = ("request_id", "call_id")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    call_id: str
    def __init__(self, request_id: _Optional[str] = ..., call_id: _Optional[str] = ...) -> None: ...

class GetSignedReceiptResponse(_message.Message):
    __slots__ = ("signed_receipt",)
    SIGNED_RECEIPT_FIELD_NUMBER: _ClassVar[int]
    signed_receipt: str
    def __init__(self, signed_receipt: _Optional[str] = ...) -> None: ...

class CallDetail(_message.Message):
    __slots__ = ("intent", "params_json", "candidates", "matcher", "renamed_params", "timeline", "children", "total_children", "inferred_params_json", "masked")
    class RenamedParamsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    INTENT_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    MATCHER_FIELD_NUMBER: _ClassVar[int]
    RENAMED_PARAMS_FIELD_NUMBER: _ClassVar[int]
    TIMELINE_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_CHILDREN_FIELD_NUMBER: _ClassVar[int]
    INFERRED_PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    MASKED_FIELD_NUMBER: _ClassVar[int]
    intent: str
    params_json: str
    candidates: _containers.RepeatedCompositeFieldContainer[_errors_pb2.Candidate]
    matcher: str
    renamed_params: _containers.ScalarMap[str, str]
    timeline: _containers.RepeatedCompositeFieldContainer[TimelineEntry]
    children: _containers.RepeatedCompositeFieldContainer[Receipt]
    total_children: int
    inferred_params_json: str
    masked: _containers.RepeatedCompositeFieldContainer[MaskedValues]
    def __init__(self, intent: _Optional[str] = ..., params_json: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[_errors_pb2.Candidate, _Mapping]]] = ..., matcher: _Optional[str] = ..., renamed_params: _Optional[_Mapping[str, str]] = ..., timeline: _Optional[_Iterable[_Union[TimelineEntry, _Mapping]]] = ..., children: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ..., total_children: _Optional[int] = ..., inferred_params_json: _Optional[str] = ..., masked: _Optional[_Iterable[_Union[MaskedValues, _Mapping]]] = ...) -> None: ...

class TimelineEntry(_message.Message):
    __slots__ = ("at", "event", "detail")
    AT_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    at: _timestamp_pb2.Timestamp
    event: str
    detail: str
    def __init__(self, at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., event: _Optional[str] = ..., detail: _Optional[str] = ...) -> None: ...

class ListCallsRequest(_message.Message):
    __slots__ = ("caller", "capability", "status", "session_id", "request_id", "page_size", "page_token", "id", "parent_call_id")
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    caller: str
    capability: str
    status: CallStatus
    session_id: str
    request_id: str
    page_size: int
    page_token: str
    id: str
    parent_call_id: str
    def __init__(self, caller: _Optional[str] = ..., capability: _Optional[str] = ..., status: _Optional[_Union[CallStatus, str]] = ..., session_id: _Optional[str] = ..., request_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., id: _Optional[str] = ..., parent_call_id: _Optional[str] = ...) -> None: ...

class ListCallsResponse(_message.Message):
    __slots__ = ("receipts", "next_page_token")
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    next_page_token: str
    def __init__(self, receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListRefusalsRequest(_message.Message):
    __slots__ = ("caller", "capability", "request_id", "page_size", "page_token")
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    caller: str
    capability: str
    request_id: str
    page_size: int
    page_token: str
    def __init__(self, caller: _Optional[str] = ..., capability: _Optional[str] = ..., request_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListRefusalsResponse(_message.Message):
    __slots__ = ("refusals", "next_page_token")
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    refusals: _containers.RepeatedCompositeFieldContainer[RefusedCall]
    next_page_token: str
    def __init__(self, refusals: _Optional[_Iterable[_Union[RefusedCall, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RefusedCall(_message.Message):
    __slots__ = ("at", "caller", "capability", "intent", "message", "refusal", "trace_id")
    AT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    at: _timestamp_pb2.Timestamp
    caller: str
    capability: str
    intent: str
    message: str
    refusal: _errors_pb2.Refusal
    trace_id: str
    def __init__(self, at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., caller: _Optional[str] = ..., capability: _Optional[str] = ..., intent: _Optional[str] = ..., message: _Optional[str] = ..., refusal: _Optional[_Union[_errors_pb2.Refusal, _Mapping]] = ..., trace_id: _Optional[str] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("request_id", "call_id")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    call_id: str
    def __init__(self, request_id: _Optional[str] = ..., call_id: _Optional[str] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ("outcome", "receipt")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    outcome: CancelOutcome
    receipt: Receipt
    def __init__(self, outcome: _Optional[_Union[CancelOutcome, str]] = ..., receipt: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...

class AnswerRequest(_message.Message):
    __slots__ = ("request_id", "call_id", "question_id", "action", "content_json")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    QUESTION_ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    call_id: str
    question_id: str
    action: AnswerAction
    content_json: str
    def __init__(self, request_id: _Optional[str] = ..., call_id: _Optional[str] = ..., question_id: _Optional[str] = ..., action: _Optional[_Union[AnswerAction, str]] = ..., content_json: _Optional[str] = ...) -> None: ...

class AnswerResponse(_message.Message):
    __slots__ = ("applied", "receipt")
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    applied: bool
    receipt: Receipt
    def __init__(self, applied: _Optional[bool] = ..., receipt: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...
