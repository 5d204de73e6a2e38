import {
  type CompleteRequest,
  CompleteRequestSchema,
  type ProgressRequest,
  ProgressRequestSchema,
} from "../../../gen/reach/v1/callback_pb.js";
import { Refusal } from "../../base/errors.js";
import { isJsonObject, type JsonObject, stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { invalidField, parseJsonBody, toMessage } from "./bodies.js";

const STATUSES = ["running", "success", "failed", "cancelled"] as const;

export type Callback =
  | { status: "running"; progress: ProgressRequest["progress"] }
  | { status: "success" | "failed" | "cancelled"; result: CompleteRequest };

/** The call that a callback's token is for. */
export interface TokenCall {
  callId: string;
  hasRequestId(requestId: string): boolean;
}

/** The body of /v1/callback, on the server and on Link. One that names another call is `permission_denied`. */
export function parseCallback(bytes: Buffer, limits: Limits, call: TokenCall): Callback {
  const {
    status: given,
    content,
    call_id: callId,
    request_id: requestId,
    ...body
  } = parseJsonBody(bytes, limits, "content");
  const fitsRequest = requestId == null || (typeof requestId === "string" && call.hasRequestId(requestId));
  if ((callId ?? call.callId) !== call.callId || !fitsRequest) {
    throw new Refusal("permission_denied", "The token is for another call than the one that the body names.");
  }
  const named = given ?? impliedStatus(body, content !== undefined);
  if (named === undefined) throw invalidField("The body", "must have content, error or progress");
  const status = STATUSES.find((one) => one === named);
  if (!status) throw invalidField("status", `must be one of ${STATUSES.join(", ")}`);
  if (status === "running") return { status, progress: toMessage(ProgressRequestSchema, body).progress };

  const { error = null, cost } = body;
  const result = toMessage(CompleteRequestSchema, {
    ...body,
    outcome: status,
    error: isJsonObject(error) || error === null ? error : { message: error },
    cost: cost == null ? null : String(cost),
  });
  result.contentJson = content === undefined ? "" : stringifyJson(content);
  return { status, result };
}

function impliedStatus({ error, progress }: JsonObject, hasContent: boolean): string | undefined {
  if (error != null) return "failed";
  return hasContent ? "success" : progress != null ? "running" : undefined;
}
