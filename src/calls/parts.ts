import type { Authenticator } from "../access/authenticator.js";
import type { Consent } from "../access/consent.js";
import type { Keys } from "../access/keys.js";
import type { RateLimit } from "../access/rate-limit.js";
import type { Contexts } from "../context/context.js";
import type { RegistryParts } from "../registry/parts.js";
import type { Assistant } from "../routing/assistant/assistant.js";
import type { Router } from "../routing/types.js";
import type { Logger } from "../telemetry/log.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Tracing } from "../telemetry/tracing.js";
import type { Health } from "./delivery/health.js";
import type { Admission } from "./intake/admission.js";
import type { Learning } from "./intake/learning.js";

/** What the operations on calls work with. */
export interface CallParts extends RegistryParts {
  router: Router;
  authenticator: Authenticator;
  rateLimit: RateLimit;
  consent: Consent;
  keys: Keys;
  contexts: Contexts;
  health: Health;
  admission: Admission;
  assistant: Assistant;
  learning: Learning;
  metrics: Metrics;
  tracing: Tracing;
  log: Logger;
  nameFallback: boolean;
  /** The holder of the attempts that this process sends to endpoints. */
  replica: string;
  /** Where endpoints reach this server. */
  publicUrl(): string;
  /** Throws a Refusal while the server takes no new calls, as when its disk is nearly full. */
  checkIntake(): void;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
}
