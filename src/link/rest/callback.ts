import { type HttpRoute, payloadLimit, readBody, send } from "../../api/http.js";
import { parseCallback } from "../../api/rest/callback-body.js";
import { Refusal } from "../../base/errors.js";
import type { Callbacks } from "../callbacks.js";
import { bearerOf, LIMITS } from "./parts.js";

/** Where a local endpoint that answered 202 reports. */
export function linkCallbackRoute(callbacks: Callbacks): HttpRoute {
  return {
    method: "POST",
    path: "/v1/callback",
    async handle(request, response) {
      const claim = callbacks.claimOf(bearerOf(request));
      if (!claim)
        throw new Refusal("unauthenticated", "Send the call's Reach-Callback-Token as Authorization: Bearer.");
      const { hasRequestId, ...key } = claim;
      const bytes = await readBody(request, LIMITS, payloadLimit(LIMITS));
      const callback = parseCallback(bytes, LIMITS, { callId: key.callId, hasRequestId });
      if (callback.status === "running") {
        const open = callbacks.find(key);
        open?.progress(callback.progress ?? {});
        return send(response, 200, JSON.stringify({ running: !!open, cancel_requested: !!open?.isCancelled }));
      }
      const { contentJson, error, retryable, cost } = callback.result;
      const applied = await callbacks.post(key, {
        outcome: callback.status,
        contentJson: contentJson || undefined,
        error: error && { reason: error.reason, message: error.message },
        retryable,
        cost,
      });
      send(response, 200, JSON.stringify({ applied }));
    },
  };
}
