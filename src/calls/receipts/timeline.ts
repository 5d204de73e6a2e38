import type { WebhookStore } from "../../stores/ledger/ledger.js";
import { type HistoryEntry, startOf } from "../model/call.js";
import type { ShownCall } from "./shown.js";

export interface TimelineParts {
  ledger: WebhookStore;
}

/** What happened to a call, in order. */
export async function readTimeline({ ledger }: TimelineParts, call: ShownCall): Promise<HistoryEntry[]> {
  const { startedAt, endedAt, error } = call;
  const timeline: HistoryEntry[] = [
    { at: call.acceptedAt, event: "accepted", detail: `${call.caller} to ${call.capability}` },
  ];
  for (const entry of call.history.filter(({ event, at }) => event === "requeued" && at <= (startedAt ?? at))) {
    if (entry.started) timeline.push(entry.started);
    timeline.push(entry);
  }
  const start = startOf(call);
  if (start && !timeline.some(({ detail }) => detail === start.detail)) timeline.push(start);
  timeline.push(...call.history.filter((entry) => !timeline.includes(entry)));
  if (endedAt !== undefined)
    timeline.push({ at: endedAt, event: call.status, detail: error ? `${error.reason}: ${error.message}` : "" });

  for (const webhook of (await ledger.listWebhooks({ tenant: call.tenant, lane: call.callId, limit: 10 })).reverse()) {
    const { id, status, attempts, lastError, lastTryAt, createdAt } = webhook;
    const detail = `${id} ${status}, tries: ${attempts}${lastError ? `; ${lastError}` : ""}`;
    timeline.push({ at: lastTryAt ?? createdAt, event: "webhook", detail });
  }
  return timeline.sort((a, b) => a.at - b.at);
}
