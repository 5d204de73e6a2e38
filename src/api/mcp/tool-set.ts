import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import { CAPABILITY_NAME } from "../../declarations/names.js";
import type { HttpRequest } from "../http.js";

const MOST_PATTERNS = 200;

export function queryOf({ url = "" }: HttpRequest): URLSearchParams {
  return new URL(url, "http://reach").searchParams;
}

/** A tool set is one of plain tools. */
export function showsPlainTools(request: HttpRequest): boolean {
  const query = queryOf(request);
  return query.has("tools") || query.has("only");
}

/** The agent with no rights beyond the URL's `only`, so that every list, search and call keeps to the set. */
export function withinToolSet(principal: Principal, request: HttpRequest): Principal {
  const lists = request.url?.includes("only") ? queryOf(request).getAll("only") : [];
  if (lists.length === 0) return principal;
  const only = lists.flatMap((list) => list.split(",")).flatMap((pattern) => pattern.trim() || []);
  const isValid = only.every((pattern) => CAPABILITY_NAME.test(pattern.replaceAll("*", "x")));
  if (isValid && only.length > 0 && only.length <= MOST_PATTERNS) return { ...principal, only };
  throw new Refusal(
    "invalid_request",
    `In the server's URL, \`only\` takes 1 to ${MOST_PATTERNS} names or patterns, as in ?only=orders.*,mail.send`,
  );
}
