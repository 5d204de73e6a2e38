# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REASON_UNSPECIFIED: _ClassVar[Reason]
    REASON_UNAUTHENTICATED: _ClassVar[Reason]
    REASON_PERMISSION_DENIED: _ClassVar[Reason]
    REASON_INVALID_REQUEST: _ClassVar[Reason]
    REASON_NO_MATCH: _ClassVar[Reason]
    REASON_AMBIGUOUS: _ClassVar[Reason]
    REASON_INVALID_PARAMS: _ClassVar[Reason]
    REASON_FORBIDDEN_PARAM: _ClassVar[Reason]
    REASON_REQUEST_ID_REUSED: _ClassVar[Reason]
    REASON_NO_PROVIDER: _ClassVar[Reason]
    REASON_RATE_LIMITED: _ClassVar[Reason]
    REASON_BUDGET_EXCEEDED: _ClassVar[Reason]
    REASON_TICKET_REQUIRED: _ClassVar[Reason]
    REASON_TOO_LARGE: _ClassVar[Reason]
    REASON_OVERLOADED: _ClassVar[Reason]
    REASON_INDEX_UNAVAILABLE: _ClassVar[Reason]
    REASON_STORE_UNAVAILABLE: _ClassVar[Reason]
    REASON_ACCEPTANCE_UNKNOWN: _ClassVar[Reason]
    REASON_NOT_FOUND: _ClassVar[Reason]
    REASON_INVALID_DECLARATION: _ClassVar[Reason]
    REASON_INTERNAL: _ClassVar[Reason]
    REASON_CONNECTION_REQUIRED: _ClassVar[Reason]
    REASON_MASKED_PARAM: _ClassVar[Reason]
REASON_UNSPECIFIED: Reason
REASON_UNAUTHENTICATED: Reason
REASON_PERMISSION_DENIED: Reason
REASON_INVALID_REQUEST: Reason
REASON_NO_MATCH: Reason
REASON_AMBIGUOUS: Reason
REASON_INVALID_PARAMS: Reason
REASON_FORBIDDEN_PARAM: Reason
REASON_REQUEST_ID_REUSED: Reason
REASON_NO_PROVIDER: Reason
REASON_RATE_LIMITED: Reason
REASON_BUDGET_EXCEEDED: Reason
REASON_TICKET_REQUIRED: Reason
REASON_TOO_LARGE: Reason
REASON_OVERLOADED: Reason
REASON_INDEX_UNAVAILABLE: Reason
REASON_STORE_UNAVAILABLE: Reason
REASON_ACCEPTANCE_UNKNOWN: Reason
REASON_NOT_FOUND: Reason
REASON_INVALID_DECLARATION: Reason
REASON_INTERNAL: Reason
REASON_CONNECTION_REQUIRED: Reason
REASON_MASKED_PARAM: Reason

class Refusal(_message.Message):
    __slots__ = ("reason", "request_id", "candidates", "fields", "retry_delay", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    RETRY_DELAY_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    reason: Reason
    request_id: str
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    fields: _containers.RepeatedCompositeFieldContainer[FieldProblem]
    retry_delay: _duration_pb2.Duration
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, reason: _Optional[_Union[Reason, str]] = ..., request_id: _Optional[str] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., fields: _Optional[_Iterable[_Union[FieldProblem, _Mapping]]] = ..., retry_delay: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("capability", "confidence", "description", "input_schema_json", "online", "fits", "effect")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    ONLINE_FIELD_NUMBER: _ClassVar[int]
    FITS_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    capability: str
    confidence: float
    description: str
    input_schema_json: str
    online: bool
    fits: bool
    effect: str
    def __init__(self, capability: _Optional[str] = ..., confidence: _Optional[float] = ..., description: _Optional[str] = ..., input_schema_json: _Optional[str] = ..., online: _Optional[bool] = ..., fits: _Optional[bool] = ..., effect: _Optional[str] = ...) -> None: ...

class FieldProblem(_message.Message):
    __slots__ = ("field", "message", "suggestion", "file", "line")
    FIELD_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SUGGESTION_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    field: str
    message: str
    suggestion: str
    file: str
    line: int
    def __init__(self, field: _Optional[str] = ..., message: _Optional[str] = ..., suggestion: _Optional[str] = ..., file: _Optional[str] = ..., line: _Optional[int] = ...) -> None: ...
