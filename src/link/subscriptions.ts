import type { Event } from "../../gen/reach/v1/event_pb.js";
import { pause } from "../base/time.js";
import type { Connection } from "../sdk/connection.js";
import { classify, retryDelayMs } from "../sdk/failure.js";
import { watchful } from "../sdk/streams.js";
import type { Logger } from "../telemetry/log.js";
import type { Subscription } from "./link-file.js";
import type { LocalHttp } from "./local-http.js";
import type { Store } from "./store.js";

const POST_TIMEOUT_MS = 30_000;

/** Posts a capability's events to a local URL, in order and at least once. The cursor on disk moves after each 2xx. */
export async function followSubscription(
  { connection, store, http, log }: { connection: Connection; store: Store; http: LocalHttp; log: Logger },
  { capability, url }: Subscription,
  signal: AbortSignal,
): Promise<void> {
  const saved = "select cursor from cursors where capability = ? and url = ?";
  let cursor = store.get<{ cursor: string }>(saved, capability, url)?.cursor ?? "";
  const open = (stream: AbortSignal) => connection.rpc.event.subscribe({ capability, cursor }, { signal: stream });

  async function post(body: string): Promise<void> {
    for (let failures = 0; !signal.aborted; failures++) {
      const problem = await http.send(url, AbortSignal.timeout(POST_TIMEOUT_MS), body);
      if (problem === undefined) return;
      if (failures === 0) log.warn(`An event of ${capability} waits for its endpoint. ${problem}`);
      await pause(retryDelayMs(failures), signal);
    }
  }

  for (let failures = 0; !signal.aborted; failures++) {
    let failure: unknown;
    let isOpen = false;
    try {
      for await (const message of watchful(open, signal)) {
        if (message.gap) log.warn(`Some events of ${capability} aged out before Link could read them`);
        if (message.event) await post(eventJson(message.event, message.cursor));
        if (signal.aborted) return;
        if (message.cursor && message.cursor !== cursor) {
          cursor = message.cursor;
          await store.write(() => store.run("replace into cursors values (?, ?, ?)", capability, url, cursor));
        }
        if (!isOpen) log.info(`Subscribed to ${capability}`);
        isOpen = true;
        failures = 0;
      }
    } catch (thrown) {
      if (signal.aborted) return;
      const { error } = classify(thrown, connection.url);
      if (failures === 1) log.warn(`The subscription to ${capability} will resume when it can: ${error.message}`);
      failure = error;
    }
    await pause(retryDelayMs(failures, failure), signal);
  }
}

/** As a webhook spells it. The data goes in as the text that it is, so that no number is rounded. */
function eventJson({ eventId, capability, type, publisher, dataJson }: Event, cursor: string): string {
  const fields = JSON.stringify({ event_id: eventId, capability, type, publisher, cursor });
  return `${fields.slice(0, -1)},"data":${dataJson || "null"}}`;
}
