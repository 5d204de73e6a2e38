import { isDeepStrictEqual } from "node:util";
import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import { CallStatus } from "../../dist/gen/reach/v1/invoke_pb.js";
import type { Traffic, Usage } from "../../dist/gen/reach/v1/report_pb.js";
import type { Connection } from "../../dist/src/sdk/connection.js";
import type { TestReach } from "../support/reach.js";
import type { Entry, Figure, Log } from "./history.js";
import { DAY_MS } from "./rules/totals.js";
import { PATIENCE_MS, untilNone } from "./until.js";
import { ALWAYS_KNOWN } from "./workload.js";

type Ask = <Answer>(request: Parameters<typeof Connection.prototype.send<Answer>>[0]) => Promise<Answer>;

const HOUR_MS = 3_600_000;
const MAX_READINGS = 5;

function asOperator({ operator }: TestReach): Ask {
  return (request) => operator.client.connection.send(request, { retryForMs: PATIENCE_MS });
}

/** Waits until no call is open, and checks have settled those that they can. */
export async function untilCallsEnd(replica: TestReach): Promise<void> {
  const ask = asOperator(replica);
  await untilNone(async () => {
    let open = 0;
    // A call that moves between two listings is met by the third.
    for (const status of [CallStatus.QUEUED, CallStatus.RUNNING, CallStatus.QUEUED, CallStatus.RUNNING]) {
      open ||= (await ask((rpc) => rpc.invoke.listCalls({ status, pageSize: 1000 }))).receipts.length;
    }
    for (const capability of ALWAYS_KNOWN) {
      const filter = { capability, status: CallStatus.UNKNOWN, pageSize: 1000 };
      open ||= (await ask((rpc) => rpc.invoke.listCalls(filter))).receipts.length;
    }
    return open;
  }, 200);
}

/**
 * Logs the receipts, the audit and the figures that they must add up to. A late result can change them all, so the
 * figures are read before and after the lists, on different replicas, until both readings agree.
 */
export async function readAccounts(replicas: TestReach[], startedAt: number, log: Log): Promise<void> {
  const [first, last] = [replicas[0], replicas.at(-1)].map((replica) => asOperator(replica as TestReach)) as [Ask, Ask];
  const hours = Math.ceil((Date.now() - startedAt) / HOUR_MS) + 1;
  for (let reading = 1; ; reading++) {
    await untilCallsEnd(replicas[0] as TestReach);
    const before = await readFigures(first, hours);
    const lists = await Promise.all([listReceipts(first), listAudit(last)]);
    const at = Date.now();
    if (!isDeepStrictEqual(before, await readFigures(last, hours)) && reading < MAX_READINGS) continue;
    for (const entry of [...before, ...lists.flat()]) log(entry, at);
    return;
  }
}

async function readFigures(ask: Ask, recentHours: number): Promise<Figure[]> {
  const figures: Figure[] = [];
  const { budgets } = await ask((rpc) => rpc.admin.listBudgets({}));
  for (const { agent, calls, cost, usedCalls, usedCost, resetsAt } of budgets) {
    const day = timestampMs(resetsAt as Timestamp) / DAY_MS - 1;
    figures.push({ kind: "budget", agent, calls, cost, usedCalls, usedCost, day });
  }
  const { total, agents, capabilities, pairs } = await ask((rpc) => rpc.report.getUsage({}));
  for (const row of [total as Usage, ...agents, ...capabilities, ...pairs]) {
    const { agent, capability, calls, failures, timeouts, cost } = row;
    figures.push({ kind: "usage", agent, capability, counts: { calls, failures, timeouts }, cost });
  }
  // By the minute, the hour and the day, which need not come from the same rows.
  for (const hours of [recentHours, 100, 1000]) {
    const { total, queuedNow } = await ask((rpc) => rpc.report.getOverview({ hours }));
    const { calls, successes, failures, cancelled, unknown, cost } = total as Traffic;
    const counts = { calls, successes, failures, cancelled, unknown, queued: queuedNow };
    figures.push({ kind: "overview", hours, counts, cost });
  }
  return figures;
}

async function listReceipts(ask: Ask): Promise<Entry[]> {
  const entries: Entry[] = [];
  let pageToken = "";
  do {
    const page = await ask((rpc) => rpc.invoke.listCalls({ pageToken, pageSize: 1000 }));
    for (const { requestId, callId, status, mayHaveRun, error, caller, toolId, ...receipt } of page.receipts) {
      entries.push({
        kind: "final",
        id: requestId,
        callId,
        status: CallStatus[status].toLowerCase(),
        mayHaveRun,
        reason: error?.reason,
        caller,
        capability: toolId,
        attempts: receipt.attempts,
        cost: receipt.cost,
        acceptedAt: timestampMs(receipt.acceptedAt as Timestamp),
      });
    }
    pageToken = page.nextPageToken;
  } while (pageToken);
  return entries;
}

async function listAudit(ask: Ask): Promise<Entry[]> {
  const entries: Entry[] = [];
  let pageToken = "";
  do {
    const page = await ask((rpc) => rpc.admin.listAudit({ outcome: "allowed", pageToken, pageSize: 1000 }));
    for (const { action, requestId, agent, subject } of page.rows) {
      if (action === "call") entries.push({ kind: "audited", id: requestId, caller: agent, capability: subject });
    }
    pageToken = page.nextPageToken;
  } while (pageToken);
  return entries;
}
