# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
import datetime

from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PutContextRequest(_message.Message):
    __slots__ = ("session_id", "fields_json", "base_ref", "share", "expires_in", "subject", "parent_call_id")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    FIELDS_JSON_FIELD_NUMBER: _ClassVar[int]
    BASE_REF_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    PARENT_CALL_ID_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    fields_json: str
    base_ref: str
    share: _containers.RepeatedScalarFieldContainer[str]
    expires_in: _duration_pb2.Duration
    subject: str
    parent_call_id: str
    def __init__(self, session_id: _Optional[str] = ..., fields_json: _Optional[str] = ..., base_ref: _Optional[str] = ..., share: _Optional[_Iterable[str]] = ..., expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., subject: _Optional[str] = ..., parent_call_id: _Optional[str] = ...) -> None: ...

class PutContextResponse(_message.Message):
    __slots__ = ("context_ref", "expires_at")
    CONTEXT_REF_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    context_ref: str
    expires_at: _timestamp_pb2.Timestamp
    def __init__(self, context_ref: _Optional[str] = ..., expires_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetContextRequest(_message.Message):
    __slots__ = ("context_ref", "call_id")
    CONTEXT_REF_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    context_ref: str
    call_id: str
    def __init__(self, context_ref: _Optional[str] = ..., call_id: _Optional[str] = ...) -> None: ...

class GetContextResponse(_message.Message):
    __slots__ = ("fields_json", "session_id")
    FIELDS_JSON_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    fields_json: str
    session_id: str
    def __init__(self, fields_json: _Optional[str] = ..., session_id: _Optional[str] = ...) -> None: ...

class DeleteContextRequest(_message.Message):
    __slots__ = ("context_ref", "session_id")
    CONTEXT_REF_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    context_ref: str
    session_id: str
    def __init__(self, context_ref: _Optional[str] = ..., session_id: _Optional[str] = ...) -> None: ...

class DeleteContextResponse(_message.Message):
    __slots__ = ("deleted",)
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: int
    def __init__(self, deleted: _Optional[int] = ...) -> None: ...

class ListStorageRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListStorageResponse(_message.Message):
    __slots__ = ("agents", "tenant_bytes", "limit_bytes", "share_bytes")
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    TENANT_BYTES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
    SHARE_BYTES_FIELD_NUMBER: _ClassVar[int]
    agents: _containers.RepeatedCompositeFieldContainer[AgentStorage]
    tenant_bytes: float
    limit_bytes: float
    share_bytes: float
    def __init__(self, agents: _Optional[_Iterable[_Union[AgentStorage, _Mapping]]] = ..., tenant_bytes: _Optional[float] = ..., limit_bytes: _Optional[float] = ..., share_bytes: _Optional[float] = ...) -> None: ...

class AgentStorage(_message.Message):
    __slots__ = ("agent", "context_bytes", "event_bytes", "queue_bytes", "queued_calls")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_BYTES_FIELD_NUMBER: _ClassVar[int]
    EVENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    QUEUE_BYTES_FIELD_NUMBER: _ClassVar[int]
    QUEUED_CALLS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    context_bytes: float
    event_bytes: float
    queue_bytes: float
    queued_calls: int
    def __init__(self, agent: _Optional[str] = ..., context_bytes: _Optional[float] = ..., event_bytes: _Optional[float] = ..., queue_bytes: _Optional[float] = ..., queued_calls: _Optional[int] = ...) -> None: ...

class FreeStorageRequest(_message.Message):
    __slots__ = ("agent",)
    AGENT_FIELD_NUMBER: _ClassVar[int]
    agent: str
    def __init__(self, agent: _Optional[str] = ...) -> None: ...

class FreeStorageResponse(_message.Message):
    __slots__ = ("deleted_snapshots", "deleted_events", "cancelled_calls")
    DELETED_SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    DELETED_EVENTS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_CALLS_FIELD_NUMBER: _ClassVar[int]
    deleted_snapshots: int
    deleted_events: int
    cancelled_calls: int
    def __init__(self, deleted_snapshots: _Optional[int] = ..., deleted_events: _Optional[int] = ..., cancelled_calls: _Optional[int] = ...) -> None: ...
