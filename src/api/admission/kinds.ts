import type { Allowance } from "../../calls/intake/admission.js";

export interface KindRules {
  allowance: Allowance;
  /**
   * What happens to a request past the agent's rate limit. `refuse`: it is refused before its body is read. `intake`:
   * intake refuses it, after looking for an earlier send. `wait`: it waits. If this is unset, only the agent's share of
   * the main thread limits it.
   */
  pastRate?: "refuse" | "intake" | "wait";
  /** Its answer may be large and come from a store, so only a few of an agent's are loaded at once. */
  loads?: true;
  /**
   * It may do a lot of work after it has loaded its data, which no turn measures. So each agent may have only one under
   * way.
   */
  alone?: true;
  /** A running call depends on it: it is taken while the mirror is stale, and does not wait for unread answers. */
  urgent?: true;
  /** It never carries a payload. */
  small?: true;
}

const RULES = {
  /** A request that starts a call. */
  call: { allowance: "work", pastRate: "intake" },
  /** Other new work that counts against the agent's rate limit. */
  work: { allowance: "work", pastRate: "refuse" },
  /** A read of the catalogue. It makes its answer after it has asked the Ledger which capabilities are failing. */
  catalogue: { allowance: "work", pastRate: "refuse", loads: true, alone: true },
  /** Declarations, up to `limits.apply_bytes`. */
  files: { allowance: "work", pastRate: "wait" },
  /** The kind of every route and method that names none. */
  other: { allowance: "other", pastRate: "wait", loads: true },
  /** A report, an export, or a read that parses stored payloads. */
  report: { allowance: "other", pastRate: "wait", loads: true, alone: true },
  result: { allowance: "results", urgent: true },
  /** Whatever keeps an instance or an attempt alive. */
  heartbeat: { allowance: "heartbeats", urgent: true, small: true },
  /** A cancel or a revocation. */
  cancel: { allowance: "cancels", loads: true, small: true },
  /** A request without a token, charged to its address. */
  anonymous: { allowance: "anonymous", small: true },
} satisfies Record<string, KindRules>;

/** What a request is to admission. */
export type Kind = keyof typeof RULES;

export const KINDS: Record<Kind, KindRules> = RULES;
