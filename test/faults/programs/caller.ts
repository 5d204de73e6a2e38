// Makes its share of the calls, and reads the streams. After a kill it goes on from its own log, and resends what was
// in doubt.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ReachClient, type Receipt, RefusedError, UnreachableError } from "../../../dist/src/sdk/index.js";
import { followLog, openLog, type Seen } from "../history.js";
import { NEWS, type PlannedCall, pick, planCall } from "../workload.js";
import { subscribe, watchReceipts } from "./readers.js";

export interface CallerSettings {
  name: string;
  urls: string[];
  tokens: { own: string; publisher: string; spenders: string[]; admin?: string };
  seed: number;
  calls: number;
  workers: number;
  /** A file that says how many calls it may have made by now. */
  gate: string;
  file: string;
}

const { name, urls, tokens, seed, calls, workers, file, gate }: CallerSettings = JSON.parse(process.argv[2] as string);
const logger = { info() {}, warn() {} };

type Replicas = (turn: number) => ReachClient;

function connect(token: string): Replicas {
  const clients: ReachClient[] = [];
  return (turn) => {
    const at = turn % urls.length;
    clients[at] ??= new ReachClient({ url: urls[at], token, logger, retryForMs: 300 });
    return clients[at];
  };
}

const [own, publisher, spenders] = [connect(tokens.own), connect(tokens.publisher), tokens.spenders.map(connect)];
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

function seen({ callId, status, mayHaveRun, error, contentJson }: Receipt): Seen {
  return { callId, status, mayHaveRun, reason: error?.reason, content: contentJson };
}

const isRefusal = (error: unknown): boolean => error instanceof RefusedError || error instanceof UnreachableError;

/** Sends a call under one id, and gives the errors if no send was answered. It waits only for the first answer. */
async function send(replicas: Replicas, turn: number, id: string, plan: PlannedCall): Promise<Error[] | undefined> {
  const { capability, verb, extra, work } = plan;
  const request = { capability, requestId: id, params: { id, ...work }, timeoutMs: extra === "cancel" ? 0 : 500 };
  async function sendTo(client: ReachClient): Promise<void> {
    const answer = await client[verb](request).catch((error) => (error.receipt ? error : Promise.reject(error)));
    log({ kind: "answer", id, ...seen(answer.receipt ?? answer) });
  }
  const [first, second] = [replicas(turn), replicas(turn + 1)];
  try {
    await Promise.any((extra === "twin" ? [first, second] : [first]).map(sendTo));
  } catch (failure) {
    return (failure as AggregateError).errors;
  }
  if (extra === "resend") sendTo(second).catch(() => {});
  if (extra === "cancel") {
    second.cancel(id).then(
      ({ receipt }) => log({ kind: "answer", id, ...seen(receipt) }),
      () => {},
    );
  }
  return undefined;
}

/** Sends a call until it is acknowledged. */
async function makeCall(index: number, plan: PlannedCall, firstTurn: number): Promise<void> {
  let round = rounds.get(index) ?? 0;
  let doubtful = rounds.has(index);
  for (let turn = firstTurn; ; turn++) {
    const id = `${name}/${index}/${round}`;
    if (!doubtful) log({ kind: "send", id });
    const errors = await send(own, turn, id, plan);
    if (!errors) return;
    doubtful ||= !errors.every(isRefusal);
    if (!doubtful) {
      // The id is left for good, so that any effect under it shows that the refusal was a lie.
      log({ kind: "refused", id, reason: (errors[0] as RefusedError).reason });
      round++;
    }
    await sleep(200);
  }
}

/** Sends a call once, as the agent whose budget both callers are using up in this stretch of the run. */
async function spend(index: number, plan: PlannedCall): Promise<void> {
  const id = `spend/${randomUUID()}`;
  log({ kind: "send", id });
  const errors = await send(pick(spenders, index / calls), index, id, plan);
  if (errors?.every(isRefusal)) log({ kind: "refused", id, reason: (errors[0] as RefusedError).reason });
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
subscribe({ by: name, replicas: own, file: `${streams}-events.jsonl` });
watchReceipts({
  by: name,
  caller: tokens.admin ? "" : name,
  replicas: tokens.admin ? connect(tokens.admin) : own,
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
