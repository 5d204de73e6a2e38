import { type Client, ProtocolError } from "@modelcontextprotocol/client";
import { Wakeup } from "../../base/signals.js";
import { textsIn } from "../../declarations/importers/imported.js";
import type { Delivery, DeliveryControl, Outcome } from "../adapter.js";
import { until, withStop } from "../signals.js";

/**
 * A watch ends after this time, so that it does not run on if its reader has died. A reader that is still there starts
 * a new one.
 */
const WATCH_MS = 10 * 60_000;
const KEEP_ALIVE_MS = 20_000;

interface Watch {
  uris: string[];
  onUpdate(uri: string): void;
}

/** Several callers share a stdio server, and the older revision has one subscription to a URI for all of them. */
const watchesByClient = new WeakMap<Client, Set<Watch>>();

/**
 * Subscribes to the call's `uris` until it is cancelled. Its progress is how often each has been updated, such as
 * `0,2,1`, so a reader that misses a report misses no update. The first report says that the subscription stands.
 */
export function watchResources(
  client: Client,
  { params, timeoutMs }: Delivery,
  control: DeliveryControl,
  headers: Record<string, string> | undefined,
): Promise<Outcome> {
  const uris = textsIn(params.uris);
  const counts = uris.map(() => 0);
  const news = new Wakeup();
  const watch: Watch = {
    uris,
    onUpdate(updated) {
      for (const [at, uri] of uris.entries()) {
        if (updated === uri || updated.startsWith(uri.endsWith("/") ? uri : `${uri}/`)) (counts[at] as number)++;
      }
      news.trigger();
    },
  };
  const watches = watchesOf(client).add(watch);
  const isModern = client.getProtocolEra() === "modern";

  return withStop(control, async (signal) => {
    let endsAt = performance.now() + WATCH_MS;
    const done = new AbortController();
    try {
      if (isModern) {
        const opening = client.listen({ resourceSubscriptions: uris }, { signal: done.signal });
        const { closed, honoredFilter } = await until(signal, opening);
        if (!honoredFilter.resourceSubscriptions?.length) throw new ProtocolError(-32601, "It takes no subscriptions.");
        void closed.then(() => {
          endsAt = 0;
          news.trigger();
        });
      } else {
        // Only one request carries the call's headers, which is enough to notice that the session was lost.
        for (const [at, uri] of uris.entries())
          await client.subscribeResource({ uri }, { signal, headers: at === 0 ? headers : undefined });
      }
      while (!signal.aborted && performance.now() < endsAt) {
        control.progress({ message: counts.join() });
        const isQuiet = !(await news.wait(Math.min(KEEP_ALIVE_MS, timeoutMs / 3), signal));
        // This is the only way to notice that a server of the older revision has restarted.
        if (isQuiet && !isModern && !signal.aborted) await client.ping({ signal });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      done.abort();
      watches.delete(watch);
      const unwanted = isModern ? [] : uris.filter((uri) => ![...watches].some((other) => other.uris.includes(uri)));
      for (const uri of unwanted) client.unsubscribeResource({ uri }).catch(() => {});
    }
    return { kind: "success", contentJson: JSON.stringify(counts.join()) };
  });
}

function watchesOf(client: Client): Set<Watch> {
  const known = watchesByClient.get(client);
  if (known) return known;
  const watches = new Set<Watch>();
  watchesByClient.set(client, watches);
  client.setNotificationHandler("notifications/resources/updated", ({ params }) => {
    for (const watch of watches) watch.onUpdate(params.uri);
  });
  return watches;
}
