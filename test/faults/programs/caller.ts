// Makes its share of the calls, and reads the streams. After a kill it goes on from its own log, and resends what was
// in doubt.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { followLog, openLog, type Seen } from "../history.js";
import { NEWS, type PlannedCall, pick, planCall } from "../workload.js";
import { subscribe, watchReceipts } from "./readers.js";
import { byRest, bySdk, createClient, type Failure, type WayIn } from "./ways-in.js";

export interface CallerSettings {
  name: string;
  urls: string[];
  tokens: { own: string; publisher: string; crowd: string[]; spenders: string[]; admin?: string };
  seed: number;
  calls: number;
  workers: number;
  /** A file that says how many calls it may have made by now. */
  gate: string;
  file: string;
}

const { name, urls, tokens, seed, calls, workers, file, gate }: CallerSettings = JSON.parse(process.argv[2] as string);
/** Some resends wait this long, so that a restart or a change of keys can come between. */
const LATE_RESEND_MS = 3000;
/** What an outage or a limit may cause. */
const FAIR_REASONS = /^(unreachable|overloaded|store_unavailable|acceptance_unknown|no_provider|budget_exceeded)$/;

function atEachReplica<Way>(connect: (url: string, token: string) => Way, token: string): (turn: number) => Way {
  const ways: Way[] = [];
  return (turn) => {
    const at = turn % urls.length;
    ways[at] ??= connect(urls[at] as string, token);
    return ways[at];
  };
}

const own = { sdk: atEachReplica(bySdk, tokens.own), rest: atEachReplica(byRest, tokens.own) };
const crowd = tokens.crowd.map((token) => atEachReplica(byRest, token));
const spenders = tokens.spenders.map((token) => atEachReplica(byRest, token));
const publisher = atEachReplica(createClient, tokens.publisher);
const log = openLog(file);
const done = new Set<number>();
/** By a call's index: the round of its latest request id, which is `name/index/round`. */
const rounds = new Map<number, number>();
for (const entry of followLog(file)()) {
  if (!("id" in entry) || !entry.id.startsWith(`${name}/`)) continue;
  const [, index = 0, round = 0] = entry.id.split("/").map(Number);
  if (entry.kind === "answer") done.add(index);
  else rounds.set(index, entry.kind === "refused" ? round + 1 : round);
}

async function logAnswer(id: string, answer: Promise<Seen>): Promise<void> {
  try {
    log({ kind: "answer", id, ...(await answer) });
  } catch (failure) {
    const { reason } = failure as Failure;
    if (!FAIR_REASONS.test(reason)) log({ kind: "rejected", id, reason });
    throw failure;
  }
}

/** Sends a call under one id, and gives the failures if no send was answered. It waits only for the first answer. */
async function send(
  replicas: (turn: number) => WayIn,
  turn: number,
  id: string,
  { capability, verb, extra, work }: PlannedCall,
): Promise<Failure[] | undefined> {
  const request = { capability, requestId: id, params: { id, ...work }, timeoutMs: extra === "cancel" ? 0 : 500 };
  const sendTo = (replica: WayIn): Promise<void> => logAnswer(id, replica.send(verb, request));
  const [first, second] = [replicas(turn), replicas(turn + 1)];
  try {
    await Promise.any((extra === "twin" ? [first, second] : [first]).map(sendTo));
  } catch (failures) {
    return (failures as AggregateError).errors;
  }
  if (extra === "resend") setTimeout(() => sendTo(second).catch(() => {}), work.workMs % 2 ? LATE_RESEND_MS : 0);
  if (extra === "cancel") logAnswer(id, second.cancel(id)).catch(() => {});
  return undefined;
}

const isRefusal = ({ doubtful }: Failure): boolean => !doubtful;

/** Sends a call until it is acknowledged. */
async function makeCall(index: number, plan: PlannedCall, firstTurn: number): Promise<void> {
  const replicas = plan.way === "crowd" ? pick(crowd, (index % crowd.length) / crowd.length) : own[plan.way];
  let round = rounds.get(index) ?? 0;
  let doubtful = rounds.has(index);
  for (let turn = firstTurn; ; turn++) {
    const id = `${name}/${index}/${round}`;
    if (!doubtful) log({ kind: "send", id });
    const failures = await send(replicas, turn, id, plan);
    if (!failures) return;
    doubtful ||= !failures.every(isRefusal);
    if (!doubtful) {
      // The id is left for good, so that any effect under it shows that the refusal was a lie.
      log({ kind: "refused", id, reason: (failures[0] as Failure).reason });
      round++;
    }
    await sleep(200);
  }
}

/** Sends a call once, as the agent whose budget both callers are using up in this stretch of the run. */
async function spend(index: number, plan: PlannedCall): Promise<void> {
  const id = `spend/${randomUUID()}`;
  log({ kind: "send", id });
  const failures = await send(pick(spenders, index / calls), index, id, plan);
  if (failures?.every(isRefusal)) log({ kind: "refused", id, reason: (failures[0] as Failure).reason });
}

/** Publishes one event at two replicas at once. */
async function publish(index: number): Promise<void> {
  const id = `event/${randomUUID()}`;
  log({ kind: "send", id });
  await Promise.allSettled(
    [index, index + 1].map(async (turn) => {
      const { cursor } = await publisher(turn).publish({ capability: NEWS.name, type: "called", eventId: id });
      log({ kind: "published", id, cursor: Number(cursor) });
    }),
  );
}

const streams = file.replace(/\.jsonl$/, "");
subscribe({ by: name, replicas: atEachReplica(createClient, tokens.own), file: `${streams}-events.jsonl` });
watchReceipts({
  by: name,
  caller: tokens.admin ? "" : name,
  replicas: atEachReplica(createClient, tokens.admin ?? tokens.own),
  file: `${streams}-receipts.jsonl`,
});
console.log(`acknowledged ${done.size}\nready`);

let next = 0;
let allowed = 0;
await Promise.all(
  // Each worker tries its own replica first, so that one which hangs does not soon hold them all.
  Array.from({ length: workers }, async (_, worker) => {
    for (let index = next++; index < calls; index = next++) {
      if (done.has(index)) continue;
      while (index >= allowed) {
        allowed = Math.max(allowed, Number(readFileSync(gate, "utf8")));
        if (index >= allowed) await sleep(100);
      }
      const plan = planCall(seed, name, index);
      if (plan.beside === "spend") void spend(index, plan);
      if (plan.beside === "publish") void publish(index);
      await makeCall(index, plan, worker);
      if (done.add(index).size % 10 === 0) console.log(`acknowledged ${done.size}`);
    }
  }),
);
console.log(`acknowledged ${done.size}`);
