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
    __slots__ = ("session_id", "fields_json", "base_ref", "share", "expires_in")
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    FIELDS_JSON_FIELD_NUMBER: _ClassVar[int]
    BASE_REF_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    session_id: str
    fields_json: str
    base_ref: str
    share: _containers.RepeatedScalarFieldContainer[str]
    expires_in: _duration_pb2.Duration
    def __init__(self, session_id: _Optional[str] = ..., fields_json: _Optional[str] = ..., base_ref: _Optional[str] = ..., share: _Optional[_Iterable[str]] = ..., expires_in: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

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
