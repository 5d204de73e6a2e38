import { nearNames } from "../declarations/names.js";
import type { Exclusion } from "../declarations/types.js";
import type { Routable, RouteQuery } from "./types.js";

export type Narrowing = Pick<RouteQuery, "domain" | "tags" | "exclusions">;

const fold = (text: string): string => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
const LATIN = /[\p{Script=Latin}\d]/u;

/** The exclusion rules that the intent sets off. */
export function excludedBy({ intent, exclusions }: RouteQuery): Exclusion[] {
  if (exclusions.length === 0) return exclusions;
  const folded = fold(intent);
  return exclusions.filter((rule) => rule.whenIntentHas.some((phrase) => hasPhrase(folded, fold(phrase))));
}

/** "one" is not in "everyone", while Chinese has no spaces to go by. */
function hasPhrase(text: string, phrase: string): boolean {
  const joined = (a = "", b = ""): boolean => LATIN.test(a) && LATIN.test(b);
  for (let at = text.indexOf(phrase); at >= 0 && phrase; at = text.indexOf(phrase, at + 1)) {
    if (!joined(text[at - 1], phrase[0]) && !joined(phrase.at(-1), text[at + phrase.length])) return true;
  }
  return false;
}

/** A sentence to add when no capability that the caller may call has the domain; else nothing. */
export function unknownDomain(domain: string | undefined, domains: string[]): string {
  const known = new Set(domains);
  if (!domain || known.has(domain)) return "";
  const [near] = nearNames(domain, known, 1);
  const listed = [...known].sort().slice(0, 10).join(", ");
  const advice = near ? `did you mean ${near.name}?` : listed ? `try one of ${listed}.` : "leave it out.";
  return ` None has the domain ${domain}; ${advice}`;
}

export function narrows({ domain, tags, exclusions }: Narrowing): boolean {
  return Boolean(domain || tags?.length || exclusions.length);
}

export function survives(
  capability: Pick<Routable, "name" | "domain" | "tags">,
  { domain, tags, exclusions }: Narrowing,
): boolean {
  const tagged = (tag: string): boolean => capability.tags.includes(tag);
  return (
    (!domain || capability.domain === domain) &&
    (tags ?? []).every(tagged) &&
    !exclusions.some((rule) => rule.dropTags.some(tagged) || rule.dropCapabilities.includes(capability.name))
  );
}
