import { dereference } from "@readme/openapi-parser";
import { messageOf, UserError } from "../../base/errors.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { member, pointerSteps } from "../path.js";
import { objectIn, UnimportableError } from "./imported.js";

const BROKEN = "x-reach-broken-reference";
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** Replaces each reference by its target, in place, so the result may hold cycles. Nothing is fetched or opened. */
export async function resolveDocument(document: Json): Promise<JsonObject> {
  const api = objectIn(document);
  const version = stringifyJson(api.openapi ?? api.swagger).replaceAll('"', "");
  if (!/^(2|3\.[01])(\.|$)/.test(version.replace(/^3$/, "3.0"))) {
    const found = version === "null" ? 'has no "openapi" or "swagger" key' : `is of version ${version}`;
    throw new UserError(`The document ${found}; Reach imports Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1.`);
  }
  markBrokenReferences(api);
  // The parser insists on quoted, three-part versions, which people often leave out.
  if (version.startsWith("2")) api.swagger = "2.0";
  else api.openapi = version.startsWith("3.1") ? "3.1.0" : "3.0.3";
  api.info = { title: "", version: "" };
  api.paths ??= {};
  try {
    return (await dereference(api as never, { resolve: { external: false, file: false } })) as JsonObject;
  } catch (cause) {
    throw new UserError(`The document cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** The parser gives up on the whole document at one bad reference. Marked instead, it fails only those that use it. */
function markBrokenReferences(api: JsonObject): void {
  const containers = new Set<object>([api]);
  for (const container of containers as Set<JsonObject>) {
    for (const [key, child] of Object.entries(container)) {
      if (child instanceof ExactNumber) container[key] = JSON_NUMBER.test(child.text) ? child : Number(child.text);
      else if (typeof child === "object" && child !== null) containers.add(child);
    }
    const fault = typeof container.$ref === "string" ? faultOf(container.$ref, api) : undefined;
    if (fault === undefined) continue;
    container[BROKEN] = `its $ref "${container.$ref}" ${fault}`;
    delete container.$ref;
  }
}

function faultOf(reference: string, api: JsonObject): string | undefined {
  if (!reference.startsWith("#")) return "is outside the document; bundle the document into one file first";
  let target: unknown;
  try {
    target = pointerSteps(decodeURIComponent(reference.slice(1))).reduce<unknown>(member, api);
  } catch {
    return "is not a valid pointer";
  }
  return target === undefined || target === api ? "points to nothing" : undefined;
}

/** A part of the resolved document that an operation needs. Throws if its reference led nowhere. */
export function needed(value: Json | undefined): JsonObject {
  if (!isJsonObject(value)) return {};
  if (typeof value[BROKEN] === "string") throw new UnimportableError(value[BROKEN]);
  if (typeof value.$ref === "string") throw new UnimportableError(`its $ref "${value.$ref}" only leads back to itself`);
  return value;
}
