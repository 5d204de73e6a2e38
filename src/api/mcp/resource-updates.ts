import { Refusal } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import { hasEnded } from "../../calls/model/states.js";
import { cancelCall } from "../../calls/receipts/receipts.js";
import type { ShownCall } from "../../calls/receipts/shown.js";
import { MOST_WATCHED_URIS, WATCH_METHOD } from "../../declarations/mcp-features.js";
import { mayCall } from "../../registry/catalogue.js";
import { followCall, PROGRESS_POLL_MS } from "../follow-call.js";
import type { McpExchange } from "./exchange.js";
import { resourceLocator } from "./locate.js";
import { requestFor } from "./source-calls.js";
import { isEnabled } from "./sources.js";

/** Each holds one of its offer's slots, of which one agent must not take all. */
const MOST_WATCHES_OF_AN_AGENT = 16;
const START_MS = 10_000;
const EXPIRY_MS = 15 * 60_000;
const RESTART_MS = { first: 1000, last: 60_000 };

const watchCounts = new Map<string, number>();

/** The URIs of one source: as the client wrote them, and as the source does. */
interface Watched {
  source: string;
  uris: string[];
  own: string[];
}

/**
 * Subscribes to resources through one long call to each source, which runs with the agent's own rights and credential.
 * Resolves with the URIs whose subscriptions stand, and tells of their updates until the signal aborts.
 */
export async function followResources(
  exchange: McpExchange,
  uris: string[],
  signal: AbortSignal,
  tell: (uri: string) => void,
): Promise<string[]> {
  const locate = resourceLocator(exchange);
  const bySource = new Map<string, Watched>();
  for (const uri of [...new Set(uris)].slice(0, MOST_WATCHED_URIS)) {
    const located = await locate(uri).catch(() => undefined);
    if (!located) continue;
    const watched = bySource.get(located.source) ?? { source: located.source, uris: [], own: [] };
    bySource.set(located.source, watched);
    watched.uris.push(uri);
    watched.own.push(located.own);
  }
  const started = [...bySource.values()].map(
    (watched) =>
      new Promise<string[]>((resolve) => {
        keepWatching(exchange, watched, signal, () => resolve(watched.uris), tell)
          .catch((err) => exchange.parts.log.error({ err }, "a subscription to a resource failed"))
          .then(() => resolve([]));
      }),
  );
  return (await Promise.all(started)).flat();
}

/** Ends at once if the first call does not come to stand. */
async function keepWatching(
  exchange: McpExchange,
  watched: Watched,
  signal: AbortSignal,
  onStanding: () => void,
  tell: (uri: string) => void,
): Promise<void> {
  const agent = `${exchange.principal.tenant}/${exchange.principal.agent}`;
  const count = watchCounts.get(agent) ?? 0;
  if (count >= MOST_WATCHES_OF_AN_AGENT) return;
  watchCounts.set(agent, count + 1);
  try {
    let waitMs = 0;
    let standing: string | undefined;
    let counts: string[] = [];
    function onReport({ callId, attempt, progress }: ShownCall): void {
      const now = progress?.message?.split(",") ?? [];
      const isNew = standing !== `${callId}/${attempt}`;
      // Nothing tells what changed between two calls, so the client is asked to read everything again.
      const hasGap = isNew && standing !== undefined;
      if (isNew) counts = [];
      for (const [at, uri] of watched.uris.entries()) if (hasGap || now[at] !== (counts[at] ?? "0")) tell(uri);
      [standing, counts, waitMs] = [`${callId}/${attempt}`, now, 0];
      onStanding();
    }
    do {
      await watchOnce(exchange, watched, signal, onReport).catch((error) => {
        if (!(error instanceof Refusal)) throw error;
      });
      waitMs = Math.min(waitMs * 2 || RESTART_MS.first, RESTART_MS.last);
    } while (standing !== undefined && (await pause(waitMs, signal)));
  } finally {
    const left = (watchCounts.get(agent) as number) - 1;
    if (left > 0) watchCounts.set(agent, left);
    else watchCounts.delete(agent);
  }
}

async function watchOnce(
  exchange: McpExchange,
  { source, own }: Watched,
  signal: AbortSignal,
  onReport: (call: ShownCall) => void,
): Promise<void> {
  const { parts, principal } = exchange;
  const request = requestFor(exchange, source, { method: WATCH_METHOD, uris: own });
  let call = await parts.intake.dispatch(principal, { ...request, expiresInMs: EXPIRY_MS });
  const follow = (waitMs: number) => followCall(exchange, call, { waitMs, pollMs: PROGRESS_POLL_MS, signal });
  const isReporting = (): boolean => call.status === "running" && call.progress?.message !== undefined;
  try {
    for await (call of follow(START_MS)) if (isReporting()) break;
    if (!isReporting()) return;
    onReport(call);
    for await (call of follow(EXPIRY_MS)) {
      const capability = parts.catalogue.get(principal.tenant, source);
      if (!capability || !isEnabled(capability) || !mayCall(exchange.principal, capability)) return;
      if (isReporting()) onReport(call);
    }
  } finally {
    if (!hasEnded(call.status)) await cancelCall(parts, principal, { callId: call.callId });
  }
}
