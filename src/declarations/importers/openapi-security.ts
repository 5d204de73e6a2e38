import type { JsonObject } from "../../base/json.js";
import { member } from "../path.js";
import { listIn, objectIn, textIn } from "./imported.js";
import type { Operation } from "./openapi-request.js";

export interface CredentialNames {
  /** The credential for every operation that takes one. */
  credential?: string;
  /** Credentials by the document's security scheme, which win over `credential`. */
  credentialsByScheme?: Record<string, string>;
  /** The parameters that the credential stands in for, although the document does not say so. */
  credentialParam?: string[];
}

export interface Security {
  credential?: string;
  /** What the operation asks for and will not get, in the terms of the `credentials` settings. */
  unmet?: string;
  isCredential(parameter: JsonObject): boolean;
}

export const TOKEN_NAME = /^(x-)?((access|auth|api|private|bearer|oauth)[-_]?token|token|api[-_]?key)$/i;
/** A description such as "The auth token to revoke" means an ordinary param, not the credential. */
const SPEAKS_OF_ACCESS = /\b(auth(entication|orization)? token|your api (key|token)|requires scope)\b(?! to )/i;

/**
 * Finds the parameters that repeat the credential although no security scheme names them. A name such as `token` is
 * not enough, since it may be a page's or a device's: the document must also say so, or ask for it nearly everywhere.
 */
export function createTokenFinder(api: JsonObject): (parameter: JsonObject) => boolean {
  const operations = Object.values(objectIn(api.paths)).flatMap((item) =>
    Object.entries(objectIn(item))
      .filter(([method]) => /^(get|put|post|delete|patch)$/.test(method))
      .map(([, operation]) => [...listIn(objectIn(item).parameters), ...listIn(objectIn(operation).parameters)]),
  );
  const counts = new Map<string, number>();
  const keyOf = ({ name, description }: JsonObject): string => `${name} ${textIn(description) ?? ""}`;
  for (const parameter of operations.flat().map(objectIn)) {
    if (parameter.in === "path" || parameter.required !== true) continue;
    counts.set(keyOf(parameter), (counts.get(keyOf(parameter)) ?? 0) + 1);
  }
  return (parameter) => {
    if (!TOKEN_NAME.test(String(parameter.name))) return false;
    const description = textIn(parameter.description);
    const count = counts.get(keyOf(parameter)) ?? 0;
    const isEverywhere = count > operations.length / 2 && (count >= 3 || !description);
    return isEverywhere || SPEAKS_OF_ACCESS.test(description ?? "");
  };
}

export function schemesOf(api: JsonObject): JsonObject {
  return objectIn(api.securityDefinitions ?? objectIn(api.components).securitySchemes);
}

export function securityOf(
  { api, operation }: Operation,
  names: CredentialNames,
  isToken: Security["isCredential"],
): Security {
  const scheme = (name: string) => objectIn(schemesOf(api)[name]);
  const declared = operation.security ?? api.security;
  const ways = listIn(declared).map((way) => Object.keys(objectIn(way)));
  const named = ways.flat().map((name) => member(names.credentialsByScheme, name) as string | undefined);
  // Many documents say nothing of the credential that they need; only an empty list says that none is.
  const isOpen = declared !== undefined && ways.flat().length === 0;
  const credential = named.find(Boolean) ?? (isOpen ? undefined : names.credential);
  const isMet = ways.length === 0 || ways.some((way) => way.length <= (credential ? 1 : 0));
  const describe = (way: string[]) => way.map((name) => `${name} (${kindOf(scheme(name))})`).join(" and ");
  const isSchemeKey = (parameter: JsonObject): boolean =>
    ways
      .flat()
      .map(scheme)
      .some((key) => key.in === parameter.in && `${key.name}`.toLowerCase() === `${parameter.name}`.toLowerCase());
  return {
    credential,
    unmet: isMet ? undefined : ways.map(describe).join(" or "),
    isCredential: (parameter) => credential !== undefined && (isSchemeKey(parameter) || isToken(parameter)),
  };
}

function kindOf(scheme: JsonObject): string {
  if (scheme.type === "apiKey")
    return scheme.in === "cookie" ? "type: header, name: Cookie" : `type: ${scheme.in}, name: ${scheme.name}`;
  if (scheme.type === "oauth2" || scheme.type === "openIdConnect") return "type: oauth or bearer";
  return `type: ${String(scheme.scheme ?? scheme.type).toLowerCase()}`;
}
