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

class SourceFile(_message.Message):
    __slots__ = ("name", "text")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    name: str
    text: str
    def __init__(self, name: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class ApplyRequest(_message.Message):
    __slots__ = ("files", "dry_run", "prune")
    FILES_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    PRUNE_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[SourceFile]
    dry_run: bool
    prune: bool
    def __init__(self, files: _Optional[_Iterable[_Union[SourceFile, _Mapping]]] = ..., dry_run: _Optional[bool] = ..., prune: _Optional[bool] = ...) -> None: ...

class ApplyResponse(_message.Message):
    __slots__ = ("progress", "result")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: ApplyProgress
    result: ApplyResult
    def __init__(self, progress: _Optional[_Union[ApplyProgress, _Mapping]] = ..., result: _Optional[_Union[ApplyResult, _Mapping]] = ...) -> None: ...

class ApplyProgress(_message.Message):
    __slots__ = ("stage", "done", "total")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    stage: str
    done: int
    total: int
    def __init__(self, stage: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class ApplyResult(_message.Message):
    __slots__ = ("changes", "unchanged", "warnings", "inferred_effects")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    INFERRED_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    unchanged: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    inferred_effects: _containers.RepeatedCompositeFieldContainer[InferredEffect]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., unchanged: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ..., inferred_effects: _Optional[_Iterable[_Union[InferredEffect, _Mapping]]] = ...) -> None: ...

class InferredEffect(_message.Message):
    __slots__ = ("capability", "effect")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    capability: str
    effect: str
    def __init__(self, capability: _Optional[str] = ..., effect: _Optional[str] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("kind", "name", "action", "fields")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    kind: str
    name: str
    action: str
    fields: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[str] = ..., name: _Optional[str] = ..., action: _Optional[str] = ..., fields: _Optional[_Iterable[str]] = ...) -> None: ...

class DiffRequest(_message.Message):
    __slots__ = ("files", "prune", "intents")
    FILES_FIELD_NUMBER: _ClassVar[int]
    PRUNE_FIELD_NUMBER: _ClassVar[int]
    INTENTS_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[SourceFile]
    prune: bool
    intents: int
    def __init__(self, files: _Optional[_Iterable[_Union[SourceFile, _Mapping]]] = ..., prune: _Optional[bool] = ..., intents: _Optional[int] = ...) -> None: ...

class DiffResponse(_message.Message):
    __slots__ = ("progress", "difference", "moved_intent", "summary")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    MOVED_INTENT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    progress: ApplyProgress
    difference: Difference
    moved_intent: MovedIntent
    summary: DiffSummary
    def __init__(self, progress: _Optional[_Union[ApplyProgress, _Mapping]] = ..., difference: _Optional[_Union[Difference, _Mapping]] = ..., moved_intent: _Optional[_Union[MovedIntent, _Mapping]] = ..., summary: _Optional[_Union[DiffSummary, _Mapping]] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("kind", "name", "action", "fields", "breaking", "compared_with")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    BREAKING_FIELD_NUMBER: _ClassVar[int]
    COMPARED_WITH_FIELD_NUMBER: _ClassVar[int]
    kind: str
    name: str
    action: str
    fields: _containers.RepeatedCompositeFieldContainer[FieldDifference]
    breaking: _containers.RepeatedScalarFieldContainer[str]
    compared_with: str
    def __init__(self, kind: _Optional[str] = ..., name: _Optional[str] = ..., action: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[FieldDifference, _Mapping]]] = ..., breaking: _Optional[_Iterable[str]] = ..., compared_with: _Optional[str] = ...) -> None: ...

class FieldDifference(_message.Message):
    __slots__ = ("name", "old_json", "new_json", "overridden")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OLD_JSON_FIELD_NUMBER: _ClassVar[int]
    NEW_JSON_FIELD_NUMBER: _ClassVar[int]
    OVERRIDDEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    old_json: str
    new_json: str
    overridden: bool
    def __init__(self, name: _Optional[str] = ..., old_json: _Optional[str] = ..., new_json: _Optional[str] = ..., overridden: _Optional[bool] = ...) -> None: ...

class MovedIntent(_message.Message):
    __slots__ = ("intent", "caller", "count", "before", "after")
    INTENT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    intent: str
    caller: str
    count: int
    before: IntentOutcome
    after: IntentOutcome
    def __init__(self, intent: _Optional[str] = ..., caller: _Optional[str] = ..., count: _Optional[int] = ..., before: _Optional[_Union[IntentOutcome, _Mapping]] = ..., after: _Optional[_Union[IntentOutcome, _Mapping]] = ...) -> None: ...

class IntentOutcome(_message.Message):
    __slots__ = ("decision", "capability")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    decision: str
    capability: str
    def __init__(self, decision: _Optional[str] = ..., capability: _Optional[str] = ...) -> None: ...

class DiffSummary(_message.Message):
    __slots__ = ("warnings", "replayed_intents")
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    REPLAYED_INTENTS_FIELD_NUMBER: _ClassVar[int]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    replayed_intents: int
    def __init__(self, warnings: _Optional[_Iterable[str]] = ..., replayed_intents: _Optional[int] = ...) -> None: ...

class Selector(_message.Message):
    __slots__ = ("capability", "agent", "version", "instance_id")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    capability: str
    agent: str
    version: str
    instance_id: str
    def __init__(self, capability: _Optional[str] = ..., agent: _Optional[str] = ..., version: _Optional[str] = ..., instance_id: _Optional[str] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("selector",)
    SELECTOR_FIELD_NUMBER: _ClassVar[int]
    selector: Selector
    def __init__(self, selector: _Optional[_Union[Selector, _Mapping]] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = ("changes", "recent_callers")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    RECENT_CALLERS_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    recent_callers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., recent_callers: _Optional[_Iterable[str]] = ...) -> None: ...

class SetEnabledRequest(_message.Message):
    __slots__ = ("selector", "enabled")
    SELECTOR_FIELD_NUMBER: _ClassVar[int]
    ENABLED_FIELD_NUMBER: _ClassVar[int]
    selector: Selector
    enabled: bool
    def __init__(self, selector: _Optional[_Union[Selector, _Mapping]] = ..., enabled: _Optional[bool] = ...) -> None: ...

class SetEnabledResponse(_message.Message):
    __slots__ = ("changes",)
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ...) -> None: ...

class SetRolloutRequest(_message.Message):
    __slots__ = ("capability", "version", "percent", "clear", "if_revision")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    CLEAR_FIELD_NUMBER: _ClassVar[int]
    IF_REVISION_FIELD_NUMBER: _ClassVar[int]
    capability: str
    version: str
    percent: float
    clear: bool
    if_revision: str
    def __init__(self, capability: _Optional[str] = ..., version: _Optional[str] = ..., percent: _Optional[float] = ..., clear: _Optional[bool] = ..., if_revision: _Optional[str] = ...) -> None: ...

class SetRolloutResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetRolloutRequest(_message.Message):
    __slots__ = ("capability", "window")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    capability: str
    window: _duration_pb2.Duration
    def __init__(self, capability: _Optional[str] = ..., window: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class GetRolloutResponse(_message.Message):
    __slots__ = ("rollout",)
    ROLLOUT_FIELD_NUMBER: _ClassVar[int]
    rollout: Rollout
    def __init__(self, rollout: _Optional[_Union[Rollout, _Mapping]] = ...) -> None: ...

class Rollout(_message.Message):
    __slots__ = ("capability", "versions", "weighted", "version", "set_by", "set_at", "since", "may_change", "revision")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    WEIGHTED_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SET_BY_FIELD_NUMBER: _ClassVar[int]
    SET_AT_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    MAY_CHANGE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    capability: str
    versions: _containers.RepeatedCompositeFieldContainer[RolloutVersion]
    weighted: bool
    version: str
    set_by: str
    set_at: _timestamp_pb2.Timestamp
    since: _timestamp_pb2.Timestamp
    may_change: bool
    revision: str
    def __init__(self, capability: _Optional[str] = ..., versions: _Optional[_Iterable[_Union[RolloutVersion, _Mapping]]] = ..., weighted: _Optional[bool] = ..., version: _Optional[str] = ..., set_by: _Optional[str] = ..., set_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., may_change: _Optional[bool] = ..., revision: _Optional[str] = ...) -> None: ...

class RolloutVersion(_message.Message):
    __slots__ = ("version", "agents", "percent", "online", "calls", "successes", "p50_ms", "p95_ms")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    PERCENT_FIELD_NUMBER: _ClassVar[int]
    ONLINE_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    SUCCESSES_FIELD_NUMBER: _ClassVar[int]
    P50_MS_FIELD_NUMBER: _ClassVar[int]
    P95_MS_FIELD_NUMBER: _ClassVar[int]
    version: str
    agents: _containers.RepeatedScalarFieldContainer[str]
    percent: float
    online: bool
    calls: int
    successes: int
    p50_ms: int
    p95_ms: int
    def __init__(self, version: _Optional[str] = ..., agents: _Optional[_Iterable[str]] = ..., percent: _Optional[float] = ..., online: _Optional[bool] = ..., calls: _Optional[int] = ..., successes: _Optional[int] = ..., p50_ms: _Optional[int] = ..., p95_ms: _Optional[int] = ...) -> None: ...

class RegisterRequest(_message.Message):
    __slots__ = ("instance_id", "declaration", "unhealthy")
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    DECLARATION_FIELD_NUMBER: _ClassVar[int]
    UNHEALTHY_FIELD_NUMBER: _ClassVar[int]
    instance_id: str
    declaration: str
    unhealthy: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, instance_id: _Optional[str] = ..., declaration: _Optional[str] = ..., unhealthy: _Optional[_Iterable[str]] = ...) -> None: ...

class RegisterResponse(_message.Message):
    __slots__ = ("instance_id", "ttl", "heartbeat_interval", "warnings")
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    TTL_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    instance_id: str
    ttl: _duration_pb2.Duration
    heartbeat_interval: _duration_pb2.Duration
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, instance_id: _Optional[str] = ..., ttl: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., heartbeat_interval: _Optional[_Union[datetime.timedelta, _duration_pb2.Duration, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class HeartbeatRequest(_message.Message):
    __slots__ = ("instance_id",)
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    instance_id: str
    def __init__(self, instance_id: _Optional[str] = ...) -> None: ...

class HeartbeatResponse(_message.Message):
    __slots__ = ("registered",)
    REGISTERED_FIELD_NUMBER: _ClassVar[int]
    registered: bool
    def __init__(self, registered: _Optional[bool] = ...) -> None: ...

class DeregisterRequest(_message.Message):
    __slots__ = ("instance_id",)
    INSTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    instance_id: str
    def __init__(self, instance_id: _Optional[str] = ...) -> None: ...

class DeregisterResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Capability(_message.Message):
    __slots__ = ("name", "title", "description", "domain", "tags", "example_queries", "not_for", "accepted_examples", "auto_route", "owner", "access", "disabled", "held", "online", "failing", "offers", "effect", "effect_inferred", "written_examples", "auto_route_opt_in", "pending_changes", "indexing", "overlays", "may_call", "retention_seconds", "retention_after_collection_seconds")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_QUERIES_FIELD_NUMBER: _ClassVar[int]
    NOT_FOR_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    AUTO_ROUTE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    ACCESS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    ONLINE_FIELD_NUMBER: _ClassVar[int]
    FAILING_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    EFFECT_INFERRED_FIELD_NUMBER: _ClassVar[int]
    WRITTEN_EXAMPLES_FIELD_NUMBER: _ClassVar[int]
    AUTO_ROUTE_OPT_IN_FIELD_NUMBER: _ClassVar[int]
    PENDING_CHANGES_FIELD_NUMBER: _ClassVar[int]
    INDEXING_FIELD_NUMBER: _ClassVar[int]
    OVERLAYS_FIELD_NUMBER: _ClassVar[int]
    MAY_CALL_FIELD_NUMBER: _ClassVar[int]
    RETENTION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RETENTION_AFTER_COLLECTION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    title: str
    description: str
    domain: str
    tags: _containers.RepeatedScalarFieldContainer[str]
    example_queries: _containers.RepeatedScalarFieldContainer[str]
    not_for: _containers.RepeatedScalarFieldContainer[str]
    accepted_examples: _containers.RepeatedScalarFieldContainer[str]
    auto_route: bool
    owner: str
    access: AccessRule
    disabled: bool
    held: bool
    online: bool
    failing: bool
    offers: _containers.RepeatedCompositeFieldContainer[Offer]
    effect: str
    effect_inferred: bool
    written_examples: _containers.RepeatedScalarFieldContainer[str]
    auto_route_opt_in: bool
    pending_changes: int
    indexing: bool
    overlays: _containers.RepeatedScalarFieldContainer[str]
    may_call: bool
    retention_seconds: int
    retention_after_collection_seconds: int
    def __init__(self, name: _Optional[str] = ..., title: _Optional[str] = ..., description: _Optional[str] = ..., domain: _Optional[str] = ..., tags: _Optional[_Iterable[str]] = ..., example_queries: _Optional[_Iterable[str]] = ..., not_for: _Optional[_Iterable[str]] = ..., accepted_examples: _Optional[_Iterable[str]] = ..., auto_route: _Optional[bool] = ..., owner: _Optional[str] = ..., access: _Optional[_Union[AccessRule, _Mapping]] = ..., disabled: _Optional[bool] = ..., held: _Optional[bool] = ..., online: _Optional[bool] = ..., failing: _Optional[bool] = ..., offers: _Optional[_Iterable[_Union[Offer, _Mapping]]] = ..., effect: _Optional[str] = ..., effect_inferred: _Optional[bool] = ..., written_examples: _Optional[_Iterable[str]] = ..., auto_route_opt_in: _Optional[bool] = ..., pending_changes: _Optional[int] = ..., indexing: _Optional[bool] = ..., overlays: _Optional[_Iterable[str]] = ..., may_call: _Optional[bool] = ..., retention_seconds: _Optional[int] = ..., retention_after_collection_seconds: _Optional[int] = ...) -> None: ...

class AccessRule(_message.Message):
    __slots__ = ("required", "roles", "scope")
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    required: bool
    roles: _containers.RepeatedScalarFieldContainer[str]
    scope: str
    def __init__(self, required: _Optional[bool] = ..., roles: _Optional[_Iterable[str]] = ..., scope: _Optional[str] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("agent", "version", "input_schema_json", "output_schema_json", "idempotent", "timeout_ms", "cost_per_call", "requires_ticket", "accepts_intent", "disabled", "online", "has_check", "weight", "endpoint", "instances", "breaker_open", "latency_ms", "success_rate")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    COST_PER_CALL_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_TICKET_FIELD_NUMBER: _ClassVar[int]
    ACCEPTS_INTENT_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    ONLINE_FIELD_NUMBER: _ClassVar[int]
    HAS_CHECK_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    INSTANCES_FIELD_NUMBER: _ClassVar[int]
    BREAKER_OPEN_FIELD_NUMBER: _ClassVar[int]
    LATENCY_MS_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_RATE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    version: str
    input_schema_json: str
    output_schema_json: str
    idempotent: bool
    timeout_ms: int
    cost_per_call: str
    requires_ticket: bool
    accepts_intent: bool
    disabled: bool
    online: bool
    has_check: bool
    weight: float
    endpoint: str
    instances: _containers.RepeatedCompositeFieldContainer[Instance]
    breaker_open: bool
    latency_ms: float
    success_rate: float
    def __init__(self, agent: _Optional[str] = ..., version: _Optional[str] = ..., input_schema_json: _Optional[str] = ..., output_schema_json: _Optional[str] = ..., idempotent: _Optional[bool] = ..., timeout_ms: _Optional[int] = ..., cost_per_call: _Optional[str] = ..., requires_ticket: _Optional[bool] = ..., accepts_intent: _Optional[bool] = ..., disabled: _Optional[bool] = ..., online: _Optional[bool] = ..., has_check: _Optional[bool] = ..., weight: _Optional[float] = ..., endpoint: _Optional[str] = ..., instances: _Optional[_Iterable[_Union[Instance, _Mapping]]] = ..., breaker_open: _Optional[bool] = ..., latency_ms: _Optional[float] = ..., success_rate: _Optional[float] = ...) -> None: ...

class Instance(_message.Message):
    __slots__ = ("id", "registered_at", "disabled", "healthy")
    ID_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_AT_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    HEALTHY_FIELD_NUMBER: _ClassVar[int]
    id: str
    registered_at: _timestamp_pb2.Timestamp
    disabled: bool
    healthy: bool
    def __init__(self, id: _Optional[str] = ..., registered_at: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., disabled: _Optional[bool] = ..., healthy: _Optional[bool] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ("capability",)
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    capability: Capability
    def __init__(self, capability: _Optional[_Union[Capability, _Mapping]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("domain", "page_size", "page_token", "name_contains")
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    NAME_CONTAINS_FIELD_NUMBER: _ClassVar[int]
    domain: str
    page_size: int
    page_token: str
    name_contains: str
    def __init__(self, domain: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., name_contains: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("capabilities", "next_page_token", "total")
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    capabilities: _containers.RepeatedCompositeFieldContainer[Capability]
    next_page_token: str
    total: int
    def __init__(self, capabilities: _Optional[_Iterable[_Union[Capability, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("capability", "removed", "synced")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    SYNCED_FIELD_NUMBER: _ClassVar[int]
    capability: Capability
    removed: str
    synced: bool
    def __init__(self, capability: _Optional[_Union[Capability, _Mapping]] = ..., removed: _Optional[str] = ..., synced: _Optional[bool] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("capabilities",)
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    capabilities: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, capabilities: _Optional[_Iterable[str]] = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ("yaml",)
    YAML_FIELD_NUMBER: _ClassVar[int]
    yaml: str
    def __init__(self, yaml: _Optional[str] = ...) -> None: ...

class PendingChange(_message.Message):
    __slots__ = ("id", "kind", "capability", "agent", "version", "summary", "fields", "may_decide", "rejected", "captured")
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    MAY_DECIDE_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    CAPTURED_FIELD_NUMBER: _ClassVar[int]
    id: str
    kind: str
    capability: str
    agent: str
    version: str
    summary: str
    fields: _containers.RepeatedCompositeFieldContainer[PendingField]
    may_decide: bool
    rejected: bool
    captured: _containers.RepeatedCompositeFieldContainer[CapturedExample]
    def __init__(self, id: _Optional[str] = ..., kind: _Optional[str] = ..., capability: _Optional[str] = ..., agent: _Optional[str] = ..., version: _Optional[str] = ..., summary: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[PendingField, _Mapping]]] = ..., may_decide: _Optional[bool] = ..., rejected: _Optional[bool] = ..., captured: _Optional[_Iterable[_Union[CapturedExample, _Mapping]]] = ...) -> None: ...

class CapturedExample(_message.Message):
    __slots__ = ("capability", "example")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    EXAMPLE_FIELD_NUMBER: _ClassVar[int]
    capability: str
    example: str
    def __init__(self, capability: _Optional[str] = ..., example: _Optional[str] = ...) -> None: ...

class PendingField(_message.Message):
    __slots__ = ("name", "old_json", "new_json")
    NAME_FIELD_NUMBER: _ClassVar[int]
    OLD_JSON_FIELD_NUMBER: _ClassVar[int]
    NEW_JSON_FIELD_NUMBER: _ClassVar[int]
    name: str
    old_json: str
    new_json: str
    def __init__(self, name: _Optional[str] = ..., old_json: _Optional[str] = ..., new_json: _Optional[str] = ...) -> None: ...

class ListPendingRequest(_message.Message):
    __slots__ = ("capability", "include_rejected", "page_token")
    CAPABILITY_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_REJECTED_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    capability: str
    include_rejected: bool
    page_token: str
    def __init__(self, capability: _Optional[str] = ..., include_rejected: _Optional[bool] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListPendingResponse(_message.Message):
    __slots__ = ("changes", "next_page_token", "total")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[PendingChange]
    next_page_token: str
    total: int
    def __init__(self, changes: _Optional[_Iterable[_Union[PendingChange, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ...) -> None: ...

class DecidePendingRequest(_message.Message):
    __slots__ = ("ids", "accept")
    IDS_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    accept: bool
    def __init__(self, ids: _Optional[_Iterable[str]] = ..., accept: _Optional[bool] = ...) -> None: ...

class DecidePendingResponse(_message.Message):
    __slots__ = ("changes", "warnings")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...
