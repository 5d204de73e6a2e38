import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { foldKey as fold } from "./fold-key.js";
import { formatPath } from "./path.js";

const MOST_REPORTED = 20;

/**
 * Finds forbidden fields at any depth. `spellings` gives every name of a field. A name with dots, `user.role`, also
 * means `role` inside `user`.
 */
export function createForbiddenFinder(
  forbidden: string[],
  spellings: (name: string) => string[],
): (params: JsonObject) => string[] {
  const names = (name: string) => new Set(spellings(name).map(fold));
  const chains = forbidden.flatMap((name) => [
    [names(name)],
    ...(name.includes(".") ? [name.split(".").map(names)] : []),
  ]);
  const lastNames = new Set(chains.flatMap((chain) => [...(chain.at(-1) ?? [])]));

  function isForbidden(path: (string | number)[]): boolean {
    const keys = path.filter((step) => typeof step === "string").map(fold);
    return chains.some((chain) => chain.every((step, at) => step.has(keys.at(at - chain.length) ?? "")));
  }

  function search(value: Json, path: (string | number)[], found: string[]): string[] {
    const steps = Array.isArray(value) ? value.keys() : isJsonObject(value) ? Object.keys(value) : [];
    for (const step of steps) {
      if (found.length === MOST_REPORTED) break;
      path.push(step);
      const child = (value as JsonObject)[step] as Json;
      if (typeof step === "string" && lastNames.has(fold(step)) && isForbidden(path)) found.push(formatPath(path));
      else if (typeof child === "object") search(child, path, found);
      path.pop();
    }
    return found;
  }

  return (params) => (chains.length === 0 ? [] : search(params, [], []));
}
