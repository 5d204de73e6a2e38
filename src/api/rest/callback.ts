import { CompleteRequestSchema, ProgressRequestSchema } from "../../../gen/reach/v1/callback_pb.js";
import { Refusal } from "../../base/errors.js";
import { isJsonObject, type JsonObject, stringifyJson } from "../../base/json.js";
import { callOfToken, reportProgress, reportResult } from "../../calls/reports.js";
import type { Route } from "../admission/admit.js";
import type { Domain } from "../domain.js";
import { header, send } from "../http.js";
import { toEnding } from "../rpc/callback.js";
import { invalid, parseJsonBody, toMessage } from "./bodies.js";

const STATUSES = ["running", "success", "failed", "cancelled"];

/** Where an endpoint that answered 202 reports. Its token names the call, so the body need not. */
export function callbackRoute(domain: Domain): Route {
  return {
    method: "POST",
    path: "/v1/callback",
    async handle(request, response, _, { takeBody }) {
      const {
        status: given,
        content,
        call_id,
        request_id,
        ...body
      } = parseJsonBody(takeBody(), domain.limits, "content");
      const { call, attempt } = await callOfToken(
        domain,
        header(request, "authorization")?.replace(/^bearer +/i, "") ?? "",
      );
      if ((call_id ?? call.callId) !== call.callId || (request_id ?? call.requestId) !== call.requestId) {
        domain.metrics.staleResults.inc();
        domain.log.info(
          { call_id: call.callId, request_id: call.requestId },
          "ignored a result that names another call",
        );
        throw new Refusal("permission_denied", "The token is for another call than the one that the body names.");
      }
      const status = given ?? impliedStatus(body, content !== undefined);
      if (status === undefined) throw invalid("The body", "must have content, error or progress");
      if (typeof status !== "string" || !STATUSES.includes(status))
        throw invalid("status", `must be one of ${STATUSES.join(", ")}`);

      if (status === "running") {
        const { running, cancelRequested } = await reportProgress(
          domain,
          call,
          attempt,
          toMessage(ProgressRequestSchema, body).progress,
        );
        return send(response, 200, JSON.stringify({ running, cancel_requested: cancelRequested }));
      }
      const { error = null, cost } = body;
      const message = toMessage(CompleteRequestSchema, {
        ...body,
        outcome: status,
        error: isJsonObject(error) || error === null ? error : { message: error },
        cost: cost == null ? null : String(cost),
      });
      message.contentJson = content === undefined ? "" : stringifyJson(content);
      const { applied, rejection } = await reportResult(domain, call, attempt, toEnding(message));
      if (rejection)
        throw invalid("content", `was rejected, and the call has failed. ${rejection.message.replace(/\.$/, "")}`);
      send(response, 200, JSON.stringify({ applied }));
    },
  };
}

function impliedStatus({ error, progress }: JsonObject, hasContent: boolean): string | undefined {
  if (error != null) return "failed";
  return hasContent ? "success" : progress != null ? "running" : undefined;
}
