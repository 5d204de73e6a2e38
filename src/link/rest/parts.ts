import { type HttpRequest, header } from "../../api/http.js";
import { limitSettings } from "../../base/limits.js";
import type { Logger } from "../../telemetry/log.js";
import type { Callbacks } from "../callbacks.js";
import type { Outbox } from "../outbox/outbox.js";
import type { Upstream } from "../upstream.js";

export interface RestParts {
  /** Link's own address. */
  url: string;
  /** Any of these lets a caller act as Link's agent. */
  tokens: string[];
  outbox: Outbox;
  upstream: Upstream;
  callbacks: Callbacks;
  log: Logger;
}

/** The server's default limits, since Link must answer while it cannot ask. */
export const LIMITS = limitSettings.parse({});

export function bearerOf(request: HttpRequest): string {
  return header(request, "authorization")?.replace(/^bearer +/i, "") ?? "";
}
