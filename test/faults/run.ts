import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CallStatus } from "../../dist/gen/reach/v1/invoke_pb.js";
import { checkHistory, summarize, type Violation } from "./checker.js";
import { type Entry, openLog, readHistory } from "./history.js";
import { type Fault, Network, type NetworkOptions } from "./network.js";
import { draw, pick } from "./workload.js";

export interface RunOptions extends NetworkOptions {
  faults: number;
}

export interface RunResult extends ReturnType<typeof summarize> {
  violations: Violation[];
  /** Where the history and every process's output were left, if a rule was broken. */
  savedIn?: string;
}

/** How long the run may make no progress before the checker judges it as it is. */
const PATIENCE_MS = 90_000;

/** The seed fixes the calls, the faults and their order; it cannot fix how the processes interleave. */
export async function runFaults(options: RunOptions): Promise<RunResult> {
  const folder = mkdtempSync(join(tmpdir(), "reach-faults-"));
  const log = openLog(join(folder, "run.jsonl"));
  const network = new Network(folder, options);
  try {
    await network.start();
    await inflictFaults(network, options, log);
    await reach(network, options.calls);
    await until(() => countOpen(network), 0);
    await listFinals(network, log);
    await until(() => checkHistory(readHistory(folder)).filter(({ rule }) => rule === "watched").length, 0);
  } catch (cause) {
    throw new Error(`The run did not finish; its history is in ${folder}`, { cause });
  } finally {
    await network.stop();
  }
  const history = readHistory(folder);
  const violations = checkHistory(history);
  if (violations.length === 0) rmSync(folder, { recursive: true });
  return { ...summarize(history), violations, savedIn: violations.length > 0 ? folder : undefined };
}

/** Faults are spread over the calls, not over time, so that they meet traffic on any machine. They may overlap. */
async function inflictFaults(network: Network, options: RunOptions, log: (entry: Entry) => void): Promise<void> {
  const { seed, calls, faults } = options;
  const all = network.faults.toSorted((a, b) => a.target.localeCompare(b.target));
  const order = (kind: string): number => draw(seed, kind)[0] as number;
  // The kinds take turns, so that even a short run has each.
  const kinds = [...new Set(all.map(({ kind }) => kind))].toSorted((a, b) => order(a) - order(b));
  const dueAt = (number: number): number => (calls * (number + 0.5)) / (faults + 1);
  const busy = new Map<string, Promise<void>>();
  for (let number = 0; number < faults; number++) {
    const [which = 0, length = 0] = draw(seed, "fault", number);
    const kind = kinds[number % kinds.length];
    const fault: Fault = pick(
      all.filter((one) => one.kind === kind),
      which,
    );
    network.allow(dueAt(number + 1));
    await reach(network, dueAt(number));
    await busy.get(fault.target);
    log({ kind: "fault", what: `${fault.kind}: ${fault.target}` });
    // Mostly brief, and now and then past an attempt's deadline.
    const inflicted = fault.inflict(200 + 6000 * length ** 6);
    inflicted.catch(() => {});
    busy.set(fault.target, inflicted);
  }
  network.allow(calls);
  await Promise.all(busy.values());
}

async function reach(network: Network, calls: number): Promise<void> {
  if (!(await until(() => Math.max(0, calls - network.acknowledged()), 0, 20)))
    throw new Error(`The callers are stuck at ${network.acknowledged()} calls`);
}

/** False if the value stood still for too long first. */
async function until(read: () => number | Promise<number>, goal: number, everyMs = 200): Promise<boolean> {
  let last: number | undefined;
  for (let since = performance.now(); performance.now() - since < PATIENCE_MS; await sleep(everyMs)) {
    const value = await read();
    if (value === goal) return true;
    if (value !== last) [last, since] = [value, performance.now()];
  }
  return false;
}

function listCalls({ operator }: Network, filter: { status?: CallStatus; pageToken?: string }) {
  return operator.client.connection.send((rpc) => rpc.invoke.listCalls({ ...filter, pageSize: 1000 }), {
    retryForMs: PATIENCE_MS,
  });
}

async function countOpen(network: Network): Promise<number> {
  let open = 0;
  // A call that moves between two listings is met by the third.
  for (const status of [CallStatus.QUEUED, CallStatus.RUNNING, CallStatus.QUEUED, CallStatus.RUNNING]) {
    open ||= (await listCalls(network, { status })).receipts.length;
  }
  return open;
}

async function listFinals(network: Network, log: (entry: Entry) => void): Promise<void> {
  let pageToken = "";
  do {
    const page = await listCalls(network, { pageToken });
    for (const { requestId: id, callId, status, mayHaveRun, error } of page.receipts) {
      log({ kind: "final", id, callId, status: CallStatus[status].toLowerCase(), mayHaveRun, reason: error?.reason });
    }
    pageToken = page.nextPageToken;
  } while (pageToken);
}
