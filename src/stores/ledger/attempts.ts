import type { Call, Progress } from "../../calls/model/call.js";
import { getCall } from "./call-reads.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import { empty, sql } from "./sql.js";
import type { StartedAttempts } from "./started-attempts.js";

export type CallAddress = Pick<Call, "callId" | "tenant" | "capability">;

export interface Extension extends CallAddress {
  attempt: number;
  /** The deadline moves to this long from now, up to the expiry; or, for `detach`, to the expiry. It never moves back. */
  extend: number | "detach";
  progress?: Progress;
  remoteId?: string;
  /** Schedules a check of the attempt, unless it has one. */
  checkInMs?: number;
}

export interface Extended {
  cancelRequested: boolean;
  remainingMs: number;
}

export function extendAttempt(
  db: Database,
  started: StartedAttempts,
  extension: Extension,
): Promise<Extended | undefined> {
  const { callId, tenant, capability, attempt, extend, progress, remoteId, checkInMs } = extension;
  if (remoteId !== undefined) started.delete(callId);
  // The concatenation keeps the search on the primary key.
  const running = sql`call_id = ${callId} and attempt = ${attempt} and status || '' = 'running'`;
  return db.transact(async ({ now, commit }) => {
    const until = extend === "detach" ? Number.MAX_SAFE_INTEGER : now + extend;
    const statements = [
      sql`update open_calls
             set deadline = case when deadline > expires_at or deadline > ${until} then deadline
                                 when expires_at < ${until} then expires_at else ${until} end,
                 may_have_run = 1 ${extend === "detach" ? sql`, detached = 1` : empty}
                 ${progress ? sql`, progress = ${JSON.stringify(progress)}` : empty}
                 ${remoteId === undefined ? empty : sql`, remote_id = ${remoteId}`}
           where ${running} returning cancel_requested as cancel, deadline`,
    ];
    if (checkInMs !== undefined) {
      statements.push(sql`
        insert into checks select call_id, tenant, capability, attempt, 0, ${now + checkInMs} from open_calls
         where ${running} on conflict (call_id) do nothing`);
    }
    const { results } = await commit({ locks: [LOCK.calls(tenant, capability)], statements, tenant }, { urgent: true });
    if (checkInMs !== undefined) db.signal(SIGNAL.checkDue);
    const row = results[0]?.rows[0] as { cancel: number; deadline: number } | undefined;
    return row && { cancelRequested: row.cancel === 1, remainingMs: row.deadline - now };
  });
}

export async function markMayHaveRun(
  db: Database,
  { callId, tenant, capability }: CallAddress,
): Promise<Call | undefined> {
  const mark = sql`update open_calls set may_have_run = 1 where call_id = ${callId} and status || '' = 'running'`;
  await db.write(() => ({ locks: [LOCK.calls(tenant, capability)], statements: [mark], tenant }), { urgent: true });
  return getCall(db, { callId });
}

export async function abandonAttempts(db: Database, holder: string): Promise<void> {
  const statement = sql`
    update open_calls set deadline = 0 where status = 'running' and holder = ${holder} and detached = 0 and doubt is null`;
  await db.write(() => ({ statements: [statement] }));
}
