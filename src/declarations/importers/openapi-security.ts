import type { JsonObject } from "../../base/json.js";
import { member } from "../path.js";
import { listIn, objectIn } from "./imported.js";
import type { Operation } from "./openapi-request.js";

export interface CredentialNames {
  /** The credential for every operation that takes one. */
  credential?: string;
  /** Credentials by the document's security scheme, which win over `credential`. */
  credentialsByScheme?: Record<string, string>;
}

export interface Security {
  credential?: string;
  /** What the operation asks for and will not get, in the terms of the `credentials` settings. */
  unmet?: string;
  isCredential(parameter: JsonObject): boolean;
}

export function schemesOf(api: JsonObject): JsonObject {
  return objectIn(api.securityDefinitions ?? objectIn(api.components).securitySchemes);
}

export function securityOf({ api, operation }: Operation, names: CredentialNames): Security {
  const scheme = (name: string) => objectIn(schemesOf(api)[name]);
  const declared = operation.security ?? api.security;
  const ways = listIn(declared).map((way) => Object.keys(objectIn(way)));
  const named = ways.flat().map((name) => member(names.credentialsByScheme, name) as string | undefined);
  // Many documents say nothing of the credential that they need; only an empty list says that none is.
  const isOpen = declared !== undefined && ways.flat().length === 0;
  const credential = named.find(Boolean) ?? (isOpen ? undefined : names.credential);
  const isMet = ways.length === 0 || ways.some((way) => way.length <= (credential ? 1 : 0));
  const describe = (way: string[]) => way.map((name) => `${name} (${kindOf(scheme(name))})`).join(" and ");
  return {
    credential,
    unmet: isMet ? undefined : ways.map(describe).join(" or "),
    isCredential: (parameter) =>
      credential !== undefined &&
      ways
        .flat()
        .map(scheme)
        .some((key) => key.in === parameter.in && `${key.name}`.toLowerCase() === `${parameter.name}`.toLowerCase()),
  };
}

function kindOf(scheme: JsonObject): string {
  if (scheme.type === "apiKey")
    return scheme.in === "cookie" ? "type: header, name: Cookie" : `type: ${scheme.in}, name: ${scheme.name}`;
  if (scheme.type === "oauth2" || scheme.type === "openIdConnect") return "type: oauth or bearer";
  return `type: ${String(scheme.scheme ?? scheme.type).toLowerCase()}`;
}
