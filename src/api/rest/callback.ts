import { Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { type CallbackParts, callOfToken, reportProgress, reportResult } from "../../calls/delivery/callbacks.js";
import type { Call } from "../../calls/model/call.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { Route } from "../admission/admit.js";
import { header, send } from "../http.js";
import { toOutcome } from "../rpc/callback.js";
import { invalidField } from "./bodies.js";
import { type Callback, parseCallback } from "./callback-body.js";

export interface CallbackRouteParts extends CallbackParts {
  limits: Limits;
  metrics: Metrics;
  log: Logger;
}

/** Where an endpoint that answered 202 reports. Its token names the call, so the body need not. */
export function callbackRoute(parts: CallbackRouteParts): Route {
  function parse(bytes: Buffer, { callId, requestId }: Call): Callback {
    try {
      return parseCallback(bytes, parts.limits, { callId, hasRequestId: (named) => named === requestId });
    } catch (error) {
      if (error instanceof Refusal && error.reason === "permission_denied") {
        parts.metrics.staleResults.inc();
        parts.log.info({ call_id: callId, request_id: requestId }, "ignored a result that names another call");
      }
      throw error;
    }
  }

  return {
    method: "POST",
    path: "/v1/callback",
    async handle(request, response, _, { takeBody }) {
      const token = header(request, "authorization")?.replace(/^bearer +/i, "") ?? "";
      const { call, attempt } = await callOfToken(parts, token);
      const callback = parse(takeBody(), call);
      if (callback.status === "running") {
        const { running, cancelRequested } = await reportProgress(parts, call, attempt, callback.progress);
        return send(response, 200, JSON.stringify({ running, cancel_requested: cancelRequested }));
      }
      const { applied, rejection } = await reportResult(parts, call, attempt, toOutcome(callback.result));
      if (rejection)
        throw invalidField("content", `was rejected, and the call has failed. ${rejection.message.replace(/\.$/, "")}`);
      send(response, 200, JSON.stringify({ applied }));
    },
  };
}
