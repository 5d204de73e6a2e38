import type { TLSSocket } from "node:tls";
import { type HttpRequest, header } from "./http.js";

/** The address by which the client says that it came. It may be false, so it is only ever told back to that client. */
export function originOf(request: HttpRequest): string | undefined {
  const host = header(request, ":authority") ?? header(request, "host") ?? "";
  const secure =
    (request.socket as TLSSocket).encrypted || /^https\b/i.test(header(request, "x-forwarded-proto") ?? "");
  return URL.parse(`${secure ? "https" : "http"}://${host}`)?.origin;
}
