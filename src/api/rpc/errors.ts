import { Code, ConnectError, type HandlerContext } from "@connectrpc/connect";
import { RefusalSchema } from "../../../gen/reach/v1/errors_pb.js";
import type { Reason, Refusal } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { toRefusal } from "../http.js";
import { refusalMessage } from "../messages.js";

const CODES: Record<Reason, Code> = {
  unauthenticated: Code.Unauthenticated,
  permission_denied: Code.PermissionDenied,
  invalid_request: Code.InvalidArgument,
  no_match: Code.NotFound,
  ambiguous: Code.FailedPrecondition,
  invalid_params: Code.InvalidArgument,
  forbidden_param: Code.InvalidArgument,
  masked_param: Code.InvalidArgument,
  request_id_reused: Code.AlreadyExists,
  no_provider: Code.Unavailable,
  rate_limited: Code.ResourceExhausted,
  budget_exceeded: Code.ResourceExhausted,
  ticket_required: Code.PermissionDenied,
  connection_required: Code.PermissionDenied,
  too_large: Code.ResourceExhausted,
  overloaded: Code.Unavailable,
  index_unavailable: Code.Unavailable,
  store_unavailable: Code.Unavailable,
  acceptance_unknown: Code.Unavailable,
  not_found: Code.NotFound,
  invalid_declaration: Code.InvalidArgument,
  internal: Code.Internal,
};

/** gRPC carries an error in trailers, of which common clients take only 8 KiB. */
const GRPC_ERROR_BYTES = 7000;

export function toConnectError(
  parts: { metrics: Metrics; log: Logger },
  error: unknown,
  context?: Pick<HandlerContext, "signal" | "protocolName">,
): ConnectError {
  if (context?.signal.aborted && error === context.signal.reason) return ConnectError.from(error, Code.Canceled);
  const refusal = toRefusal(parts, error);
  const { message, details } = context?.protocolName === "grpc" ? fitTrailers(refusal) : refusal;
  const detail = {
    desc: RefusalSchema,
    value: refusalMessage({ reason: refusal.reason, requestId: refusal.requestId, details }),
  };
  // Half a surrogate pair, quoted from a request, cannot be encoded for a trailer.
  return new ConnectError(Buffer.from(message).toString(), CODES[refusal.reason], undefined, [detail]);
}

/** Gives up schemas, then descriptions, then list items, until the error is small enough. */
function fitTrailers({ message, details }: Refusal): Pick<Refusal, "message" | "details"> {
  const short = Buffer.byteLength(message) > 700 ? `${Buffer.from(message).toString("utf8", 0, 700)}…` : message;
  const { candidates, fields } = details;
  const steps = [
    details,
    { ...details, candidates: candidates?.map((one) => ({ ...one, inputSchema: undefined })) },
    {
      ...details,
      candidates: candidates?.map((one) => ({ ...one, inputSchema: undefined, description: "" })),
      fields: fields?.slice(0, 5),
    },
  ];
  const fits = (step: object): boolean => 3000 + (Buffer.byteLength(JSON.stringify(step)) * 4) / 3 <= GRPC_ERROR_BYTES;
  return { message: short, details: steps.find(fits) ?? { retryAfterMs: details.retryAfterMs } };
}
