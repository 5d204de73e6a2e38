import { Refusal } from "../base/errors.js";
import type { Domain } from "./domain.js";
import { decodePart, type HttpRequest, type HttpResponse, type HttpRoute, toRefusal } from "./http.js";
import { sendRefusal } from "./rest/errors.js";

/** The handler of the one port: finds a request's route, and answers for whatever that throws. */
export function createFront(
  domain: Domain,
  routes: HttpRoute[],
): (request: HttpRequest, response: HttpResponse) => void {
  domain.log.debug({ routes: routes.map(({ method, path }) => `${method} ${path}`) }, "serving routes");
  const exact = new Map<string, HttpRoute[]>();
  for (const route of routes) {
    if (typeof route.path === "string") exact.set(route.path, [...(exact.get(route.path) ?? []), route]);
  }
  const patterns = routes.filter((route) => typeof route.path !== "string");

  async function serve(request: HttpRequest, response: HttpResponse): Promise<void> {
    const url = request.url ?? "";
    const query = url.indexOf("?");
    const path = query < 0 ? url : url.slice(0, query);
    const method = request.method === "HEAD" ? "GET" : request.method;
    const found = exact.get(path) ?? patterns.filter((route) => (route.path as RegExp).test(path));
    const route = found.find((one) => one.method === method || one.method === "*");
    if (route) {
      const groups = typeof route.path === "string" ? [] : (route.path.exec(path) as string[]).slice(1).map(decodePart);
      return route.handle(request, response, groups);
    }
    if (found.length === 0)
      throw new Refusal("not_found", "Nothing is served at this path. /openapi.json lists the REST surface.");
    const allow = found.map((one) => one.method).join(", ");
    sendRefusal(response, new Refusal("invalid_request", `This path takes ${allow}.`), 405, { allow });
  }

  return (request, response) => {
    serve(request, response).catch((error) => {
      const refusal = toRefusal(domain, error);
      if (response.headersSent) response.destroy();
      else sendRefusal(response, refusal);
    });
  };
}
