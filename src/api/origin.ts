import type { TLSSocket } from "node:tls";
import { type HttpRequest, header } from "./http.js";

/** The address that the client says it used. It may be false, so it is only ever sent back to that same client. */
export function originOf(request: HttpRequest): string | undefined {
  const host = header(request, ":authority") ?? header(request, "host") ?? "";
  const secure =
    (request.socket as TLSSocket).encrypted || /^https\b/i.test(header(request, "x-forwarded-proto") ?? "");
  return URL.parse(`${secure ? "https" : "http"}://${host}`)?.origin;
}
