import type { Route } from "./admission/admit.js";
import type { Domain } from "./domain.js";
import { send } from "./http.js";

/** The routes that need no token. None shows anything of a tenant. */
export function probeRoutes(domain: Domain): Route[] {
  const { metrics } = domain;

  function readGauges(): void {
    const { matcher, available } = domain.router.status();
    metrics.admitted.set(domain.admission.total.calls);
    metrics.receivers.set(domain.receivers.count);
    metrics.openBreakers.set(domain.health.openBreakers());
    metrics.staleness.set(domain.directory.stalenessMs() / 1000);
    metrics.indexAvailable.set(Number(available));
    metrics.degraded.set(Number(!available || matcher === "words"));
    metrics.ready.set(Number(domain.notReady() === undefined));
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
        const reason = domain.notReady();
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
        send(response, 200, JSON.stringify(domain.keys.jwks), { "cache-control": "max-age=300" }),
    },
  ];
}
