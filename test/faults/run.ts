import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestReach } from "../support/reach.js";
import { checkHistory, summarize } from "./checker.js";
import { fillSlots } from "./fill-slots.js";
import { followHistory, type Log, openLog } from "./history.js";
import { Network, type NetworkOptions } from "./network.js";
import { readAccounts, untilCallsEnd } from "./read-accounts.js";
import type { Violation } from "./rules/rules.js";
import { checkStreams } from "./rules/streams.js";
import { untilNone } from "./until.js";
import { draw, pick } from "./workload.js";

export interface RunOptions extends NetworkOptions {
  /** How many faults to inflict. By default, one of each kind. */
  faults?: number;
  /** Only the kinds of fault that match. */
  kinds?: RegExp;
  /** Keeps the history of a run that breaks no rule, too. */
  keep?: boolean;
  /** Hears of each fault and each stage as it begins. */
  onProgress?(text: string): void;
}

export interface RunResult extends ReturnType<typeof summarize> {
  violations: Violation[];
  /** Where the history and every process's output were left, if a rule was broken. */
  savedIn?: string;
}

/** The seed fixes the calls, the faults and their order; it cannot fix how the processes interleave. */
export async function runFaults(options: RunOptions): Promise<RunResult> {
  const startedAt = Date.now();
  const folder = mkdtempSync(join(tmpdir(), "reach-faults-"));
  const log = openLog(join(folder, "run.jsonl"));
  const readHistory = followHistory(folder);
  const network = new Network(folder, options);
  try {
    await network.start();
    await inflictFaults(network, options, log);
    await untilAcknowledged(network, options.calls);
    options.onProgress?.("waiting for the calls to end");
    await untilCallsEnd(network.replicas[0] as TestReach);
    options.onProgress?.("filling every slot");
    await fillSlots(network, log, readHistory);
    options.onProgress?.("reading receipts, budgets, reports and the audit");
    await readAccounts(network.replicas, startedAt, log);
    options.onProgress?.("waiting for the readers of streams");
    await untilNone(() => checkStreams(readHistory()).filter(({ rule }) => rule !== "order").length);
  } catch (cause) {
    throw new Error(`The run did not finish; its history is in ${folder}`, { cause });
  } finally {
    await network.stop();
  }
  const history = readHistory();
  const violations = checkHistory(history);
  const saved = violations.length > 0 || options.keep;
  if (!saved) rmSync(folder, { recursive: true });
  return { ...summarize(history), violations, savedIn: saved ? folder : undefined };
}

/** Faults are spread over the calls, not over time, so that they meet traffic on any machine. They may overlap. */
async function inflictFaults(network: Network, options: RunOptions, log: Log): Promise<void> {
  const { seed, calls, kinds: wanted = /./ } = options;
  const all = network.faults
    .filter(({ kind }) => wanted.test(kind))
    .toSorted((a, b) => a.targets.join().localeCompare(b.targets.join()));
  const order = (kind: string): number => draw(seed, kind)[0] as number;
  const kinds = [...new Set(all.map(({ kind }) => kind))].toSorted((a, b) => order(a) - order(b));
  // The kinds take turns, so that even a short run has each. Those that end no process then get two more turns.
  const turns = [...kinds, ...[0, 1].flatMap(() => kinds.filter((kind) => /^(freeze|drop|stall)/.test(kind)))];
  const faults = options.faults ?? kinds.length;
  const dueAt = (number: number): number => (calls * (number + 0.5)) / (faults + 1);
  const busy = new Map<string, Promise<void>>();
  try {
    for (let number = 0; number < faults; number++) {
      const [which = 0, length = 0] = draw(seed, "fault", number);
      const kind = turns[number % turns.length];
      const { targets, inflict } = pick(
        all.filter((one) => one.kind === kind),
        which,
      );
      // The calls before a fault wait until its targets are free, so that it does not come in a lull.
      await Promise.all(targets.map((target) => busy.get(target)));
      network.allow(dueAt(number + 1));
      await untilAcknowledged(network, dueAt(number));
      const what = `${kind}: ${targets.join(", ")}`;
      log({ kind: "fault", what });
      options.onProgress?.(`${network.acknowledged()} calls; ${what}`);
      // Mostly brief, and now and then past an attempt's deadline.
      const inflicted = inflict(200 + 6000 * length ** 6);
      inflicted.catch(() => {});
      for (const target of targets) busy.set(target, inflicted);
    }
    network.allow(calls);
    await Promise.all(busy.values());
  } finally {
    // A fault that is still under way would start its target again after the network has stopped.
    await Promise.allSettled(busy.values());
  }
}

async function untilAcknowledged(network: Network, calls: number): Promise<void> {
  if (!(await untilNone(() => calls - network.acknowledged(), 20)))
    throw new Error(`The callers are stuck at ${network.acknowledged()} calls`);
}
