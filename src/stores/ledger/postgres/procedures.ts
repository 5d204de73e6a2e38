import { hash } from "node:crypto";
import { PRIORITY, WAITING_PROGRESS } from "../../../calls/model/call.js";
import { HELD_PER_SPARE, SMALL_POOL } from "../../../calls/model/slot-pool.js";
import { HAS_ROOM_TO_ASK } from "../approvals.js";
import { MAX_PACED_WAIT_MS, MOVED } from "../call-writes.js";
import { WORDING_USE_PRECISION_MS } from "../learned.js";
import { LOCK } from "../locks.js";
import { DAY_MS } from "../totals.js";
import { rowType } from "./call-rows.js";

/** The SQLSTATE codes that the procedures raise. */
export const RAISED = { stale: "RE001", conditionFailed: "RE002", newTimeline: "RE003" } as const;

const NAMED = "hashtext(current_schema())";
const NUMBERING = "(hashtext('numbering/' || current_schema()) & 2147483647)";

// A change gets its number before it commits, so a later number can be visible first. Each writer therefore holds a
// shared lock named after the last number given out before it began, and a reader waits for the holders of older ones.
const TRANSACTIONS = `
-- It is 0 on a service that has no write-ahead log to show.
create function timeline_@() returns bigint language plpgsql as $$
begin
  return ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint;
exception when feature_not_supported or object_not_in_prerequisite_state or insufficient_privilege then
  return 0;
end $$;

create function begin_write_@(stepped bigint, not_after bigint, known_timeline bigint, locks text[])
returns void language plpgsql as $$
declare
  space int := ${NAMED};
  timeline bigint := timeline_@();
  stored bigint := (select value from marks where name = 'timeline');
begin
  if pg_is_in_recovery() then raise 'the database is a standby' using errcode = '25006'; end if;
  if stored is null then insert into marks values ('timeline', timeline) on conflict do nothing; end if;
  if timeline <> stored or timeline <> known_timeline then
    raise 'the database is on a new timeline' using errcode = '${RAISED.newTimeline}';
  end if;
  perform set_config('synchronous_commit', 'on', true), set_config('lock_timeout', '8s', true);
  if '${LOCK.everything}' = any(locks) then perform pg_advisory_xact_lock(space, hashtext('${LOCK.everything}'));
  else perform pg_advisory_xact_lock_shared(space, hashtext('${LOCK.everything}'));
  end if;
  perform pg_advisory_xact_lock(space, hashtext(name)) from unnest(locks) as name;
  loop
    exit when pg_try_advisory_xact_lock_shared(${NUMBERING}, (select last_value & 2147483647 from ledger_seq)::int);
  end loop;
  if extract(epoch from clock_timestamp()) * 1000 > not_after
     or stepped <> coalesce((select value from marks where name = 'clock/stepped'), 0) then
    raise 'the write came too late' using errcode = '${RAISED.stale}';
  end if;
end $$;

-- Tells the replica what failover.ts needs to look for this commit on a later timeline.
create function end_write_@(replica text, out timeline bigint, out xid text, out lsn text, out synchronous boolean)
language plpgsql as $$
begin
  timeline := timeline_@();
  synchronous := current_setting('synchronous_standby_names') <> '';
  if replica is not null then
    insert into replicas values (replica, timeline, now(), false)
    on conflict (id) do update set timeline = excluded.timeline, seen_at = excluded.seen_at;
    delete from replicas
     where id in (select id from replicas where seen_at < now() - interval '30 seconds' for update skip locked);
    if synchronous::int is distinct from (select value from marks where name = 'synchronous') then
      insert into marks values ('synchronous', synchronous::int) on conflict (name) do update set value = excluded.value;
    end if;
  end if;
  xid := pg_current_xact_id_if_assigned();
  if timeline > 0 then lsn := pg_current_wal_insert_lsn(); end if;
end $$;

create function settled_seq_@() returns bigint language plpgsql set enable_seqscan = off set jit = off as $$
declare
  head bigint := (select last_value from ledger_seq);
  older bigint;
  committed bigint;
begin
  for older in
    select distinct objid::bigint from pg_locks
     where locktype = 'advisory' and objsubid = 2 and classid::bigint = ${NUMBERING} and mode = 'ShareLock'
       and database = (select oid from pg_database where datname = current_database())
       and ((head - objid::bigint) & 2147483647) between 1 and 1073741824
     order by 1
  loop
    perform pg_advisory_xact_lock(${NUMBERING}, older::int);
  end loop;
  -- After a crash, a number that was never committed can be given out again.
  committed := greatest(0, (select max(seq) from changes where seq <= head), (select max(seq) from calls where seq <= head));
  if committed = head then return head; end if;
  return greatest(committed, (select max(through) from trimmed_topics where through <= head));
end $$;

create function require_@(holds boolean, place int) returns void language plpgsql as $$
begin
  if holds is not true then raise '%', place using errcode = '${RAISED.conditionFailed}'; end if;
end $$;`;

// A procedure keeps the pool that it is working on in a variable, and writes it when it turns to another.
const POOLS = `
create type pool_@ as (key text, version bigint, used bigint, invokes bigint, held jsonb, starts jsonb, changed boolean);

create function turn_to_pool_@(pool pool_@, wanted text, now bigint) returns pool_@ language plpgsql as $$
#variable_conflict use_variable
begin
  if pool.changed then
    update pools as p set version = greatest(p.version + 1, now), used = pool.used, invokes = pool.invokes,
                          held = pool.held::text, starts = pool.starts::text
     where p.key = pool.key and p.version = pool.version;
    if not found then
      insert into pools values (pool.key, now, pool.used, pool.invokes, pool.held::text, pool.starts::text);
    end if;
  end if;
  if wanted is null then return null; end if;
  select p.key, p.version, p.used, p.invokes, p.held::jsonb, p.starts::jsonb, false into pool
    from pools as p where p.key = wanted order by p.version desc limit 1;
  if not found then pool := row(wanted, -1, 0, 0, '{}', '[]', false); end if;
  return pool;
end $$;

create function count_slot_@(pool pool_@, caller text, priority bigint, change int) returns pool_@ language plpgsql as $$
declare
  held bigint := coalesce((pool.held ->> caller)::bigint, 0) + change;
begin
  pool.used := pool.used + change;
  if priority = 0 then pool.invokes := pool.invokes + change; end if;
  pool.held := case when held > 0 then jsonb_set(pool.held, array[caller], to_jsonb(held)) else pool.held - caller end;
  pool.changed := true;
  return pool;
end $$;

-- How many slots nobody holds, or none if the caller may not take one.
create function room_in_@(pool pool_@, slots bigint, tenant text, capability text, caller text, now bigint)
returns bigint language plpgsql as $$
#variable_conflict use_variable
declare
  free bigint := slots - pool.used;
begin
  if free > ceil(coalesce((pool.held ->> caller)::float8, 0) / ${HELD_PER_SPARE}) then return free; end if;
  if free <= 0 or slots > ${SMALL_POOL} then return 0; end if;
  perform distinct u.caller from daily_usage as u
    where u.tenant = tenant and u.day >= now / ${DAY_MS} - 1 and u.capability = capability and u.caller || '' <> ''
    limit 1 offset 1;
  return case when found then 0 else free end;
end $$;

-- As paceOf in capacity.ts, and with the starts as they are if the caller's attempt starts too.
create function pace_@(starts jsonb, qps float8, caller text, now bigint,
  out allowed bigint, out wait_ms bigint, out owed float8, out with_start jsonb) language plpgsql as $$
declare
  most float8 := greatest(1, floor(qps));
  length_ms float8 := 1000 * most / qps;
begin
  select most - coalesce(sum((s ->> 1)::int), 0), ceil(coalesce(min((s ->> 0)::bigint), now) + length_ms - now),
         most / (1 + count(distinct s ->> 2) filter (where s ->> 2 <> caller))
           - coalesce(sum((s ->> 1)::int) filter (where s ->> 2 = caller), 0),
         coalesce(jsonb_agg(s), '[]')
    into allowed, wait_ms, owed, with_start
    from jsonb_array_elements(starts) as s where abs(now - (s ->> 0)::bigint) < length_ms;
  if (with_start -> -1 ->> 0)::bigint = now and with_start -> -1 ->> 2 = caller then
    with_start := jsonb_set(with_start, '{-1,1}', to_jsonb((with_start -> -1 ->> 1)::int + 1));
  else
    with_start := with_start || jsonb_build_array(jsonb_build_array(now, 1, caller));
  end if;
end $$;`;

const inLane = (call: string): string =>
  `l.tenant = ${call}.tenant and l.capability = ${call}.capability and l.caller = ${call}.caller
   and l.priority = ${call}.priority`;

const enterLane = (call: string, turn: string): string => `
  insert into lanes as l (tenant, capability, caller, priority, queued, bytes, last_turn)
  values (${call}.tenant, ${call}.capability, ${call}.caller, ${call}.priority, 1, ${call}.bytes, ${turn})
  on conflict on constraint lanes_pkey do update
  set queued = l.queued + 1, bytes = l.bytes + excluded.bytes, last_turn = greatest(l.last_turn, excluded.last_turn);`;

const leaveLane = (call: string): string => `
  update lanes as l set queued = l.queued - 1, bytes = l.bytes - ${call}.bytes where ${inLane(call)} and l.queued > 1;
  if not found then delete from lanes as l where ${inLane(call)}; end if;`;

/** Loads the pools of the call's offer and instance. */
const turnToPools = (call: string): string => `
  if at_offer.key is distinct from ${call}.offer then at_offer := turn_to_pool_@(at_offer, ${call}.offer, now); end if;
  instance := ${call}.holder not like 'replica:%';
  if instance and at_instance.key is distinct from ${call}.holder then
    at_instance := turn_to_pool_@(at_instance, ${call}.holder, now);
  end if;`;

const countSlot = (call: string, change: number): string => `
  at_offer := count_slot_@(at_offer, ${call}.caller, ${call}.priority, ${change});
  if instance then at_instance := count_slot_@(at_instance, ${call}.caller, ${call}.priority, ${change}); end if;`;

const FIND_ROOM = `
  ${turnToPools("c")}
  room := room_in_@(at_offer, c.offer_limit, c.tenant, c.capability, c.caller, now);
  if c.holder_limit is not null then
    room := least(room, room_in_@(at_instance, c.holder_limit, c.tenant, c.capability, c.caller, now));
  end if;
  if c.qps is not null then
    pace := pace_@(at_offer.starts, c.qps, c.caller, now);
    room := least(room, pace.allowed);
  end if;`;

const TAKE_SLOT = `${countSlot("c", 1)} if c.qps is not null then at_offer.starts := pace.with_start; end if;`;

/**
 * A procedure that answers each of its rows. Its plans are made once, perhaps while the tables are empty, so the
 * settings hold them to the indexes.
 */
const procedure = (type: "accept" | "claim" | "move", variables: string, body: string): string => `
create type ${type}_row_@ as (${rowType(type)});
create function ${type}_@(now bigint, writes ${type}_row_@[]) returns table (kind text, value bigint) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan as $$
#variable_conflict use_column
declare
  c ${type}_row_@;
  at_offer pool_@;
  at_instance pool_@;
  instance boolean;
  ${variables}
begin
  foreach c in array writes loop
    value := 0;
    <<decide>> begin
      ${body}
    end;
    ${type === "accept" ? RESEND_WINS : ""}
    return next;
  end loop;
  at_offer := turn_to_pool_@(at_offer, null, now);
  at_instance := turn_to_pool_@(at_instance, null, now);
end $$;`;

const RESEND_WINS = `
  if kind not in ('running', 'queued', 'existing') then
    perform from calls where request_id = c.request_id and caller = c.caller and tenant || '' = c.tenant;
    if found then kind := 'existing'; end if;
  end if;`;

const ACCEPT = procedure(
  "accept",
  `queue text; waiting bigint; waiting_invokes bigint; own bigint; room bigint; pace record; starts boolean;
   stored record; approver text; new_seq bigint; new_turn bigint;`,
  `
  if c.accounts is not null then
    select place - 1 into own
      from jsonb_array_elements(c.accounts) with ordinality as a(limits, place)
           left join budget_use as u on u.account = limits ->> 'account'
     where coalesce(u.calls, 0) >= (limits ->> 'calls')::numeric
        or (c.cost::numeric > 0 and coalesce(u.cost::numeric, 0) + c.cost::numeric > (limits ->> 'cost')::numeric)
     order by place limit 1;
    if found then kind := 'over_budget'; value := own; exit decide; end if;
  end if;

  if queue is distinct from c.tenant || '/' || c.capability then
    queue := c.tenant || '/' || c.capability;
    select coalesce(sum(queued), 0), coalesce(sum(queued) filter (where priority = 0), 0) into waiting, waiting_invokes
      from lanes where tenant = c.tenant and capability = c.capability;
  end if;
  starts := false;
  if c.offer is not null then
    ${FIND_ROOM}
    if c.qps is not null and c.priority = 0 then
      if pace.allowed <= waiting_invokes then
        own := coalesce((select l.queued from lanes as l where ${inLane("c")}), 0);
        if pace.allowed <= waiting_invokes - own
           and not ((pace.allowed > 0 or pace.wait_ms <= ${MAX_PACED_WAIT_MS}) and pace.owed > own) then
          kind := 'paced'; value := pace.wait_ms; exit decide;
        end if;
      end if;
    end if;
    starts := case when c.priority = 0 then room > waiting_invokes else room > 0 and waiting = 0 end;
  end if;

  if not starts then
    perform pg_advisory_xact_lock(${NAMED}, hashtext('${LOCK.quota("")}' || c.tenant));
    select coalesce(sum(bytes), 0) as in_all, coalesce(sum(bytes) filter (where agent = c.caller), 0) as own,
           coalesce(sum(queued) filter (where agent = c.caller), 0) as queued
      into stored
      from (select caller as agent, bytes, queued from lanes where tenant = c.tenant
            union all select agent, bytes, 0 from agent_bytes as b
                       where b.kind in ('context', 'events') and tenant = c.tenant) as in_quota;
    if stored.queued >= c.max_queued then kind := 'too_many_calls'; exit decide; end if;
    if stored.own + c.bytes > least(c.max_bytes - stored.in_all, c.max_bytes / 2) then
      kind := 'too_many_bytes'; exit decide;
    end if;
  end if;

  if c.approval_id is not null then
    if not (select ${HAS_ROOM_TO_ASK} from approvals
             where tenant = c.tenant and status = 'pending' and caller = c.caller and expires_at + 0 > now) then
      kind := 'too_many_approvals'; exit decide;
    end if;
  end if;

  if c.ticket_id is not null then
    select decided_by into approver from approvals
     where id = c.ticket_id and status || '' = 'granted' and expires_at + 0 > now and tenant || '' = c.tenant
       and caller = c.caller and capability = c.capability and session_id = coalesce(c.session_id, '')
       and (params_hash is null or c.params_hashes ? params_hash);
    if not found then kind := 'bad_ticket'; exit decide; end if;
    c.basis := c.basis || '; ticket ' || c.ticket_id || ' from ' || approver;
  end if;

  insert into calls (call_id, tenant, caller, request_id, capability, session_id, parent_call_id, priority, accepted_at,
    token_id, basis, payload_hash, identity, reserved_cost, charged_to, callback_url, wording_id, terms, payload)
  values (c.call_id, c.tenant, c.caller, c.request_id, c.capability, c.session_id, c.parent_call_id, c.priority, now,
    c.token_id, c.basis, c.payload_hash, c.identity, c.cost, c.charged_to, c.callback_url, c.wording_id, c.terms,
    coalesce(c.masked_payload, c.payload))
  on conflict (request_id, caller, tenant) do nothing returning seq into new_seq;
  if not found then kind := 'existing'; exit decide; end if;

  if starts then
    kind := 'running';
    new_turn := 0;
    ${TAKE_SLOT}
  elsif c.approval_id is not null then
    kind := 'queued';
    new_turn := 1;
    insert into approvals (id, tenant, caller, capability, session_id, params_hash, status, created_at, expires_at,
      payload, call_id, started_by)
    values (c.approval_id, c.tenant, c.caller, c.capability, coalesce(c.session_id, ''), '', 'pending', now,
      now + c.expires_in_ms, coalesce(c.approval_payload, c.masked_payload, c.payload), c.call_id, c.started_by);
  else
    kind := 'queued';
    value := waiting_invokes + case when c.offer is null then 0 else at_offer.invokes end;
    new_turn := 1 + greatest(0, (select l.last_turn from lanes as l where ${inLane("c")}),
      (select turn from open_calls where status = 'queued' and tenant = c.tenant and capability = c.capability
          and priority = c.priority order by turn limit 1));
    ${enterLane("c", "new_turn")}
    waiting := waiting + 1;
    if c.priority = 0 then waiting_invokes := waiting_invokes + 1; end if;
    c.holder := null;
    c.offer := null;
    c.deadline_ms := null;
  end if;
  insert into open_calls (call_id, seq, tenant, caller, capability, priority, accepted_at, turn, status, attempt, holder,
    offer, started_at, deadline, expires_at, bytes, plan, unmasked_payload)
  values (c.call_id, new_seq, c.tenant, c.caller, c.capability, c.priority, now, new_turn, kind, starts::int, c.holder,
    c.offer, case when starts then now end, now + c.deadline_ms, now + c.expires_in_ms, c.bytes, c.plan,
    case when c.masked_payload is not null then c.payload end);

  if c.approval_id is not null then
    update open_calls set priority = ${PRIORITY.awaitingApproval}, progress = '${JSON.stringify(WAITING_PROGRESS)}',
           history = json_build_array(json_build_object('at', now, 'event', 'awaiting_approval', 'detail', c.approval_id))
     where call_id = c.call_id;
  end if;
  if c.ticket_id is not null then update approvals set status = 'used' where id = c.ticket_id; end if;
  if c.accounts is not null then
    insert into budget_use as u (account, calls, cost, resets_at)
    select distinct account, 1, c.cost, resets from jsonb_to_recordset(c.accounts) as a(account text, resets bigint)
    on conflict (account) do update
    set calls = u.calls + 1, cost = trim_scale(u.cost::numeric + excluded.cost::numeric)::text;
  end if;
  if c.wording_id is not null then
    insert into wordings as w (id, tenant, caller, first_capability, intent, used_at, subject, session_id)
    values (c.wording_id, c.tenant, c.caller, c.capability, c.intent, now, c.wording_subject, c.session_id)
    on conflict (id) do update
    set used_at = now, contested = case when w.first_capability = c.capability then w.contested else 1 end
    where w.first_capability <> c.capability or w.used_at < now - ${WORDING_USE_PRECISION_MS};
  end if;`,
);

const CLAIM = procedure(
  "claim",
  "room bigint; pace record;",
  `
  kind := 'lost';
  ${FIND_ROOM}
  exit decide when room <= 0;
  update open_calls set version = version + 1, status = 'running', attempt = attempt + 1, holder = c.holder,
         offer = c.offer, plan = c.plan, started_at = now, deadline = now + c.deadline_ms, detached = 0, remote_id = null
   where call_id = c.call_id and version = c.version and expires_at > now;
  exit decide when not found;
  kind := 'running';
  ${TAKE_SLOT}
  ${leaveLane("c")}`,
);

const UNMOVED = `call_id = c.call_id and version = c.version and status = c.was
  and holder is not distinct from c.holder and offer is not distinct from c.offer
  and (not c.if_overdue or deadline < now) and may_have_run <= c.may_have_run`;

const MOVE = procedure(
  "move",
  "o open_calls; new_seq bigint; queue text; others_wait boolean;",
  `
  kind := 'lost';
  if c.status in ('queued', 'running') then
    update open_calls set version = version + 1, may_have_run = c.may_have_run, status = c.status, runs = c.runs,
           cancel_requested = c.cancel_requested, history = coalesce(c.history, history),
           doubt = case when c.status = 'running' then coalesce(c.error, doubt) end,
           progress = case when c.status = 'running' then progress end,
           deadline = case when c.status = 'running' then coalesce(now + c.delay_ms, deadline) else deadline end,
           not_before = case when c.status = 'queued' then now + c.delay_ms else 0 end
     where ${UNMOVED} returning * into o;
    exit decide when not found;
  else
    delete from open_calls where ${UNMOVED} returning * into o;
    exit decide when not found;
    insert into changes (tenant, topic, at, agent, bytes, call_seq, capability, accepted_at, status, cost, attempt, runs,
      may_have_run, cancel_requested, holder, started_at, deadline, expires_at, error, remote_id, plan, history, body,
      response_headers)
    values (o.tenant, 'receipts/' || o.caller, greatest(now, o.accepted_at), o.caller, o.bytes + c.content_bytes, o.seq,
      o.capability, o.accepted_at, c.status, c.cost, o.attempt, c.runs, c.may_have_run, c.cancel_requested, o.holder,
      o.started_at, o.deadline, o.expires_at, c.error, o.remote_id, o.plan, coalesce(c.history, o.history), c.content,
      c.response_headers)
    returning seq into new_seq;
  end if;
  kind := 'moved';

  if c.was = 'queued' and o.priority < ${PRIORITY.awaitingApproval} then ${leaveLane("o")} end if;
  if c.status = 'queued' then ${enterLane("o", "0")} end if;
  if c.was = 'running' and c.status <> 'running' then
    ${turnToPools("o")}
    ${countSlot("o", -1)}
    if queue is distinct from o.tenant || '/' || o.capability then
      queue := o.tenant || '/' || o.capability;
      others_wait := exists (select from lanes where tenant = o.tenant and capability = o.capability);
    end if;
    if others_wait then value := ${MOVED.othersWait}; end if;
  end if;
  if c.check_next is not null then delete from checks where call_id = c.call_id; end if;
  if c.check_next = 'ask' then insert into checks values (c.call_id, o.tenant, o.capability, o.attempt, 0, now); end if;
  if c.accounts is not null then
    update budget_use set calls = calls + c.added_calls, cost = trim_scale(cost::numeric + c.added_cost)::text
     where account = any(array(select jsonb_array_elements_text(c.accounts)));
  end if;
  if c.webhook_id is not null then
    insert into webhooks (id, tenant, agent, identity, url, call_id, lane, change, status, created_at, next_at)
    select c.webhook_id, tenant, caller, identity, callback_url, call_id, call_id, new_seq, 'pending', now,
           case when not exists (select from webhooks where lane = c.call_id and status = 'pending') then now end
      from calls where call_id = c.call_id;
  end if;
  if c.wording_id is not null then
    update wordings set capability = o.capability, learned_at = now
     where id = c.wording_id and capability is distinct from o.capability;
    if found then value := value + ${MOVED.learned}; end if;
  end if;`,
);

const DEFINITIONS = [TRANSACTIONS, POOLS, ACCEPT, CLAIM, MOVE].join("\n");

/** Every name ends in a hash of the definitions, so that two releases with one format can share a database. */
export const SUFFIX = hash("sha256", DEFINITIONS).slice(0, 8);

/** What runs inside PostgreSQL, so that a group of writes takes one round trip. sqlite/call-writer.ts has its twin. */
export const PROCEDURES = DEFINITIONS.replaceAll("@", SUFFIX);
