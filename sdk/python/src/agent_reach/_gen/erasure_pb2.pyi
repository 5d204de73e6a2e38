# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EraseRequest(_message.Message):
    __slots__ = ("subject", "session_id", "agent", "containing", "confirm", "cursor")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    CONTAINING_FIELD_NUMBER: _ClassVar[int]
    CONFIRM_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    subject: str
    session_id: str
    agent: str
    containing: str
    confirm: bool
    cursor: str
    def __init__(self, subject: _Optional[str] = ..., session_id: _Optional[str] = ..., agent: _Optional[str] = ..., containing: _Optional[str] = ..., confirm: _Optional[bool] = ..., cursor: _Optional[str] = ...) -> None: ...

class EraseResponse(_message.Message):
    __slots__ = ("cursor", "erasure_id", "counts", "calls", "open_calls")
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    ERASURE_ID_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    OPEN_CALLS_FIELD_NUMBER: _ClassVar[int]
    cursor: str
    erasure_id: str
    counts: ErasureCounts
    calls: _containers.RepeatedCompositeFieldContainer[ErasureCall]
    open_calls: _containers.RepeatedCompositeFieldContainer[ErasureCall]
    def __init__(self, cursor: _Optional[str] = ..., erasure_id: _Optional[str] = ..., counts: _Optional[_Union[ErasureCounts, _Mapping]] = ..., calls: _Optional[_Iterable[_Union[ErasureCall, _Mapping]]] = ..., open_calls: _Optional[_Iterable[_Union[ErasureCall, _Mapping]]] = ...) -> None: ...

class ErasureCounts(_message.Message):
    __slots__ = ("calls", "refusals", "approvals", "snapshots", "events", "webhooks", "proposals", "examples", "wordings", "audit_notes", "open_calls", "kept_ids")
    CALLS_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    WEBHOOKS_FIELD_NUMBER: _ClassVar[int]
    PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    WORDINGS_FIELD_NUMBER: _ClassVar[int]
    AUDIT_NOTES_FIELD_NUMBER: _ClassVar[int]
    OPEN_CALLS_FIELD_NUMBER: _ClassVar[int]
    KEPT_IDS_FIELD_NUMBER: _ClassVar[int]
    calls: int
    refusals: int
    approvals: int
    snapshots: int
    events: int
    webhooks: int
    proposals: int
    examples: int
    wordings: int
    audit_notes: int
    open_calls: int
    kept_ids: int
    def __init__(self, calls: _Optional[int] = ..., refusals: _Optional[int] = ..., approvals: _Optional[int] = ..., snapshots: _Optional[int] = ..., events: _Optional[int] = ..., webhooks: _Optional[int] = ..., proposals: _Optional[int] = ..., examples: _Optional[int] = ..., wordings: _Optional[int] = ..., audit_notes: _Optional[int] = ..., open_calls: _Optional[int] = ..., kept_ids: _Optional[int] = ...) -> None: ...

class ErasureCall(_message.Message):
    __slots__ = ("call_id", "caller", "capability")
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    call_id: str
    caller: str
    capability: str
    def __init__(self, call_id: _Optional[str] = ..., caller: _Optional[str] = ..., capability: _Optional[str] = ...) -> None: ...
