# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from . import invoke_pb2 as _invoke_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_SUCCESS: _ClassVar[Outcome]
    OUTCOME_FAILED: _ClassVar[Outcome]
    OUTCOME_CANCELLED: _ClassVar[Outcome]
    OUTCOME_UNKNOWN: _ClassVar[Outcome]
    OUTCOME_NOT_STARTED: _ClassVar[Outcome]
    OUTCOME_NEVER_RAN: _ClassVar[Outcome]
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_SUCCESS: Outcome
OUTCOME_FAILED: Outcome
OUTCOME_CANCELLED: Outcome
OUTCOME_UNKNOWN: Outcome
OUTCOME_NOT_STARTED: Outcome
OUTCOME_NEVER_RAN: Outcome

class ReceiveRequest(_message.Message):
    __slots__ = ("instance_id", "concurrency")
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    instance_id: str
    concurrency: int
    def __init__(self, instance_id: _Optional[str] = ..., concurrency: _Optional[int] = ...) -> None: ...

class ReceiveResponse(_message.Message):
    __slots__ = ("attempt", "cancel", "check")
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    attempt: Attempt
    cancel: str
    check: Check
    def __init__(self, attempt: _Optional[_Union[Attempt, _Mapping]] = ..., cancel: _Optional[str] = ..., check: _Optional[_Union[Check, _Mapping]] = ...) -> None: ...

class Check(_message.Message):
    __slots__ = ("call_id", "attempt", "request_id", "capability", "caller", "tenant", "own_attempt", "declared", "age", "max_result_bytes")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    OWN_ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    DECLARED_FIELD_NUMBER: _ClassVar[int]
    AGE_FIELD_NUMBER: _ClassVar[int]
    MAX_RESULT_BYTES_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    attempt: int
    request_id: str
    capability: str
    caller: str
    tenant: str
    own_attempt: bool
    declared: bool
    age: _duration_pb2.Duration
    max_result_bytes: int
    def __init__(self, call_id: _Optional[str] = ..., attempt: _Optional[int] = ..., request_id: _Optional[str] = ..., capability: _Optional[str] = ..., caller: _Optional[str] = ..., tenant: _Optional[str] = ..., own_attempt: _Optional[bool] = ..., declared: _Optional[bool] = ..., age: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., max_result_bytes: _Optional[int] = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("call_id", "number", "request_id", "capability", "caller", "tenant", "roles", "intent", "params_json", "context_json", "session_id", "traceparent", "remaining_ms", "timeout_ms", "caller_statement", "cancelled", "max_result_bytes", "tracestate")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    INTENT_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_JSON_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    REMAINING_MS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    CALLER_STATEMENT_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    MAX_RESULT_BYTES_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    number: int
    request_id: str
    capability: str
    caller: str
    tenant: str
    roles: _containers.RepeatedScalarFieldContainer[str]
    intent: str
    params_json: str
    context_json: str
    session_id: str
    traceparent: str
    remaining_ms: int
    timeout_ms: int
    caller_statement: str
    cancelled: bool
    max_result_bytes: int
    tracestate: str
    def __init__(self, call_id: _Optional[str] = ..., number: _Optional[int] = ..., request_id: _Optional[str] = ..., capability: _Optional[str] = ..., caller: _Optional[str] = ..., tenant: _Optional[str] = ..., roles: _Optional[_Iterable[str]] = ..., intent: _Optional[str] = ..., params_json: _Optional[str] = ..., context_json: _Optional[str] = ..., session_id: _Optional[str] = ..., traceparent: _Optional[str] = ..., remaining_ms: _Optional[int] = ..., timeout_ms: _Optional[int] = ..., caller_statement: _Optional[str] = ..., cancelled: _Optional[bool] = ..., max_result_bytes: _Optional[int] = ..., tracestate: _Optional[str] = ...) -> None: ...

class ProgressRequest(_message.Message):
    __slots__ = ("call_id", "attempt", "progress")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    attempt: int
    progress: _invoke_pb2.Progress
    def __init__(self, call_id: _Optional[str] = ..., attempt: _Optional[int] = ..., progress: _Optional[_Union[_invoke_pb2.Progress, _Mapping]] = ...) -> None: ...

class ProgressResponse(_message.Message):
    __slots__ = ("running", "cancel_requested")
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    CANCEL_REQUESTED_FIELD_NUMBER: _ClassVar[int]
    running: bool
    cancel_requested: bool
    def __init__(self, running: _Optional[bool] = ..., cancel_requested: _Optional[bool] = ...) -> None: ...

class AskRequest(_message.Message):
    __slots__ = ("call_id", "attempt", "number", "message", "schema_json", "url", "name", "timeout_ms", "withdraw")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    WITHDRAW_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    attempt: int
    number: int
    message: str
    schema_json: str
    url: str
    name: str
    timeout_ms: int
    withdraw: bool
    def __init__(self, call_id: _Optional[str] = ..., attempt: _Optional[int] = ..., number: _Optional[int] = ..., message: _Optional[str] = ..., schema_json: _Optional[str] = ..., url: _Optional[str] = ..., name: _Optional[str] = ..., timeout_ms: _Optional[int] = ..., withdraw: _Optional[bool] = ...) -> None: ...

class AskResponse(_message.Message):
    __slots__ = ("running", "cancel_requested", "action", "content_json")
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    CANCEL_REQUESTED_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    running: bool
    cancel_requested: bool
    action: _invoke_pb2.AnswerAction
    content_json: str
    def __init__(self, running: _Optional[bool] = ..., cancel_requested: _Optional[bool] = ..., action: _Optional[_Union[_invoke_pb2.AnswerAction, str]] = ..., content_json: _Optional[str] = ...) -> None: ...

class CompleteRequest(_message.Message):
    __slots__ = ("call_id", "attempt", "outcome", "content_json", "error", "retryable", "cost", "response_headers")
    class ResponseHeadersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RETRYABLE_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_HEADERS_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    attempt: int
    outcome: Outcome
    content_json: str
    error: _invoke_pb2.CallError
    retryable: bool
    cost: str
    response_headers: _containers.ScalarMap[str, str]
    def __init__(self, call_id: _Optional[str] = ..., attempt: _Optional[int] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., content_json: _Optional[str] = ..., error: _Optional[_Union[_invoke_pb2.CallError, _Mapping]] = ..., retryable: _Optional[bool] = ..., cost: _Optional[str] = ..., response_headers: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CompleteResponse(_message.Message):
    __slots__ = ("applied", "rejection")
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    REJECTION_FIELD_NUMBER: _ClassVar[int]
    applied: bool
    rejection: _invoke_pb2.CallError
    def __init__(self, applied: _Optional[bool] = ..., rejection: _Optional[_Union[_invoke_pb2.CallError, _Mapping]] = ...) -> None: ...

class CompleteManyRequest(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[CompleteRequest]
    def __init__(self, results: _Optional[_Iterable[_Union[CompleteRequest, _Mapping]]] = ...) -> None: ...

class CompleteManyResponse(_message.Message):
    __slots__ = ("responses",)
    RESPONSES_FIELD_NUMBER: _ClassVar[int]
    responses: _containers.RepeatedCompositeFieldContainer[CompleteResponse]
    def __init__(self, responses: _Optional[_Iterable[_Union[CompleteResponse, _Mapping]]] = ...) -> None: ...

class WatchReceiptsRequest(_message.Message):
    __slots__ = ("cursor", "whole_tenant")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    WHOLE_TENANT_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    whole_tenant: bool
    def __init__(self, cursor: _Optional[str] = ..., whole_tenant: _Optional[bool] = ...) -> None: ...

class WatchReceiptsResponse(_message.Message):
    __slots__ = ("cursor", "receipt", "gap")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    receipt: _invoke_pb2.Receipt
    gap: bool
    def __init__(self, cursor: _Optional[str] = ..., receipt: _Optional[_Union[_invoke_pb2.Receipt, _Mapping]] = ..., gap: _Optional[bool] = ...) -> None: ...

class GetWebhookSecretRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetWebhookSecretResponse(_message.Message):
    __slots__ = ("secret",)
    SECRET_FIELD_NUMBER: _ClassVar[int]
    secret: str
    def __init__(self, secret: _Optional[str] = ...) -> None: ...

class RotateWebhookSecretRequest(_message.Message):
    __slots__ = ("overlap",)
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    overlap: _duration_pb2.Duration
    def __init__(self, overlap: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class RotateWebhookSecretResponse(_message.Message):
    __slots__ = ("secret", "previous_ends_at")
    SECRET_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_ENDS_AT_FIELD_NUMBER: _ClassVar[int]
    secret: str
    previous_ends_at: _timestamp_pb2.Timestamp
    def __init__(self, secret: _Optional[str] = ..., previous_ends_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Webhook(_message.Message):
    __slots__ = ("id", "agent", "url", "call_id", "subscription_id", "status", "attempts", "last_error", "created_at", "token_revoked")
    ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTION_ID_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_REVOKED_FIELD_NUMBER: _ClassVar[int]
    id: str
    agent: str
    url: str
    call_id: str
    subscription_id: str
    status: str
    attempts: int
    last_error: str
    created_at: _timestamp_pb2.Timestamp
    token_revoked: bool
    def __init__(self, id: _Optional[str] = ..., agent: _Optional[str] = ..., url: _Optional[str] = ..., call_id: _Optional[str] = ..., subscription_id: _Optional[str] = ..., status: _Optional[str] = ..., attempts: _Optional[int] = ..., last_error: _Optional[str] = ..., created_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., token_revoked: _Optional[bool] = ...) -> None: ...

class ListWebhooksRequest(_message.Message):
    __slots__ = ("status", "page_size", "page_token")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    status: str
    page_size: int
    page_token: str
    def __init__(self, status: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListWebhooksResponse(_message.Message):
    __slots__ = ("webhooks", "next_page_token")
    WEBHOOKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    webhooks: _containers.RepeatedCompositeFieldContainer[Webhook]
    next_page_token: str
    def __init__(self, webhooks: _Optional[_Iterable[_Union[Webhook, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ReplayWebhookRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class ReplayWebhookResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
