import type { Budgets } from "../access/budgets.js";
import type { Tokens } from "../access/tokens.js";
import type { Receivers } from "../calls/delivery/receivers.js";
import type { Intake } from "../calls/intake/intake.js";
import type { CallParts } from "../calls/parts.js";

/** All that a way in may use. */
export interface Domain extends CallParts {
  intake: Intake;
  receivers: Receivers;
  tokens: Tokens;
  budgets: Budgets;
  /** Why this replica should get no new calls; `undefined` when it is ready. */
  notReady(): string | undefined;
  /** Aborts when shutdown starts to drain: streams end, so that their clients move to another replica. */
  draining: AbortSignal;
}
