import type { Dialect } from "../sql.js";

/** The tables of release 0.1.0. Times are milliseconds since the epoch and flags are 0 or 1. */
export function formatOne(dialect: Dialect): string {
  const seq = dialect === "sqlite" ? "seq integer primary key" : "seq bigserial primary key";
  const neverReused = dialect === "sqlite" ? `${seq} autoincrement` : seq;
  const clustered = dialect === "sqlite" ? "without rowid" : "";
  return `
      create table calls (
        ${seq}, call_id text not null, tenant text not null, caller text not null, request_id text not null,
        capability text not null, session_id text, parent_call_id text, payload_hash text not null,
        identity text not null, status text not null, priority bigint not null, turn bigint not null,
        attempt bigint not null, runs bigint not null default 0, may_have_run bigint not null default 0,
        cancel_requested bigint not null default 0, detached bigint not null default 0, holder text, offer text,
        accepted_at bigint not null, started_at bigint, deadline bigint, not_before bigint not null default 0,
        expires_at bigint not null, ended_at bigint, bytes bigint not null, cost text not null, charged_to text,
        callback_url text, plan text, history text, error text, progress text, terms text not null,
        masked_payload text, payload text, content text
      );
      create unique index calls_by_id on calls (call_id);
      create unique index calls_by_request on calls (request_id, caller, tenant);
      create index calls_by_tenant on calls (tenant, seq);
      create index calls_by_caller on calls (tenant, caller, seq);
      create index calls_by_capability on calls (tenant, capability, seq, caller);
      create index calls_by_session on calls (tenant, session_id, seq) where session_id is not null;
      create index calls_by_parent on calls (parent_call_id) where parent_call_id is not null;
      create index calls_by_status on calls (tenant, status, seq, caller, capability)
        where status <> 'success' and status <> 'running';
      create index calls_by_end on calls (ended_at) where ended_at is not null;
      create index calls_in_queue on calls (tenant, capability, priority, turn, seq) where status = 'queued';
      create index calls_by_expiry on calls (expires_at) where status = 'queued';
      create index calls_by_offer on calls (offer) where status = 'running';
      create index calls_by_holder on calls (holder) where status = 'running';

      create table lanes (
        tenant text not null, capability text not null, caller text not null, priority bigint not null,
        queued bigint not null, bytes bigint not null, last_turn bigint not null,
        primary key (tenant, capability, caller, priority)
      ) ${clustered};
      create table paces (offer text primary key, starts text not null) ${clustered};
      create table stored_bytes (
        tenant text not null, kind text not null, bytes bigint not null, primary key (tenant, kind)
      ) ${clustered};
      create table marks (name text primary key, value bigint not null) ${clustered};

      create table changes (
        ${neverReused}, tenant text not null, topic text not null, at bigint not null, call_id text, event_id text,
        bytes bigint not null default 0, body text
      );
      create index changes_by_topic on changes (tenant, topic, seq);
      create unique index changes_by_event on changes (tenant, topic, event_id) where event_id is not null;
      create table trimmed_topics (
        tenant text not null, topic text not null, through bigint not null, primary key (tenant, topic)
      ) ${clustered};
      create table subscriptions (
        id text primary key, tenant text not null, agent text not null, identity text not null,
        capability text not null, url text not null, unique (tenant, capability, agent, url)
      );
      create table webhooks (
        ${seq}, id text not null unique, tenant text not null, agent text not null, identity text not null,
        url text not null, call_id text, subscription_id text, lane text not null, change_seq bigint not null,
        status text not null, attempts bigint not null default 0, created_at bigint not null, first_try_at bigint,
        last_try_at bigint, next_at bigint, last_error text
      );
      create index webhooks_due on webhooks (next_at) where next_at is not null;
      create index webhooks_by_lane on webhooks (lane, status, seq);
      create index webhooks_by_tenant on webhooks (tenant, status, seq);

      create table snapshots (
        ref text primary key, tenant text not null, owner text not null, session_id text not null,
        bases text not null, expires_at bigint not null, kept_until bigint not null, bytes bigint not null,
        total_bytes bigint not null, share text not null, fields text not null
      );
      create index snapshots_by_expiry on snapshots (kept_until);

      create table budget_use (
        account text primary key, calls bigint not null, cost text not null, resets_at bigint not null
      ) ${clustered};
      create table approvals (
        ${seq}, id text not null unique, tenant text not null, caller text not null, capability text not null,
        session_id text not null, params_hash text, status text not null, decided_by text,
        created_at bigint not null, expires_at bigint not null, payload text
      );
      create index approvals_by_tenant on approvals (tenant, status, seq);
      create index approvals_by_expiry on approvals (expires_at);

      create table proposals (
        id text primary key, tenant text not null, capability text not null, intent text not null,
        proposed_by text not null, times bigint not null, status text not null, proposed_at bigint not null
      );
      create index proposals_by_tenant on proposals (tenant, status, proposed_by);
      create table open_questions (id text primary key, candidates text not null, at bigint not null) ${clustered};
      create index open_questions_by_time on open_questions (at);

      create table refusals (
        ${seq}, tenant text not null, caller text not null, request_id text not null, capability text not null,
        reason text not null, at bigint not null, body text not null
      );
      create index refusals_by_tenant on refusals (tenant, seq);
      create index refusals_by_caller on refusals (tenant, caller, seq);
      create index refusals_unmatched on refusals (tenant, seq) where reason = 'no_match';
      create table audit (
        ${seq}, tenant text not null, at bigint not null, agent text not null, action text not null,
        subject text not null, outcome text not null, basis text not null, request_id text not null,
        token_id text not null
      );
      create index audit_by_time on audit (tenant, at, seq);
      create index audit_by_agent on audit (tenant, agent, at, seq);
      create index audit_by_subject on audit (tenant, subject, at, seq, agent);
      create index audit_by_outcome on audit (tenant, at, seq, outcome, agent, subject) where outcome <> 'allowed';

      create table hourly_totals (
        tenant text not null, hour bigint not null, caller text not null, status text not null,
        latency_bucket bigint not null, calls bigint not null, cost_units bigint not null,
        cost_nanos bigint not null, primary key (tenant, caller, hour, status, latency_bucket)
      ) ${clustered};
      create index hourly_totals_by_hour on hourly_totals (hour);
      create table queue_depths (
        tenant text not null, caller text not null, minute bigint not null, queued bigint not null,
        primary key (tenant, caller, minute)
      ) ${clustered};
      create index queue_depths_by_minute on queue_depths (minute);
      create table daily_usage (
        tenant text not null, day bigint not null, capability text not null, caller text not null,
        calls bigint not null, failures bigint not null, timeouts bigint not null, cost_units bigint not null,
        cost_nanos bigint not null, primary key (tenant, caller, day, capability)
      ) ${clustered};
      create index daily_usage_by_capability on daily_usage (tenant, capability, day);
      create index daily_usage_by_day on daily_usage (day)`;
}
