import { createHash } from "node:crypto";

export const MAX_ATTEMPTS = 3;
export const TIMEOUT_MS = 3000;
export const COST = "0.013";
/** What a provider now and then reports in place of the declared cost. */
const LOWER_COST = "0.0045";

/** Short deadlines, so that what a fault has stranded ends within the run. */
const TERMS = { timeout_ms: TIMEOUT_MS, max_attempts: MAX_ATTEMPTS, cost_per_call: COST };
const WIDE = { ...TERMS, idempotent: false, max_concurrency: 32 };
const NARROW = { ...WIDE, max_concurrency: 4 };

export const DIALLED = [
  { ...WIDE, name: "agent.once", description: "A handler whose effect must not repeat" },
  { ...WIDE, name: "agent.checked", description: "A handler that can say what became of an attempt" },
  { ...WIDE, name: "agent.again", description: "A handler that is safe to repeat", idempotent: true },
  { ...NARROW, name: "agent.narrow", description: "A handler whose few slots are often full" },
];
export const ENDPOINTS = [
  { ...WIDE, name: "tool.once", description: "An endpoint whose effect must not repeat" },
  { ...WIDE, name: "tool.checked", description: "An endpoint that can say what became of an attempt" },
  { ...WIDE, name: "tool.again", description: "An endpoint that is safe to repeat", idempotent: true },
  { ...WIDE, name: "tool.later", description: "An endpoint that answers 202 and calls back" },
  { ...NARROW, name: "tool.narrow", description: "An endpoint whose few slots are often full" },
];
/** The offers that declare a check. */
export const CHECKED = ["agent.checked", "tool.checked", "tool.again", "tool.later"];
/** Those of them that leave no call `unknown`. The check of a repeated call speaks only for its last attempt. */
export const ALWAYS_KNOWN = CHECKED.filter((name) => name !== "tool.again");
/** The capability under which events are published. */
export const NEWS = { name: "agent.news", description: "Tells of the calls that are made", agent: "worker" };

/** A call to a handler costs three times as much as one to an endpoint, so endpoints get more of them. */
const MIX = ["once", "checked", "again"].flatMap((kind) => [`agent.${kind}`, ...Array(3).fill(`tool.${kind}`)]);
/** Calls to the narrow offers come in bursts, which fill their slots without a lasting queue. */
const BURST = { every: 250, calls: 8 };

/** What a provider is asked to do. */
export interface Work {
  id: string;
  workMs: number;
  cost: string;
  /** The first attempt fails after its effect, in a way that invites a retry. */
  stumbles?: boolean;
  /** It goes on until the test releases it. */
  holds?: boolean;
}

export interface PlannedCall {
  capability: string;
  verb: "invoke" | "dispatch";
  /** `crowd`: by REST, as one of several agents, since a single agent may not take an offer's last slot. */
  way: "sdk" | "rest" | "crowd";
  /** `twin`: sent to two replicas at once. `resend`: sent again after its answer. */
  extra: "twin" | "resend" | "cancel" | undefined;
  /** What the caller also does: publish an event, or make the same call as an agent whose budget is tight. */
  beside: "publish" | "spend" | undefined;
  work: Omit<Work, "id">;
}

/** Eight numbers in [0, 1), fixed by the arguments. */
export function draw(...keys: (string | number)[]): number[] {
  const bytes = createHash("sha256").update(keys.join("/")).digest();
  return Array.from({ length: 8 }, (_, at) => bytes.readUInt32BE(4 * at) / 2 ** 32);
}

export function pick<Item>(items: readonly Item[], at: number): Item {
  return items[Math.floor(at * items.length)] as Item;
}

const SPENDING_SHARE = 0.04;

export function planCall(seed: number, caller: string, index: number): PlannedCall {
  const [later = 0, which = 0, verb = 0, extra = 0, work = 0, stumble = 0, cost = 0, beside = 0] = draw(
    seed,
    caller,
    index,
  );
  const narrow = index % BURST.every >= BURST.every - BURST.calls;
  const usual = later < 0.03 ? "tool.later" : pick(MIX, which);
  return {
    capability: narrow ? pick(["agent.narrow", "tool.narrow"], (index / BURST.every / 2) % 1) : usual,
    verb: verb < 0.5 ? "invoke" : "dispatch",
    way: narrow ? "crowd" : index % 4 === 0 ? "sdk" : "rest",
    extra: extra < 0.1 ? pick(["twin", "resend", "cancel"] as const, extra / 0.1) : undefined,
    beside: beside < SPENDING_SHARE ? "spend" : beside > 0.98 ? "publish" : undefined,
    work: {
      workMs: Math.floor(work * 30) + (narrow ? 80 : 0),
      cost: cost < 0.2 ? LOWER_COST : COST,
      stumbles: stumble < 0.02,
    },
  };
}

/**
 * The budgets of the agents that spend. Each has its stretch of the run, and room for half of what it will be asked to
 * send, so that limits are being reached under all kinds of fault.
 */
export function planBudgets(calls: number): { calls?: number; cost?: string }[] {
  const agents = Math.min(100, Math.max(2, Math.floor(calls / 1000)));
  const room = Math.ceil((calls * SPENDING_SHARE) / agents / 2);
  return Array.from({ length: agents }, (_, at) =>
    at % 2 === 0 ? { calls: room } : { cost: (room * Number(COST)).toFixed(3) },
  );
}
