import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { PRIORITY } from "../../src/calls/model/call.js";
import type { AttemptPlan, AttemptResult } from "../../src/calls/model/states.js";
import type { AuditEntry } from "../../src/stores/ledger/audit.js";
import type { NewCall, Slot, Start } from "../../src/stores/ledger/call-writes.js";
import type { Driver } from "../../src/stores/ledger/driver.js";
import type { Ledger, QueuedCall } from "../../src/stores/ledger/ledger.js";
import { openLedger } from "../../src/stores/ledger/open-ledger.js";
import { createPostgresDriver } from "../../src/stores/ledger/postgres/driver.js";
import { createSqliteDriver } from "../../src/stores/ledger/sqlite/driver.js";
import { startPostgres, type TestPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";

export const HOUR_MS = 3_600_000;
export const tenant = "acme";
export const capability = "mail.send";

/** An empty database that any number of Ledgers may open. */
export interface Store {
  /** The Ledger closes when the test ends. */
  open(): Promise<Ledger>;
  /** Runs a statement behind the Ledger's back. */
  query(text: string): Promise<Record<string, unknown>[]>;
}

export async function openForTest(driver: Driver): Promise<Ledger> {
  const ledger = await openLedger(driver);
  onTestFinished(() => ledger.close());
  return ledger;
}

function sqliteStore(): Store {
  const folder = mkdtempSync(join(tmpdir(), "reach-ledger-"));
  const file = join(folder, "ledger.db");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return {
    open: () => openForTest(createSqliteDriver(file)),
    async query(text) {
      const database = new Database(file);
      const rows = database.prepare(text).all() as Record<string, unknown>[];
      database.close();
      return rows;
    },
  };
}

/** A schema is far cheaper to make than a database. */
export async function postgresStore(postgres: TestPostgres): Promise<Store & { url: string }> {
  const schema = `ledger_${randomUUID().slice(0, 8)}`;
  const url = `${postgres.url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`;
  async function query(text: string) {
    const client = new pg.Client(url);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  await query(`create schema ${schema}`);
  return { url, query, open: () => openForTest(createPostgresDriver(url)) };
}

/** Declares one suite for each dialect. */
export function onBothDialects(suite: (newStore: () => Promise<Store>) => void): void {
  describe("on SQLite", () => suite(async () => sqliteStore()));
  describe.skipIf(missing("postgres"))("on PostgreSQL", () => {
    let postgres: TestPostgres;
    beforeAll(async () => {
      postgres = await startPostgres();
    });
    afterAll(() => postgres.stop());
    suite(() => postgresStore(postgres));
  });
}

export function plan(terms: Partial<AttemptPlan> = {}): string {
  const usual = { provider: "mailer", version: "1", idempotent: false, timeoutMs: 1000, maxAttempts: 2, cost: "0" };
  return JSON.stringify({ ...usual, ...terms });
}

export function start(slot: Partial<Slot> = {}, deadlineMs = HOUR_MS): Start {
  return { slot: { offer: "offer", maxConcurrency: 1000, holder: "a", ...slot }, deadlineMs };
}

/** A dispatch that starts at once, unless the fields say otherwise. Its `id` is both its call id and request id. */
export function newCall(id: string, fields: Partial<NewCall> = {}): NewCall {
  return {
    callId: id,
    requestId: id,
    tenant,
    caller: "helpdesk",
    capability,
    payloadHash: "hash",
    identity: "identity",
    tokenId: "token",
    basis: "scope mail.*",
    priority: PRIORITY.dispatch,
    expiresInMs: HOUR_MS,
    terms: "{}",
    payload: '{"params":{}}',
    bytes: 13,
    cost: "0",
    plan: plan(),
    start: start(),
    queueLimits: { calls: 1000, bytes: 1e9 },
    ...fields,
  };
}

export const queuedCall = (id: string, fields: Partial<NewCall> = {}) => newCall(id, { start: undefined, ...fields });

export function finish(ledger: Ledger, callId: string, result: Partial<AttemptResult> = {}, attempt = 1, holder = "a") {
  return ledger.changeCall({
    callId,
    event: { type: "result", attempt, holder, result: { status: "success", ran: true, ...result } },
  });
}

/** The queue of the usual capability, whatever room there is. */
export async function readQueue(ledger: Ledger) {
  return (await ledger.readQueueHead({ tenant, capability, slots: [start({ offer: "roomy" }).slot] })).calls;
}

export function claimRead(ledger: Ledger, call: QueuedCall, terms = start(), planned = plan()) {
  return ledger.claimCall({ call, plan: JSON.parse(planned), ...terms });
}

export async function claim(ledger: Ledger, callId: string, terms = start(), planned = plan()) {
  const call = (await readQueue(ledger)).find((queued) => queued.callId === callId);
  return claimRead(ledger, call ?? expect.fail(`${callId} is not at the head of the queue`), terms, planned);
}

export function audit(fields: Partial<AuditEntry> = {}): AuditEntry {
  const usual = { tenant, agent: "admin", action: "change", subject: capability, outcome: "done" };
  return { ...usual, basis: "", requestId: "", tokenId: "", ...fields };
}

export function publish(ledger: Ledger, eventId: string, maxTenantBytes = 1e9) {
  const event = { eventId, capability, type: "sent", publisher: "mailer", dataJson: "{}" };
  return ledger.publishEvent({ tenant, event, maxTenantBytes });
}

export const ids = (calls: { callId?: string | null }[]) => calls.map(({ callId }) => callId);
export const range = (count: number) => Array.from({ length: count }, (_, index) => index);
