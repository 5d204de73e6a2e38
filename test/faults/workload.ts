import { createHash } from "node:crypto";

export const MAX_ATTEMPTS = 3;

/** Short deadlines, so that what a fault has stranded ends within the run. */
const TERMS = { timeout_ms: 3000, max_attempts: MAX_ATTEMPTS, max_concurrency: 64 };

export const DIALLED = [
  { name: "agent.once", description: "A handler whose effect must not repeat", idempotent: false, ...TERMS },
  { name: "agent.again", description: "A handler that is safe to repeat", idempotent: true, ...TERMS },
];
export const ENDPOINTS = [
  { name: "tool.once", description: "An endpoint whose effect must not repeat", idempotent: false, ...TERMS },
  { name: "tool.again", description: "An endpoint that is safe to repeat", idempotent: true, ...TERMS },
  { name: "tool.later", description: "An endpoint that answers 202 and calls back", idempotent: false, ...TERMS },
];

const MIX = ["agent.once", "tool.once", "agent.once", "tool.once", "agent.again", "tool.again"];

/** What a provider is asked to do. */
export interface Work {
  id: string;
  workMs: number;
  /** The first attempt fails after its effect, in a way that invites a retry. */
  stumbles: boolean;
}

export interface PlannedCall extends Omit<Work, "id"> {
  capability: string;
  verb: "invoke" | "dispatch";
  /** `twin`: sent to two replicas at once. `resend`: sent again after its answer. */
  extra: "twin" | "resend" | "cancel" | undefined;
}

/** Eight numbers in [0, 1), fixed by the arguments. */
export function draw(...keys: (string | number)[]): number[] {
  const bytes = createHash("sha256").update(keys.join("/")).digest();
  return Array.from({ length: 8 }, (_, at) => bytes.readUInt32BE(4 * at) / 2 ** 32);
}

export function pick<Item>(items: readonly Item[], at: number): Item {
  return items[Math.floor(at * items.length)] as Item;
}

export function planCall(seed: number, caller: string, index: number): PlannedCall {
  const [later = 0, which = 0, verb = 0, extra = 0, work = 0, stumble = 0] = draw(seed, caller, index);
  return {
    capability: later < 0.05 ? "tool.later" : pick(MIX, which),
    verb: verb < 0.5 ? "invoke" : "dispatch",
    extra: extra < 0.15 ? pick(["twin", "resend", "cancel"] as const, extra / 0.15) : undefined,
    workMs: Math.floor(work * 30),
    stumbles: stumble < 0.02,
  };
}
