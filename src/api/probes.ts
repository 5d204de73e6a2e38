import type { Keys } from "../access/keys.js";
import { RECEIPT_KEYS_PATH } from "../base/signed-receipt.js";
import type { Health } from "../calls/delivery/health.js";
import type { Receivers } from "../calls/delivery/receivers.js";
import type { Admission } from "../calls/intake/admission.js";
import type { Router } from "../routing/types.js";
import type { Metrics } from "../telemetry/metrics.js";
import type { Route } from "./admission/admit.js";
import { send } from "./http.js";

export interface ProbeParts {
  router: Router;
  keys: Keys;
  health: Health;
  admission: Admission;
  metrics: Metrics;
  receivers: Receivers;
  /** Why this replica should get no new calls; `undefined` when it is ready. */
  notReady: () => string | undefined;
  /** How long this replica has been out of touch with the Directory. */
  stalenessMs: () => number;
  isSafeFromFailover: () => boolean;
}

/** The routes that need no token. None shows anything of a tenant. */
export function probeRoutes(parts: ProbeParts): Route[] {
  const { metrics } = parts;

  function readGauges(): void {
    const { matcher, available } = parts.router.status();
    metrics.admitted.set(parts.admission.total.calls);
    metrics.receivers.set(parts.receivers.count);
    metrics.openBreakers.set(parts.health.openBreakers());
    metrics.staleness.set(parts.stalenessMs() / 1000);
    metrics.indexAvailable.set(Number(available));
    metrics.degraded.set(Number(!available || matcher === "words"));
    metrics.failoverSafe.set(Number(parts.isSafeFromFailover()));
    metrics.ready.set(Number(parts.notReady() === undefined));
  }

  return [
    {
      method: "GET",
      kind: "anonymous",
      path: "/healthz",
      handle: (_, response) => send(response, 200, '{"status":"ok"}'),
    },
    {
      method: "GET",
      kind: "anonymous",
      path: "/readyz",
      handle(_, response) {
        const reason = parts.notReady();
        send(response, reason ? 503 : 200, JSON.stringify({ status: reason ? "not_ready" : "ready", reason }));
      },
    },
    {
      method: "GET",
      kind: "anonymous",
      path: "/metrics",
      async handle(_, response) {
        readGauges();
        send(response, 200, await metrics.registry.metrics(), { "content-type": metrics.registry.contentType });
      },
    },
    {
      method: "GET",
      kind: "anonymous",
      path: "/.well-known/jwks.json",
      handle: (_, response) =>
        send(response, 200, JSON.stringify(parts.keys.jwks()), { "cache-control": "max-age=300" }),
    },
    {
      method: "GET",
      kind: "anonymous",
      path: RECEIPT_KEYS_PATH,
      handle: (_, response) => send(response, 200, parts.keys.receiptKeysJson(), { "cache-control": "no-cache" }),
    },
  ];
}
