import type { Json } from "../../../base/json.js";
import type { Ties } from "../../../calls/model/call.js";
import { BATCH_ROWS, withinBatch } from "../batches.js";
import type { Database } from "../database.js";
import { empty, join, listOf, raw, type Sql, sql } from "../sql.js";

// What the parts of an erasure share. Texts are matched here and not in SQL, so that no database ever sees or logs them.

export interface TextSearch {
  inText(text: string | null | undefined): boolean;
  /** `pick` leaves out what Reach itself has put around the values. */
  inJson(json: string | null | undefined, pick?: (whole: Json) => Json | undefined): boolean;
}

/** Exactly one is set. */
export interface ErasureTarget extends Ties {
  agent?: string;
  search?: TextSearch;
}

export type ErasureCounts = Record<
  | "calls"
  | "refusals"
  | "approvals"
  | "snapshots"
  | "events"
  | "webhooks"
  | "proposals"
  | "examples"
  | "wordings"
  | "auditNotes"
  | "openCalls"
  | "keptIds",
  number
>;

export interface ErasureCall {
  callId: string;
  caller: string;
  capability: string;
}

/** The key of the last row that was looked at. */
export type ErasurePosition = (string | number)[];

export interface Erasure {
  tenant: string;
  target: ErasureTarget;
  /** False for a preview. */
  confirm: boolean;
  /** Each batch adds to them, but for what it hands to the methods below. */
  counts: ErasureCounts;
  isCapability(name: string): boolean;
  noteCall(kind: "calls" | "openCalls", call: ErasureCall): void;
  /** These two hear of rows before they are deleted, to erase what was made of them outside the Ledger. */
  noteProposals(proposals: { id: string; capability: string; intent: string }[]): Promise<void>;
  noteWordings(caller: string, intents: string[]): Promise<void>;
}

export type ErasePart = (
  db: Database,
  erasure: Erasure,
  after?: ErasurePosition,
) => Promise<ErasurePosition | undefined>;

/** Stands where a text has gone from a place that must not be empty. */
export const ERASED = "[erased]";
/** What is searched at a time, on the thread that also serves calls. */
export const SEARCH_BYTES = 512 * 1024;

/** Whether a record belongs to the target's subject, session or agent. */
export function isTied(
  { subject, sessionId, agent }: ErasureTarget,
  record: { subject?: string | null; sessionId?: string | null; agent?: string },
): boolean {
  if (subject !== undefined) return record.subject === subject;
  if (sessionId !== undefined) return record.sessionId === sessionId;
  return agent !== undefined && record.agent === agent;
}

/** A payload's intent and params, without the keys under which Reach keeps them. */
export const inPayload = (search: TextSearch, payload: string | null): boolean =>
  search.inJson(payload, (whole) => Object.values(whole as object));

export const sizeOf = (...columns: string[]): Sql =>
  raw(columns.map((column) => `coalesce(octet_length(${column}), 0)`).join(" + "));

interface Scan {
  from: Sql;
  where: Sql;
  /** The columns of the order. The last one names a row by itself. */
  key: string[];
  bytes: Sql;
  columns: Sql;
}

/** The next batch of a table, from its newest rows back, so that rows which are added meanwhile never prolong the scan. */
export async function scanRows<Row>(
  db: Database,
  { from, where, key, bytes, columns }: Scan,
  after: ErasurePosition | undefined,
): Promise<{ rows: Row[]; next?: ErasurePosition }> {
  const heads = await db.search<Record<string, string | number> & { bytes: number }>(sql`
    select ${raw(key.map((column, at) => `${column} as key${at}`).join())}, ${bytes} as bytes from ${from}
     where ${where} ${after ? sql`and (${raw(key.join())}) < (${join(after)})` : empty}
     order by ${raw(key.map((column) => `${column} desc`).join())} limit ${BATCH_ROWS}`);
  const batch = withinBatch(heads, SEARCH_BYTES).map((head) => key.map((_, at) => head[`key${at}`] as string | number));
  if (batch.length === 0) return { rows: [] };
  const id = raw(key.at(-1) as string);
  const ids = batch.map((position) => position.at(-1) as string | number);
  const rows = await db.search<Row>(
    sql`select ${columns} from ${from} where ${id} in ${listOf(db.dialect, ids)} order by ${id} desc`,
  );
  return { rows, next: batch.length < heads.length || heads.length === BATCH_ROWS ? batch.at(-1) : undefined };
}

/** The calls, named `c`, that belong to the target. For a text, any of the tenant's may. */
export function callsOf({ tenant, target: { subject, sessionId, agent } }: Erasure): Sql {
  // The expressions of the index calls_by_subject.
  if (subject !== undefined)
    return sql`c.tenant = ${tenant} and substr(c.terms, 1, 11) = '{"subject":' and substr(c.terms, 13, 22) = ${subject}`;
  if (sessionId !== undefined) return sql`c.tenant = ${tenant} and c.session_id = ${sessionId}`;
  return agent === undefined ? sql`c.tenant = ${tenant}` : sql`c.tenant = ${tenant} and c.caller = ${agent}`;
}
