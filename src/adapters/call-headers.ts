import type { Delivery } from "./adapter.js";
import type { Secret } from "./secret.js";

const RESERVED =
  /^(reach-.*|idempotency-key|traceparent|tracestate|host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te)$/;

/** Whether a lower-case header is Reach's or the transport's. CGI-style servers read `_` as `-`. */
export function isReservedHeader(name: string): boolean {
  return RESERVED.test(name.replaceAll("_", "-"));
}

const PLAIN = /^[\w.:/-]*$/;
const percentEncode = (text: string): string => Buffer.from(text).toString("hex").toUpperCase().replace(/../g, "%$&");

/** A value as a header can carry it: line breaks, other scripts and outer spaces are percent-encoded. */
export function headerValue(text: string): string {
  return PLAIN.test(text) ? text : text.replace(/[^ -~]+|^ | $/g, percentEncode);
}

/** As above, but `%` and `,` too, so that a name always decodes to itself and a list splits safely. */
function headerName(text: string): string {
  return PLAIN.test(text) ? text : text.replace(/[^ -~]+|[%,]|^ | $/g, percentEncode);
}

/**
 * The call's id. A delivery that carries an answer gets a different one, so that the provider does not treat it as a
 * repeat.
 */
export function messageIdOf({ callId, attempt, resumed }: Delivery): string {
  return resumed ? `${callId}.${attempt}.${resumed.number}` : callId;
}

/** What tells a provider which call this is and who made it, as a flat list of names and values. */
export function callHeaders(delivery: Delivery): string[] {
  const headers = [
    "Reach-Request-Id",
    headerName(delivery.requestId),
    "Reach-Agent",
    headerName(delivery.caller),
    "Reach-Tenant",
    headerName(delivery.tenant),
    "Reach-Roles",
    delivery.roles.map(headerName).join(","),
  ];
  const { traceparent, tracestate, callerStatement, callback } = delivery;
  // Middleware that replays answers by this key would give a check the answer about an earlier attempt.
  if (!delivery.isCheck)
    headers.push("Idempotency-Key", headerName(messageIdOf(delivery)), "Reach-Attempt", String(delivery.attempt));
  if (traceparent) headers.push("traceparent", headerValue(traceparent));
  if (tracestate) headers.push("tracestate", headerValue(tracestate));
  if (callerStatement) headers.push("Reach-Caller-Statement", callerStatement);
  if (callback) headers.push("Reach-Callback-Url", headerValue(callback.url), "Reach-Callback-Token", callback.token);
  return headers;
}

/** An endpoint's fixed headers under lower-case names, without any that could be mistaken for Reach's own. */
export function fixedHeaders(headers: Record<string, string> = {}): Record<string, string> {
  const entries = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), headerValue(value)] as const);
  return Object.fromEntries(entries.filter(([name]) => !isReservedHeader(name)));
}

/** Every header of one request, under lower-case names. */
export function allHeaders(
  fixed: Record<string, string> | undefined,
  secret: Secret,
  delivery?: Delivery,
): Record<string, string> {
  const headers = { ...fixedHeaders(fixed), ...secret.headers };
  const flat = delivery ? callHeaders(delivery) : [];
  for (let at = 0; at < flat.length; at += 2) headers[(flat[at] as string).toLowerCase()] = flat[at + 1] as string;
  return headers;
}
