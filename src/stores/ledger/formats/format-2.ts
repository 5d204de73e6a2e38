import type { Driver } from "../driver.js";
import { type Dialect, markOf, raw, type Sql, setMark, sql } from "../sql.js";

// Format 2 splits a call into three rows. `calls` has what is fixed at its acceptance, with the payload; `open_calls`
// has its state until it ends; and its receipt is then a row of `changes`. The tables that release 0.1.0 needs are
// renamed in the first transaction, so from then on that release can neither start nor write a call.

export function formatTwo(dialect: Dialect): string {
  const sqlite = dialect === "sqlite";
  const clustered = sqlite ? "without rowid" : "";
  // On PostgreSQL calls and changes draw from one sequence, so that one wait tells how far both are complete.
  const seq = sqlite ? "seq integer primary key autoincrement" : "seq bigint primary key default nextval('ledger_seq')";
  const oftenChanged = sqlite
    ? clustered
    : "with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = off)";
  return `
    alter table calls rename to format_1_calls;
    alter table changes rename to format_1_changes;
    alter table webhooks rename column change_seq to change;
    ${
      sqlite
        ? `insert into sqlite_sequence (name, seq)
             select 'changes', seq from sqlite_sequence where name = 'format_1_changes'`
        : `create sequence ledger_seq;
           select setval('ledger_seq', greatest(nextval(pg_get_serial_sequence('format_1_calls', 'seq')),
                                                nextval(pg_get_serial_sequence('format_1_changes', 'seq'))))`
    };

    create table calls (
      ${seq}, call_id text not null, tenant text not null, caller text not null, request_id text not null,
      capability text not null, session_id text, parent_call_id text, priority bigint not null,
      accepted_at bigint not null, token_id text not null, basis text not null, payload_hash text not null,
      identity text not null, reserved_cost text not null, charged_to text, callback_url text, wording_id text,
      terms text not null, payload text
    );
    create table open_calls (
      call_id text primary key, seq bigint not null, tenant text not null, caller text not null,
      capability text not null, priority bigint not null, turn bigint not null, accepted_at bigint not null,
      version bigint not null default 0, status text not null, attempt bigint not null,
      runs bigint not null default 0, may_have_run bigint not null default 0,
      cancel_requested bigint not null default 0, detached bigint not null default 0, holder text, offer text,
      started_at bigint, deadline bigint, not_before bigint not null default 0, expires_at bigint not null,
      bytes bigint not null, remote_id text, plan text, history text, progress text, doubt text, unmasked_payload text,
      asked_in bigint, question text, answer text, answer_by bigint, continuation text
    ) ${oftenChanged};
    create index open_calls_in_queue on open_calls (tenant, capability, priority, turn, seq) where status = 'queued';
    create index open_calls_in_lane on open_calls (tenant, caller, capability, priority, turn, seq)
      where status = 'queued';
    create index open_calls_by_expiry on open_calls (expires_at) where status = 'queued';
    create index open_calls_by_holder on open_calls (holder) where status = 'running';
    create table changes (
      ${seq}, tenant text not null, topic text not null, at bigint not null, agent text not null,
      bytes bigint not null, event_id text, call_seq bigint, superseded bigint not null default 0, capability text,
      accepted_at bigint, status text, cost text, attempt bigint, runs bigint, may_have_run bigint,
      cancel_requested bigint, holder text, started_at bigint, deadline bigint, expires_at bigint, error text,
      remote_id text, plan text, history text, response_headers text, body text
    );
    create table pools (
      key text ${sqlite ? "primary key" : "not null"}, version bigint not null, used bigint not null,
      invokes bigint not null, held text not null, starts text not null
    ) ${oftenChanged};
    ${
      sqlite
        ? ""
        : `create index pools_by_key on pools (key, version);
           create table replicas (
             id text primary key, timeline bigint not null, seen_at timestamptz not null, closed boolean not null
           );
           create unlogged table signals (
             seq bigserial, at timestamptz not null default now(), sender text not null, body text not null
           ) ${oftenChanged};
           create index signals_by_time on signals (at);`
    }
    create table checks (
      call_id text primary key, tenant text not null, capability text not null, attempt bigint not null,
      tries bigint not null, due_at bigint not null
    ) ${clustered};
    create index checks_by_time on checks (due_at);
    create table payload_expiries (
      call_id text not null, cause text not null, due_at bigint not null, primary key (call_id, cause)
    ) ${oftenChanged};
    create index payload_expiries_by_time on payload_expiries (due_at);
    create table lost_replies (
      owner text not null, payload_hash text not null, request_id text not null, at bigint not null,
      primary key (owner, payload_hash, request_id)
    ) ${clustered};
    create index lost_replies_by_time on lost_replies (at, owner);

    alter table approvals add column call_id text;
    alter table approvals add column started_by text;
    alter table approvals add column note text;
    create index approvals_by_call on approvals (call_id) where call_id is not null;

    create table agent_bytes (
      kind text not null, tenant text not null, agent text not null, bytes bigint not null,
      primary key (kind, tenant, agent)
    ) ${clustered};
    insert into agent_bytes select 'context', tenant, owner, sum(bytes) from snapshots group by tenant, owner;
    drop table stored_bytes;
    alter table daily_usage add column cancelled bigint not null default 0;
    delete from marks where name like 'erased/%';
    alter table snapshots add column base_ref text;
    update snapshots set base_ref = substr(bases, length(bases) - 37, 36) where bases <> '[]';
    create index snapshots_by_base on snapshots (base_ref, kept_until) where base_ref is not null;
    create index snapshots_by_owner on snapshots (tenant, owner, session_id);
    create index webhooks_due_by_owner on webhooks ((tenant || '/' || agent), next_at) where next_at is not null;
    drop index webhooks_due;
    create index approvals_pending on approvals (tenant, expires_at, capability, created_at, id) where status = 'pending';
    create table approval_channels (
      id text primary key, tenant text not null, claims bigint not null default 0, held_until bigint not null default 0,
      next_at bigint not null default 0, rested_at bigint not null default 0, failures bigint not null default 0,
      last_error text, last_sent_at bigint
    ) ${clustered};
    create table approval_notices (
      channel_id text not null, approval_id text not null, primary key (channel_id, approval_id)
    ) ${clustered};
    create table wordings (
      id text primary key, tenant text not null, caller text not null, first_capability text not null,
      contested bigint not null default 0, used_at bigint not null, capability text, learned_at bigint,
      intent text not null, subject text, session_id text
    ) ${clustered};
    create index wordings_by_use on wordings (tenant, caller, used_at);
    create index wordings_by_age on wordings (used_at);
    alter table proposals add column subject text;
    alter table proposals add column session_id text;
    alter table snapshots add column subject text;
    alter table approvals add column subject text;

    insert into marks (name, value) values
      ('format 2/step', 0), ('format 2/after', 0),
      ('format 2/changes', (select coalesce(max(seq), 0) from format_1_changes)),
      ('format 2/calls', (select coalesce(max(seq), 0) from format_1_calls)),
      ('counted/changes', (select coalesce(max(seq), 0) from format_1_changes)),
      ('counted/calls', (select coalesce(max(seq), 0) from format_1_calls))`;
}

const BATCH_ROWS = 10_000;
const BATCH_BYTES = 64 * 1024 * 1024;
const REPORT_EVERY_MS = 2000;

type Step =
  | { doing: string; statements: Sql[] }
  | { doing: string; table: "calls" | "changes"; bytes: Sql; copy(after: number, through: number): Sql[] };

/** Copies the rows in batches, and builds the indexes. Two marks say how far it is, so a kill loses one batch at most. */
export async function finishFormatTwo(driver: Driver, onProgress: (message: string) => void): Promise<void> {
  const steps = stepsFor(driver.dialect);
  const first = async <Row>(statement: Sql): Promise<Row> => (await driver.read([statement], "search"))[0]?.[0] as Row;
  for (let reportAt = 0; ; ) {
    const [[mark]] = (await driver.read([READ_MARKS], "lookup")) as [[Marks]];
    const step = steps[mark.step];
    if (!step) return;
    const next = [setMark("format 2/step", mark.step + 1), setMark("format 2/after", 0)];
    let [statements, part] = ["statements" in step ? [...step.statements, ...next] : next, ""];
    const rest = "table" in step && raw(`format_1_${step.table}`);
    if (rest && mark.after < mark[step.table]) {
      const { through, least } = await first<{ through: number | null; least: number }>(sql`
        select max(seq) as through, min(seq) as least
          from (select seq, sum(bytes) over (order by seq) - bytes as earlier
                  from (select seq, ${step.bytes} as bytes from ${rest} as old where seq > ${mark.after}
                         order by seq limit ${BATCH_ROWS}) as batch) as summed
         where earlier < ${BATCH_BYTES}`).catch(async (error) => {
        // Another replica may have finished, and dropped the table.
        if ((await first<Marks>(READ_MARKS)).step === mark.step) throw error;
        return { through: null, least: 0 };
      });
      if (through !== null) statements = [...step.copy(mark.after, through), setMark("format 2/after", through)];
      part = `, at most ${(mark[step.table] - least + 1).toLocaleString("en")} to go`;
    }
    if (mark.calls + mark.changes > 0 && performance.now() >= reportAt) {
      reportAt = performance.now() + REPORT_EVERY_MS;
      onProgress(`migrating the Ledger to format 2, step ${mark.step + 1} of ${steps.length}: ${step.doing}${part}`);
    }
    const unmoved = sql`${markOf("format 2/step", -1)} = ${mark.step} and ${markOf("format 2/after")} = ${mark.after}`;
    if (mark.calls + mark.changes === 0) {
      // A new Ledger has nothing to copy, and is spared a commit for each step.
      const all = steps.slice(mark.step).flatMap((one) => ("statements" in one ? one.statements : []));
      statements = [...all, setMark("format 2/step", steps.length)];
    }
    await driver.migrate(unmoved, statements);
  }
}

type Marks = Record<"step" | "after" | "calls" | "changes", number>;

const READ_MARKS = sql`
  select ${markOf("format 2/step")} as step, ${markOf("format 2/after")} as after,
         ${markOf("format 2/calls")} as calls, ${markOf("format 2/changes")} as changes`;

const RECEIPT_COLUMNS = raw(`seq, tenant, topic, agent, call_seq, capability, accepted_at, attempt, runs, may_have_run,
  cancel_requested, holder, started_at, deadline, expires_at, plan, history, cost, at, superseded, status, error, bytes, body`);
const OF_CALL = raw(`c.tenant, 'receipts/' || c.caller, c.caller, c.seq, c.capability, c.accepted_at, c.attempt, c.runs,
  c.may_have_run, c.cancel_requested, c.holder, c.started_at, c.deadline, c.expires_at, c.plan, c.history, c.cost`);

function stepsFor(dialect: Dialect): Step[] {
  const sqlite = dialect === "sqlite";
  const run = (doing: string, text: string): Step => ({ doing, statements: text.split(";").map(raw) });
  const drop = (index: string): Step => run("dropping old indexes", `drop index ${index}`);
  const build = (definition: string): Step => run("building indexes", `create ${definition}`);
  // PostgreSQL's JSON functions fail on an escaped NUL anywhere in the text.
  const publisher = raw(sqlite ? "json_extract(body, '$.publisher')" : `substring(body from '"publisher":"([^"]*)"')`);
  const object = sqlite ? "json_group_object" : "json_object_agg";
  const running = (key: string, where: string): string => `
    select key, 0, sum(used), sum(invokes), cast(${object}(caller, used) as text), '[]'
      from (select ${key} as key, caller, count(*) as used, sum(1 - priority) as invokes from open_calls
             where status = 'running' and ${where} group by 1, 2) as held group by key`;
  const toPeer = `plan like '%"provider":"peer~%'`;
  const inDoubt = "status <> 'success' and status = 'unknown' and superseded = 0";
  const checkable = `'{"checkable":"protocol",' || substr(plan, 2)`;
  // Freeing a table's pages as it is copied lets SQLite use them again. PostgreSQL frees them only at the end.
  const free = (table: string, through: number): Sql[] =>
    sqlite ? [sql`delete from ${raw(table)} where seq <= ${through}`] : [];

  return [
    ...["request", "tenant", "caller", "capability", "session", "parent", "status", "end", "expiry", "offer", "holder"]
      .map((name) => `calls_by_${name}`)
      .concat("calls_in_queue", "changes_by_topic", "changes_by_event")
      .map(drop),
    {
      doing: "copying receipts and events",
      table: "changes",
      bytes: sql`bytes + coalesce((select bytes from format_1_calls where call_id = old.call_id), 0)`,
      copy(after, through) {
        const batch = sql`old.seq > ${after} and old.seq <= ${through}`;
        // A change with a body says that the call was unknown then. It has been settled if it is no longer.
        const ifSettled = (then: string, otherwise: string): Sql =>
          raw(`case when old.body is not null and c.status <> 'unknown' then ${then} else ${otherwise} end`);
        return [
          sql`insert into changes (${RECEIPT_COLUMNS})
              select old.seq, ${OF_CALL}, old.at, ${ifSettled("1", "0")}, ${ifSettled("'unknown'", "c.status")},
                     ${ifSettled("old.body", "c.error")}, ${ifSettled("0", "c.bytes")}, ${ifSettled("null", "c.content")}
                from format_1_changes as old join format_1_calls as c on c.call_id = old.call_id where ${batch}`,
          sql`insert into changes (seq, tenant, topic, at, agent, bytes, event_id, body)
              select seq, tenant, topic, at, ${publisher}, bytes, event_id, body from format_1_changes as old
               where ${batch} and event_id is not null`,
          // Retention may have taken a call a moment before its change.
          sql`insert into trimmed_topics (tenant, topic, through)
              select tenant, topic, max(seq) from format_1_changes as old
               where ${batch} and not exists (select 1 from changes where seq = old.seq) group by tenant, topic
              on conflict (tenant, topic) do update set through = excluded.through
               where excluded.through > trimmed_topics.through`,
          ...free("format_1_changes", through),
        ];
      },
    },
    drop("calls_by_id"),
    build("unique index changes_by_call on changes (call_seq) where call_seq is not null and superseded = 0"),
    {
      doing: "copying calls",
      table: "calls",
      bytes: sql`bytes`,
      copy(after, through) {
        const batch = sql`format_1_calls as c where c.seq > ${after} and c.seq <= ${through}`;
        return [
          // These calls are in the audit already, so they need no token or basis.
          sql`insert into calls (seq, call_id, tenant, caller, request_id, capability, session_id, parent_call_id,
                priority, accepted_at, token_id, basis, payload_hash, identity, reserved_cost, charged_to, callback_url,
                terms, payload)
              select seq, call_id, tenant, caller, request_id, capability, session_id, parent_call_id, priority,
                     accepted_at, '', '', payload_hash, identity, cost, charged_to, callback_url, terms,
                     coalesce(masked_payload, payload) from ${batch}`,
          sql`insert into open_calls (call_id, seq, tenant, caller, capability, priority, turn, accepted_at, status,
                attempt, runs, may_have_run, cancel_requested, detached, holder, offer, started_at, deadline, not_before,
                expires_at, bytes, plan, history, progress, unmasked_payload)
              select call_id, seq, tenant, caller, capability, priority, turn, accepted_at, status, attempt, runs,
                     may_have_run, cancel_requested, detached, holder, offer, started_at, deadline, not_before,
                     expires_at, bytes, plan, history, progress, case when masked_payload is not null then payload end
                from ${batch} and ended_at is null`,
          // Or a change a moment before its call. That receipt gets a number which no cursor reaches.
          sql`insert into changes (${RECEIPT_COLUMNS})
              select -c.seq, ${OF_CALL}, c.ended_at, 0, c.status, c.error, c.bytes, c.content
                from ${batch} and ended_at is not null
                 and not exists (select 1 from changes where call_seq = c.seq and superseded = 0)`,
          ...free("format_1_calls", through),
        ];
      },
    },
    run("dropping old tables", "drop table format_1_calls; drop table format_1_changes"),
    build("unique index calls_by_id on calls (call_id)"),
    build("unique index calls_by_request on calls (request_id, caller, tenant)"),
    build("index calls_by_tenant on calls (tenant, seq)"),
    build("index calls_by_caller on calls (tenant, caller, seq)"),
    build("index calls_by_capability on calls (tenant, capability, seq, caller)"),
    build("index calls_by_session on calls (tenant, session_id, seq) where session_id is not null"),
    build("index calls_by_parent on calls (parent_call_id) where parent_call_id is not null"),
    drop("refusals_unmatched"),
    build("index refusals_unserved on refusals (tenant, seq) where reason in ('no_match', 'ambiguous')"),
    build(
      `index calls_by_subject on calls (tenant, substr(terms, 13, 22), seq) where substr(terms, 1, 11) = '{"subject":'`,
    ),
    build("index changes_superseded on changes (call_seq) where superseded = 1"),
    build("index changes_by_topic on changes (tenant, topic, seq)"),
    build("index changes_of_calls on changes (tenant, seq) where call_seq is not null"),
    build(`index changes_by_status on changes (tenant, status, call_seq, agent, capability)
           where status <> 'success' and superseded = 0`),
    build("unique index changes_by_event on changes (tenant, topic, event_id) where event_id is not null"),
    build("index changes_by_publisher on changes (tenant, agent, seq) where event_id is not null"),
    // Release 0.1.0 asked peers for late results with no schedule in the Ledger.
    run(
      "scheduling checks of calls to peers",
      `update open_calls set plan = ${checkable} where status = 'running' and ${toPeer};
       update changes set plan = ${checkable} where ${inDoubt} and ${toPeer};
       insert into checks select call_id, tenant, capability, attempt, 0, 0 from open_calls
        where status = 'running' and detached = 1 and ${toPeer};
       insert into checks select call_id, calls.tenant, calls.capability, attempt, 0, 0
         from changes join calls on calls.seq = call_seq where ${inDoubt} and ${toPeer}`,
    ),
    run(
      "counting slots and bytes",
      `insert into agent_bytes
         select case when call_seq is null then 'events' else 'receipts' end, tenant, agent, sum(bytes) from changes
          group by 1, 2, 3;
       insert into pools ${running("offer", "offer is not null")};
       insert into pools ${running("holder", "holder not like 'replica:%'")};
       insert into pools select offer, 0, 0, 0, '{}', '[]' from paces where offer not in (select key from pools);
       update pools set starts = coalesce((select starts from paces where offer = key), '[]');
       drop table paces`,
    ),
  ];
}
