import type { Principal } from "../../access/principal.js";
import type { CallHistory, WebhookStore } from "../../stores/ledger/ledger.js";
import { type Call, type HistoryEntry, startOf } from "../model/call.js";

export interface CallTimeline {
  timeline: HistoryEntry[];
  children: Call[];
}

export interface TimelineParts {
  ledger: CallHistory & WebhookStore;
}

/** What happened to a call, and the calls made from inside it that the asker may see. */
export async function readTimeline({ ledger }: TimelineParts, principal: Principal, call: Call): Promise<CallTimeline> {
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
  const children = await ledger.listChildren(call.callId);
  return {
    timeline: timeline.sort((a, b) => a.at - b.at),
    children: children.filter((child) => principal.admin || child.caller === principal.agent),
  };
}
