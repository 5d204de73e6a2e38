import { Refusal } from "../base/errors.js";
import type { Logger } from "../telemetry/log.js";
import type { Metrics } from "../telemetry/metrics.js";
import { type AdmitParts, createAdmitter, type Route } from "./admission/admit.js";
import { discardBody } from "./discard.js";
import { createRouteFinder } from "./find-route.js";
import { type HttpRequest, type HttpResponse, toRefusal } from "./http.js";
import { isMcpPath, mcpChallenge } from "./oauth/metadata.js";
import { sendRefusal } from "./rest/errors.js";

export interface FrontParts extends AdmitParts {
  metrics: Metrics;
  log: Logger;
  publicUrl: (request?: HttpRequest) => string;
}

/** The handler of the one port: finds a request's route, runs it through admission, and answers for what is thrown. */
export function createFront(
  parts: FrontParts,
  routes: Route[],
): (request: HttpRequest, response: HttpResponse) => void {
  parts.log.debug({ routes: routes.map(({ method, path }) => `${method} ${path}`) }, "serving routes");
  const find = createRouteFinder(routes);
  const admit = createAdmitter(parts);

  function fail(request: HttpRequest, response: HttpResponse, error: unknown): void {
    const refusal = toRefusal(parts, error);
    if (response.headersSent) response.destroy();
    else if (refusal.reason === "unauthenticated" && isMcpPath(request.url)) {
      const challenge = mcpChallenge(
        parts.publicUrl(request),
        request.url as string,
        "authorization" in request.headers,
      );
      sendRefusal(response, refusal, 401, { "www-authenticate": challenge });
    } else sendRefusal(response, refusal);
  }

  function serve(request: HttpRequest, response: HttpResponse): void {
    const found = find(request);
    if (found.route) {
      admit(found.route, request, response, found.groups).catch((error) => fail(request, response, error));
      return;
    }
    discardBody(request);
    if (found.allowed.length === 0)
      throw new Refusal("not_found", "Nothing is served at this path. /openapi.json lists the REST surface.");
    const allow = found.allowed.join(", ");
    sendRefusal(response, new Refusal("invalid_request", `This path takes ${allow}.`), 405, { allow });
  }

  return (request, response) => {
    try {
      serve(request, response);
    } catch (error) {
      fail(request, response, error);
    }
  };
}
