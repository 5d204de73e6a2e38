import type { Principal } from "../access/principal.js";
import type { ChangeLog } from "../stores/ledger/ledger.js";
import { SIGNAL, TOPIC } from "../stores/ledger/signals.js";

// What an MCP client's stream hears from any replica. Nothing of it is stored. Each `on` gives the function that stops it.

export interface NoticeParts {
  ledger: Pick<ChangeLog, "signals" | "signal">;
}

/** A provider announces a change to its resources or prompts by any event under that capability. */
export function onListChange({ ledger }: NoticeParts, tenant: string, name: string, listener: () => void): () => void {
  const keys = [SIGNAL.listChanged(tenant, name), SIGNAL.topic(tenant, TOPIC.events(name))];
  return stopAll(keys.map((key) => ledger.signals.on(key, listener)));
}

export function onOwnListChange(
  { ledger }: NoticeParts,
  { tenant, agent }: Principal,
  feature: string,
  listener: () => void,
): () => void {
  return ledger.signals.on(SIGNAL.ownListChanged(tenant, agent, feature), listener);
}

/** A request's wish that its session's stream change a subscription. No field holds a slash. */
export interface SubscriptionChange {
  id: string;
  session: string;
  change: string;
  encodedUri: string;
}

export function sendChange({ ledger }: NoticeParts, { id, session, change, encodedUri }: SubscriptionChange): void {
  ledger.signal(SIGNAL.mcpSubscribe + [id, session, change, encodedUri].join("/"));
}

export function onChange({ ledger }: NoticeParts, listener: (wanted: SubscriptionChange) => void): () => void {
  return ledger.signals.on(SIGNAL.mcpSubscribe, (key) => {
    const [, id = "", session = "", change = "", encodedUri = ""] = key.split("/");
    listener({ id, session, change, encodedUri });
  });
}

export function sendOutcome({ ledger }: NoticeParts, id: string, isDone: boolean): void {
  ledger.signal(SIGNAL.mcpSubscribed(id, isDone));
}

export function onOutcome({ ledger }: NoticeParts, id: string, listener: (isDone: boolean) => void): () => void {
  return stopAll(
    [true, false].map((isDone) => ledger.signals.on(SIGNAL.mcpSubscribed(id, isDone), () => listener(isDone))),
  );
}

function stopAll(stops: (() => void)[]): () => void {
  return () => {
    for (const stop of stops) stop();
  };
}
