// Makes its share of the calls. After a kill it goes on from its own log, and resends what was in doubt.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ReachClient, type Receipt, RefusedError, UnreachableError } from "../../../dist/src/sdk/index.js";
import { openLog, readLog, type Seen } from "../history.js";
import { planCall } from "../workload.js";

const { name, urls, token, seed, calls, workers, file, gate } = JSON.parse(process.argv[2] as string);
const logger = { info() {}, warn() {} };
const clients = (urls as string[]).map((url) => new ReachClient({ url, token, logger, retryForMs: 300 }));
const replica = (turn: number): ReachClient => clients[turn % clients.length] as ReachClient;

const done = new Set<number>();
/** By a call's index: the round of its latest request id, which is `name/index/round`. */
const rounds = new Map<number, number>();
let cursor = "0";
for (const entry of readLog(file)) {
  if (entry.kind === "watched") cursor = entry.cursor;
  if (!("id" in entry)) continue;
  const [, index = 0, round = 0] = entry.id.split("/").map(Number);
  if (entry.kind === "answer") done.add(index);
  else rounds.set(index, entry.kind === "refused" ? round + 1 : round);
}
const log = openLog(file);

function seen({ callId, status, mayHaveRun, error, contentJson }: Receipt): Seen {
  return { callId, status, mayHaveRun, reason: error?.reason, content: contentJson };
}

async function makeCall(index: number): Promise<void> {
  const { capability, verb, extra, ...work } = planCall(seed, name, index);
  let round = rounds.get(index) ?? 0;
  let doubtful = rounds.has(index);
  for (let turn = index; ; turn++) {
    const id = `${name}/${index}/${round}`;
    const request = { capability, requestId: id, params: { id, ...work }, timeoutMs: extra === "cancel" ? 0 : 500 };
    async function send(client: ReachClient): Promise<void> {
      const answer = await client[verb](request).catch((error) => (error.receipt ? error : Promise.reject(error)));
      log({ kind: "answer", id, ...seen(answer.receipt ?? answer) });
    }
    if (!doubtful) log({ kind: "send", id });
    const sends = await Promise.allSettled([
      send(replica(turn)),
      ...(extra === "twin" ? [send(replica(turn + 1))] : []),
    ]);
    const errors = sends.flatMap((one) => (one.status === "rejected" ? one.reason : []));
    if (errors.length < sends.length) {
      if (extra === "resend") await send(replica(turn + 1)).catch(() => {});
      if (extra === "cancel") {
        void replica(turn + 1)
          .cancel(id)
          .then(({ receipt }) => log({ kind: "answer", id, ...seen(receipt) }))
          .catch(() => {});
      }
      return;
    }
    doubtful ||= !errors.every((error) => error instanceof RefusedError || error instanceof UnreachableError);
    if (!doubtful) {
      // The id is left for good, so that any effect under it shows that the refusal was a lie.
      log({ kind: "refused", id, reason: errors[0].reason });
      round++;
    }
    await sleep(200);
  }
}

async function watch(): Promise<void> {
  for await (const receipt of new ReachClient({ url: urls.at(-1), token, logger, retryForMs: 600_000 }).watchReceipts({
    cursor,
  })) {
    log({ kind: "watched", cursor: receipt.cursor, ...seen(receipt) });
  }
}

console.log(`acknowledged ${done.size}\nready`);
void watch();
let next = 0;
let allowed = 0;
await Promise.all(
  Array.from({ length: workers }, async () => {
    for (let index = next++; index < calls; index = next++) {
      if (done.has(index)) continue;
      while (index >= allowed) {
        allowed = Math.max(allowed, Number(readFileSync(gate, "utf8")));
        if (index >= allowed) await sleep(100);
      }
      await makeCall(index);
      if (done.add(index).size % 10 === 0) console.log(`acknowledged ${done.size}`);
    }
  }),
);
console.log(`acknowledged ${done.size}`);
