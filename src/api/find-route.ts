import { decodePart, type HttpRequest, type HttpRoute } from "./http.js";

/** The route with its decoded groups or, if there is none, the methods that the path does take. */
export type FoundRoute<Route> = { route: Route; groups: string[] } | { route?: undefined; allowed: string[] };

export function createRouteFinder<Route extends Pick<HttpRoute, "method" | "path">>(
  routes: Route[],
): (request: HttpRequest) => FoundRoute<Route> {
  const exact = new Map<string, Route[]>();
  for (const route of routes) {
    if (typeof route.path === "string") exact.set(route.path, [...(exact.get(route.path) ?? []), route]);
  }
  const patterns = routes.filter((route) => typeof route.path !== "string");

  return (request) => {
    const url = request.url ?? "";
    const query = url.indexOf("?");
    const path = query < 0 ? url : url.slice(0, query);
    const method = request.method === "HEAD" ? "GET" : request.method;
    const found = exact.get(path) ?? patterns.filter((route) => (route.path as RegExp).test(path));
    const route = found.find((one) => one.method === method || one.method === "*");
    if (!route) return { allowed: found.map((one) => one.method) };
    const groups = typeof route.path === "string" ? [] : (route.path.exec(path) as string[]).slice(1).map(decodePart);
    return { route, groups };
  };
}
