import { signedWebhookHeaders } from "../../adapters/webhook-signature.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import type { NoticeFormat, NoticeRequest } from "./notice.js";

function requestJson({ id, caller, capability, createdAt, expiresAt, url, payload }: NoticeRequest): JsonObject {
  return {
    ...{ approval_id: id, caller, capability, url },
    created_at: new Date(createdAt).toISOString(),
    expires_at: new Date(expiresAt).toISOString(),
    ...(payload?.intent && { intent: payload.intent }),
    ...(payload?.params && { params: payload.params }),
  };
}

/** JSON for a program, signed as Standard Webhooks describes. */
export const webhookFormat: NoticeFormat = {
  covers: 100,
  shows: 100,
  floodGapMs: 1000,

  write({ id, requests }, { tenant, secret }) {
    const body = stringifyJson({
      type: requests.length > 0 ? "approval.requested" : "approval.test",
      timestamp: new Date(requests.at(-1)?.createdAt ?? Date.now()).toISOString(),
      data: { tenant, requests: requests.map(requestJson) },
    });
    return { headers: signedWebhookHeaders(id, body, [secret as string]), body };
  },

  problemIn: () => undefined,
};
