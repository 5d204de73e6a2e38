import { createRouteFinder, type FoundRoute } from "../../api/find-route.js";
import { type HttpRequest, type HttpResponse, type HttpRoute, send } from "../../api/http.js";
import { sendRefusal } from "../../api/rest/errors.js";
import { Refusal } from "../../base/errors.js";
import type { RestParts } from "./parts.js";
import { REST_ONLY, RPC_PATH, refuseRpc } from "./refuse-rpc.js";

/** The handler of Link's port. The routes, and the validator behind them, are loaded when first asked for. */
export function createLinkFront(parts: RestParts): (request: HttpRequest, response: HttpResponse) => void {
  let finder: Promise<(request: HttpRequest) => FoundRoute<HttpRoute>> | undefined;

  async function serve(request: HttpRequest, response: HttpResponse): Promise<void> {
    const [path = ""] = (request.url ?? "").split("?", 1);
    if (path === "/healthz" || path === "/readyz") {
      const reach = parts.upstream.isOnline ? "online" : "offline";
      return send(response, 200, JSON.stringify({ status: "ok", reach, waiting: parts.outbox.waiting().dispatches }));
    }
    if (RPC_PATH.test(path)) return refuseRpc(request, response);
    finder ??= import("./routes.js").then(({ linkRoutes }) => createRouteFinder(linkRoutes(parts)));
    const found = (await finder)(request);
    if (found.route) return found.route.handle(request, response, found.groups);
    if (found.allowed.length === 0) throw new Refusal("not_found", REST_ONLY);
    const allow = found.allowed.join(", ");
    sendRefusal(response, new Refusal("invalid_request", `This path takes ${allow}.`), 405, { allow });
  }

  return (request, response) => {
    serve(request, response).catch((error) => {
      if (error instanceof Refusal) return sendRefusal(response, error);
      parts.log.error({ err: error }, "A request failed");
      sendRefusal(response, new Refusal("internal", "Link failed to handle the request. The cause is in its log."));
    });
  };
}
