import { isDeepStrictEqual } from "node:util";
import { isLocal } from "./forms/endpoint-form.js";
import type { Report } from "./path.js";
import { placeholdersOf } from "./placeholders.js";
import type { OfferSpec } from "./types.js";

/** What a check endpoint is sent. */
export const CHECK_PARAMS = ["call_id", "attempt"];

/** Reports a `check` that could never give a true answer. `local`: the file is Link's. */
export function reportUnusableCheck({ check, endpoint }: OfferSpec, local: boolean, report: Report): void {
  if (check === undefined) return;
  const refuse = (message: string): void => report(["check"], message);
  if (check === true) {
    if (endpoint || local)
      refuse("must say where to ask, such as {url: ...}; only an instance that dials in says true");
    return;
  }
  if (!endpoint && !local) refuse("needs an `endpoint`; an instance that dials in gives its SDK a check handler");
  else if (!local && isLocal(check)) refuse(`is a local ${check.type} endpoint, which only Link serves`);
  else if (endpoint?.type === "sql" || endpoint?.type === "websocket")
    refuse(`cannot be used with a ${endpoint.type} endpoint, which is not told which attempt it runs`);
  else if (isDeepStrictEqual(withoutHeaders(check), endpoint && withoutHeaders(endpoint)))
    refuse("is the same as `endpoint`, which would take each check for a call");
  for (const { path, param, spell } of placeholdersOf(check)) {
    if (CHECK_PARAMS.includes(param)) continue;
    report(["check", ...path], `uses ${spell(param)}, but a check gets only ${CHECK_PARAMS.map(spell).join(" and ")}`);
  }
}

function withoutHeaders(endpoint: object): object {
  return { ...endpoint, headers: undefined, credential: undefined };
}
