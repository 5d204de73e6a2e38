import { closeSync, fstatSync, openSync, readdirSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";

/** What a receipt said. `content` is absent where it was listed without it. */
export interface Seen {
  callId: string;
  status: string;
  mayHaveRun: boolean;
  reason?: string;
  content?: string;
}

/** The rest of a listed receipt. Costs are decimals, as Reach prints them. */
export interface Listed {
  caller: string;
  capability: string;
  attempts: number;
  cost: string;
  acceptedAt: number;
}

export interface Effect {
  idempotent: boolean;
  attempt: number;
  /** The work took from this time until the entry was logged. */
  from: number;
  /** What the provider says that it cost. */
  cost: string;
  /** The attempt failed after its effect. */
  stumbled?: boolean;
  /** For an offer with a check: the call id and the attempt. */
  key?: string;
}

/** What Reach says that the calls add up to. An empty `agent` or `capability` stands for all. */
export type Figure =
  | { kind: "budget"; agent: string; calls?: number; cost: string; usedCalls: number; usedCost: string; day: number }
  | { kind: "usage"; agent: string; capability: string; counts: UsageCounts; cost: string }
  | { kind: "overview"; hours: number; counts: Record<string, number>; cost: string };

export type UsageCounts = Record<"calls" | "failures" | "timeouts", number>;

/** `id` is a request id or an event id. It also travels in the params, so that effects name it without Reach's help. */
export type Entry =
  | { kind: "send"; id: string }
  /** The caller was told that nothing started, and never sent this id again. */
  | { kind: "refused"; id: string; reason: string }
  /** A sound request was turned down for another reason than an outage or a limit. */
  | { kind: "rejected"; id: string; reason: string }
  | ({ kind: "answer"; id: string } & Seen)
  | ({ kind: "effect"; id: string } & Effect)
  /** A check has taken this attempt's key, so an effect that is logged under it later in the file does not happen. */
  | { kind: "shutOut"; key: string }
  /** A reader has begun. It is owed every event, or the receipts of `caller`, who is everyone if empty. */
  | { kind: "reading"; by: string; stream: "receipts" | "events"; caller?: string }
  | ({ kind: "watched"; by: string; cursor: number } & Seen)
  | { kind: "published"; id: string; cursor: number }
  | { kind: "received"; by: string; id: string; cursor: number }
  | { kind: "fault"; what: string }
  /** Once the faults were over, the test tried to have `limit` calls at work at once. */
  | { kind: "limit"; capability: string; limit: number }
  /** One of those calls reached its provider, which holds it until all are released. */
  | { kind: "held"; capability: string; id: string }
  | { kind: "released" }
  /** This kind and those below are what an admin read at the end, while nothing changed. */
  | ({ kind: "final"; id: string } & Seen & Listed)
  | { kind: "audited"; id: string; caller: string; capability: string }
  | Figure;

/** `at` is the clock of the one machine on which every process runs. */
export type History = (Entry & { at: number })[];

export type Of<Kind extends Entry["kind"]> = Extract<History[number], { kind: Kind }>;

export type Log = (entry: Entry, at?: number) => void;

/** Each entry is with the system before the writer goes on, so `kill -9` loses none. */
export function openLog(file: string): Log {
  const descriptor = openSync(file, "a");
  // The line break comes first, to part this entry from one that a kill cut short.
  return (entry, at = Date.now()) => void writeSync(descriptor, `\n${JSON.stringify({ ...entry, at })}`);
}

const WHOLE_LINE = /"at":\d+}$/;

/** Gives a function that reads the entries which the file has gained since it was last called. */
export function followLog(file: string): () => History {
  const shutOut = new Set<string | undefined>();
  let offset = 0;
  return () => {
    const descriptor = openSync(file, "r");
    const bytes = Buffer.alloc(fstatSync(descriptor).size - offset);
    readSync(descriptor, bytes, 0, bytes.length, offset);
    closeSync(descriptor);
    const lines = bytes.toString().split("\n");
    const last = lines.at(-1) as string;
    offset += bytes.length - (WHOLE_LINE.test(last) ? 0 : Buffer.byteLength(last));
    const entries: History = lines.filter((line) => WHOLE_LINE.test(line)).map((line) => JSON.parse(line));
    return entries.filter((entry) => {
      if (entry.kind === "shutOut") shutOut.add(entry.key);
      return entry.kind !== "effect" || !shutOut.has(entry.key);
    });
  };
}

/** Gives a function that reads a folder's whole history so far. Each writer's entries keep their order. */
export function followHistory(folder: string): () => History {
  const logs = new Map<string, () => History>();
  const history: History = [];
  return () => {
    for (const name of readdirSync(folder).filter((file) => file.endsWith(".jsonl"))) {
      const read = logs.get(name) ?? followLog(join(folder, name));
      logs.set(name, read);
      for (const entry of read()) history.push(entry);
    }
    return history;
  };
}

export function entriesOf<Kind extends Entry["kind"]>(history: History, kind: Kind): Of<Kind>[] {
  return history.filter((entry) => entry.kind === kind) as Of<Kind>[];
}

export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export const isOpen = ({ status }: Seen): boolean => status === "queued" || status === "running";

/** The test's costs have few enough digits to be exact in millionths. */
export const millionths = (cost: string): number => Math.round(Number(cost) * 1e6);
