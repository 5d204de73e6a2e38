import { existsSync, openSync, readdirSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";

/** What a receipt said. `content` is absent where it was listed without it. */
export interface Seen {
  callId: string;
  status: string;
  mayHaveRun: boolean;
  reason?: string;
  content?: string;
}

/** `id` is a request id. It also travels in the params, so that effects name it without Reach's help. */
export type Entry =
  | { kind: "send"; id: string }
  /** The caller was told that nothing started, and never sent this id again. */
  | { kind: "refused"; id: string; reason: string }
  | ({ kind: "answer"; id: string } & Seen)
  | ({ kind: "watched"; cursor: string } & Seen)
  | { kind: "effect"; id: string; idempotent: boolean }
  | { kind: "fault"; what: string }
  /** As an admin listed it once the faults were over. */
  | ({ kind: "final"; id: string } & Seen);

/** `at` is the clock of the one machine on which every process runs. */
export type History = (Entry & { at: number })[];

/** Each entry is with the system before the writer goes on, so `kill -9` loses none. */
export function openLog(file: string): (entry: Entry) => void {
  const descriptor = openSync(file, "a");
  // The line break comes first, to part this entry from one that a kill cut short.
  return (entry) => void writeSync(descriptor, `\n${JSON.stringify({ ...entry, at: Date.now() })}`);
}

export function readLog(file: string): History {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  return lines.filter((line) => /"at":\d+}$/.test(line)).map((line) => JSON.parse(line));
}

export function readHistory(folder: string): History {
  return readdirSync(folder)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readLog(join(folder, name)));
}
