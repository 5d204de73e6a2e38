import { z } from "zod";
import type { Audit } from "../../access/audit.js";
import type { Authenticator } from "../../access/authenticator.js";
import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { Poster } from "../../adapters/poster.js";
import { signedWebhookHeaders } from "../../adapters/webhook-signature.js";
import { messageOf } from "../../base/errors.js";
import { type Loop, startLoop } from "../../base/loop.js";
import { backoffMs } from "../../base/time.js";
import { traceHeaders } from "../../base/trace-context.js";
import { showEvent } from "../../events/events.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { Directory } from "../../stores/directory.js";
import type { ChangeLog, Webhook, WebhookStore } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { Tracing } from "../../telemetry/tracing.js";
import { holdPayload } from "../delivery/attempt.js";
import { retryUntilStored } from "../delivery/results.js";
import type { Admission } from "../intake/admission.js";
import { type CollectionParts, noteCollected } from "./collection.js";
import { eventJson, receiptJson } from "./receipt-json.js";
import { type ShowingParts, showCall } from "./shown.js";
import { WebhookPlaces } from "./webhook-places.js";
import { readWebhook } from "./webhooks.js";

/** The `webhooks:` section of the server's configuration. */
export const webhookSettings = z.strictObject({
  timeout_ms: z.int().positive().max(120_000).default(15_000).describe("How long one try may take."),
  first_retry_ms: z
    .int()
    .positive()
    .default(1000)
    .describe("The wait after the first failure. It doubles, up to an hour."),
  retry_for_seconds: z.number().positive().default(86_400).describe("After this long, a webhook is listed as failed."),
});

const MAX_RETRY_DELAY_MS = 3_600_000;
const IDLE_MS = 2000;
/** How soon to look again when what is due has no place or no memory. */
const FULL_MS = 250;
/** How many webhooks are started together, spread over the agents that have some due, so that none waits for a burst. */
const ROUND = 32;

export interface WebhookSenderParts extends ShowingParts {
  ledger: ChangeLog & WebhookStore & CollectionParts["ledger"];
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  authenticator: Authenticator;
  audit: Audit;
  keys: Keys;
  admission: Admission;
  metrics: Metrics;
  tracing: Tracing;
  log: Logger;
  /** Aborts when shutdown has waited long enough for running calls. */
  halted: AbortSignal;
}

interface TryOutcome {
  /** Absent when it was delivered. */
  error?: string;
  /** Another try cannot help. */
  final?: boolean;
  retryAfterMs?: number;
}

/** Sends the webhooks that the Ledger has due, at least once each. */
export function startWebhookSender(
  parts: WebhookSenderParts,
  poster: Poster,
  settings: z.infer<typeof webhookSettings>,
): Loop {
  const { keys, ledger, metrics, rights } = parts;
  const sending = new Set<Promise<void>>();
  const places = new WebhookPlaces();

  async function post(webhook: Webhook, signal: AbortSignal): Promise<TryOutcome> {
    const { id, tenant, agent, url } = webhook;
    const read = await readWebhook(parts, webhook);
    if ("error" in read) return { error: read.error, final: true };
    const { change, owner } = read;
    const { call, event, at, seq } = change;
    const head = { type: call ? `call.${call.status}` : "event.published", timestamp: new Date(at).toISOString() };
    const data = call
      ? receiptJson(showCall(parts, owner, call))
      : event && eventJson(showEvent(rights, owner, event), seq);
    const body = `${JSON.stringify(head).slice(0, -1)},"data":${data}}`;
    const span = parts.tracing.start("webhook", "client", call?.terms, call?.requestId ?? id);
    const headers = { ...signedWebhookHeaders(id, body, keys.webhookSecrets(tenant, agent)), ...traceHeaders(span) };
    const answer = await poster
      .post({ url, hosts: owner.hosts, headers, body, timeoutMs: settings.timeout_ms, signal })
      .catch(messageOf);
    if (typeof answer === "string") {
      span.end("unreachable");
      return { error: answer };
    }
    const { status, retryAfterMs } = answer;
    const delivered = status >= 200 && status < 300;
    span.end(delivered ? undefined : String(status));
    if (delivered && call) noteCollected(parts, webhook, call);
    // Before the try is recorded, which would let the subscription's next event go.
    if (status === 410) await endSubscription(webhook, owner);
    return delivered ? {} : { error: `The receiver answered ${status}.`, final: status === 410, retryAfterMs };
  }

  async function send(webhook: Webhook, signal: AbortSignal): Promise<void> {
    const { id, attempts } = webhook;
    const { error, final, retryAfterMs = 0 } = await post(webhook, signal);
    metrics.webhooks[error === undefined ? "delivered" : "failed"].inc();
    const backoff = backoffMs(attempts, settings.first_retry_ms, MAX_RETRY_DELAY_MS);
    const delayMs = Math.max(backoff, Math.min(retryAfterMs, MAX_RETRY_DELAY_MS));
    const retry = error === undefined || final ? undefined : { delayMs, forMs: settings.retry_for_seconds * 1000 };
    await retryUntilStored(parts.halted, () =>
      ledger.recordWebhookTry({ tenant: webhook.tenant, id, attempts, error, retry }),
    );
  }

  async function endSubscription({ tenant, agent, subscriptionId: id }: Webhook, owner: Principal): Promise<void> {
    if (!id || !(await retryUntilStored(parts.halted, () => ledger.deleteSubscription({ tenant, agent, id })))) return;
    await parts.audit(owner, { action: "subscription.delete", subject: id, basis: "its receiver answered 410" });
  }

  /** Starts those of an agent's due webhooks that have a place and memory, and says how many. */
  async function startDue(owner: string, most: number, stopped: AbortSignal): Promise<number> {
    const [tenant = "", agent = ""] = owner.split("/");
    const claims: Promise<unknown>[] = [];
    for (const { id, bytes } of await ledger.listDueWebhooks({ owner, limit: Math.min(most, places.free(owner)) })) {
      const freePayload = places.free(owner) > 0 && holdPayload(parts.admission, { tenant, agent }, bytes);
      if (!freePayload) break;
      const leave = places.take(owner);
      const claim = ledger.claimWebhook({ id, holdMs: settings.timeout_ms + 5000 });
      let claimed = false;
      const sent: Promise<void> = claim
        .then(
          (webhook) => {
            claimed = true;
            return webhook && send(webhook, stopped);
          },
          // The loop reports a claim that failed.
          () => {},
        )
        .catch((err) => parts.log.warn({ err, webhook_id: id }, "a webhook's try was not recorded"))
        .finally(() => {
          sending.delete(sent);
          leave();
          freePayload();
          if (claimed) loop.wake();
        });
      sending.add(sent);
      claims.push(claim);
    }
    await Promise.all(claims);
    return claims.length;
  }

  const loop = startLoop("sending webhooks", IDLE_MS, parts.log, async (stopped) => {
    const owners = await ledger.listWebhookOwners();
    const due = owners.flatMap(({ owner, dueInMs }) => (dueInMs <= 0 ? owner : []));
    const ready = places.inTurn(due);
    // The token behind a webhook may have been made on another replica a moment ago.
    if (ready.length > 0) await parts.directory.catchUp().catch(() => parts.authenticator.requireFresh());
    const most = Math.ceil(ROUND / ready.length);
    for (let at = 0; at < ready.length; at += ROUND) {
      const round = ready.slice(at, at + ROUND).map((owner) => startDue(owner, most, stopped));
      // None may still be starting when the loop stops.
      await Promise.allSettled(round);
      if ((await Promise.all(round)).some((started) => started > 0)) return 0;
    }
    return owners.reduce((soonest, { dueInMs }) => Math.min(soonest, dueInMs > 0 ? dueInMs : FULL_MS), IDLE_MS);
  });
  ledger.signals.on(SIGNAL.webhookDue, loop.wake);
  return {
    wake: loop.wake,
    async stop() {
      await loop.stop();
      await Promise.all(sending);
    },
  };
}
