import type { ErasureCall as CallMessage, ErasureCounts as CountsMessage } from "../../gen/reach/v1/erasure_pb.js";
import { readArguments } from "./arguments.js";
import type { Connection } from "./connection.js";
import { RefusedError } from "./errors.js";

const TARGETS = ["subject", "sessionId", "agent", "containing"] as const;

/** Give exactly one of `subject`, `sessionId`, `agent` and `containing`. */
export interface EraseRequest {
  /** What was sent with this subject. */
  subject?: string;
  /** What belongs to a session of this id, whichever agent's it is. */
  sessionId?: string;
  /** What this agent called, stored, published or proposed. */
  agent?: string;
  /** Each record that holds this text. */
  containing?: string;
  /** Erase. By default the answer only says what would be erased. */
  confirm?: boolean;
  /** Hears the counts so far, about once a second. */
  onProgress?: (counts: ErasureCounts) => void;
  /** Ends the wait. What was already erased stays erased. */
  signal?: AbortSignal;
}

export type ErasureCounts = Omit<CountsMessage, "$typeName" | "$unknown">;
export type ErasureCall = Omit<CallMessage, "$typeName" | "$unknown">;

export interface Erasure {
  /** Names it in the audit. Empty for a preview. */
  erasureId: string;
  counts: ErasureCounts;
  /** The first 100 of the calls. */
  calls: ErasureCall[];
  /** The first 1,000 of the calls that were skipped because they are queued or running. */
  openCalls: ErasureCall[];
}

const toCall = ({ callId, caller, capability }: CallMessage): ErasureCall => ({ callId, caller, capability });

export async function erase(connection: Connection, request: EraseRequest): Promise<Erasure> {
  const { confirm, onProgress, signal, ...given } = readArguments(request, {
    subject: "id",
    sessionId: "id",
    agent: "id",
    containing: "id",
    confirm: "flag",
    onProgress: "function",
    signal: "signal",
  });
  const [by, other] = TARGETS.filter((name) => given[name] !== undefined);
  if (!by || other) throw new RefusedError("invalid_request", "Give one of subject, sessionId, agent and containing.");
  const target = { case: by, value: given[by] as string };
  const [calls, openCalls]: [ErasureCall[], ErasureCall[]] = [[], []];
  for (let cursor = ""; ; ) {
    const answer = await connection.send((rpc, call) => rpc.erasure.erase({ target, confirm, cursor }, call), {
      signal,
      timeoutMs: 60_000,
    });
    const { $typeName: _, $unknown: __, ...counts } = answer.counts as CountsMessage;
    calls.push(...answer.calls.map(toCall));
    openCalls.push(...answer.openCalls.map(toCall));
    if (!answer.cursor) return { erasureId: answer.erasureId, counts, calls, openCalls };
    cursor = answer.cursor;
    onProgress?.(counts);
  }
}
