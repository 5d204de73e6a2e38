import { CompleteRequestSchema, ProgressRequestSchema } from "../../../gen/reach/v1/callback_pb.js";
import { type HttpRoute, send } from "../../api/http.js";
import { invalid, readJsonBody, toMessage } from "../../api/rest/bodies.js";
import { Refusal } from "../../base/errors.js";
import { isJsonObject, stringifyJson } from "../../base/json.js";
import type { Callbacks } from "../callbacks.js";
import { bearerOf, LIMITS } from "./parts.js";

/** Where a local endpoint that answered 202 reports. It takes the same bodies as the server's. */
export function callbackRoute(callbacks: Callbacks): HttpRoute {
  return {
    method: "POST",
    path: "/v1/callback",
    async handle(request, response) {
      const key = callbacks.keyOf(bearerOf(request));
      if (!key) throw new Refusal("unauthenticated", "Send the call's Reach-Callback-Token as Authorization: Bearer.");
      const {
        status: given,
        content,
        call_id,
        request_id: _,
        ...body
      } = await readJsonBody(request, LIMITS, "content");
      if ((call_id ?? key.callId) !== key.callId) {
        throw new Refusal("permission_denied", "The token is for another call than the one that the body names.");
      }
      const { error = null, cost, progress } = body;
      const status = given ?? (error ? "failed" : content !== undefined ? "success" : progress && "running");
      if (status === "running") {
        const open = callbacks.find(key);
        open?.progress(toMessage(ProgressRequestSchema, body).progress ?? {});
        return send(response, 200, JSON.stringify({ running: !!open, cancel_requested: !!open?.isCancelled }));
      }
      if (status !== "success" && status !== "failed" && status !== "cancelled") {
        throw invalid("status", "must be one of running, success, failed, cancelled");
      }
      const message = toMessage(CompleteRequestSchema, {
        ...body,
        error: isJsonObject(error) || error === null ? error : { message: error },
        cost: cost == null ? null : String(cost),
        outcome: status,
      });
      const applied = await callbacks.post(key, {
        outcome: status,
        contentJson: content === undefined ? undefined : stringifyJson(content),
        error: message.error && { reason: message.error.reason, message: message.error.message },
        retryable: message.retryable,
        cost: message.cost,
      });
      send(response, 200, JSON.stringify({ applied }));
    },
  };
}
