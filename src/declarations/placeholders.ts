import { nearNames } from "./names.js";
import { createParamsChecker } from "./params.js";
import type { Path, Report } from "./path.js";
import { createGraph, describing } from "./schemas/graph.js";
import { ARGUMENT_SLOT, dialectOf, paramOfSlot, sqlTokens, URL_SLOT } from "./slots.js";
import type { Endpoint, OfferSpec } from "./types.js";

interface Placeholder {
  path: Path;
  param: string;
  spell(param: string): string;
}

const braced = (param: string): string => `{${param}}`;

/** Reports each placeholder of the endpoint that no call could fill, since its param is never delivered. */
export function reportDeadPlaceholders(offer: OfferSpec, report: Report): void {
  const checker = createParamsChecker(offer, {});
  for (const { path, param, spell } of offer.endpoint ? placeholdersOf(offer.endpoint) : []) {
    const refuse = (why: string, meant?: string): void =>
      report(["endpoint", ...path], `uses ${spell(param)}, ${why}`, meant && spell(meant));
    const { unused, renamed, forbidden } = checker.check({ [param]: "" });
    if (forbidden.length > 0) refuse("which forbidden_params forbids");
    else if (Object.hasOwn(renamed, param))
      refuse("which is an alias, delivered under its field's name", renamed[param]);
    else if (unused.length > 0) {
      const schema = offer.inputSchema ?? {};
      const listed = describing([schema], createGraph(schema)).flatMap((top) => Object.keys(top.properties ?? {}));
      const meant = nearNames(param, listed, 1)[0]?.name;
      const asText = path[0] === "argv" && !meant ? `; for the text itself, write {${braced(param)}}` : "";
      refuse(`which input_schema does not list${asText}`, meant);
    }
  }
}

export function placeholdersOf(endpoint: Endpoint): Placeholder[] {
  switch (endpoint.type) {
    case "http":
      return [...endpoint.url.matchAll(URL_SLOT)].map(([, name = ""]) => ({
        path: ["url"],
        param: paramOfSlot(endpoint.parameters, name),
        spell: braced,
      }));
    case "command":
      return endpoint.argv.flatMap((argument, at) =>
        [...argument.matchAll(ARGUMENT_SLOT)].flatMap(([, , param]) =>
          param && at > 0 ? { path: ["argv", at], param, spell: braced } : [],
        ),
      );
    case "sql": {
      const names = [...sqlTokens(endpoint.query, dialectOf(endpoint.url))].flatMap(({ groups }) => groups?.name ?? []);
      return [...new Set(names)].map((param) => ({ path: ["query"], param, spell: (name) => `:${name}` }));
    }
    default:
      return [];
  }
}
