import { dereference } from "@readme/openapi-parser";
import { messageOf, UserError } from "../../base/errors.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { member, pointerSteps } from "../path.js";
import { listIn, objectIn, UnimportableError } from "./imported.js";
import { createFileReferrer } from "./openapi-files.js";

const BROKEN = "x-reach-broken-reference";
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/**
 * Replaces each reference by its target, in place, so the result may hold cycles. Given the document's `path`, it
 * follows references to the files in and below its folder. Nothing is ever fetched.
 */
export async function resolveDocument(document: Json, path?: string): Promise<JsonObject> {
  const api = objectIn(document);
  const version = stringifyJson(api.openapi ?? api.swagger).replaceAll('"', "");
  if (!/^(2|3\.[01])(\.|$)/.test(version.replace(/^3$/, "3.0"))) {
    const found = version === "null" ? 'has no "openapi" or "swagger" key' : `is of version ${version}`;
    throw new UserError(`The document ${found}; Reach imports Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1.`);
  }
  await prepareReferences(api, path);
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

/**
 * Makes every reference point inside `api`. The parser would reject the whole document for one bad reference, so a bad
 * one is marked instead, and only the operations that use it fail.
 */
async function prepareReferences(api: JsonObject, path: string | undefined): Promise<void> {
  const referrer = createFileReferrer(api, path);
  const written = new Map<JsonObject, string>();
  const faults = new Map<JsonObject, string>();
  const fileOf = new Map<object, string | undefined>([[api, path]]);
  for (const [container, file] of fileOf as Map<JsonObject, string | undefined>) {
    spellOutReferences(container);
    for (const [key, child] of Object.entries(container)) {
      if (child instanceof ExactNumber) container[key] = JSON_NUMBER.test(child.text) ? child : Number(child.text);
      else if (typeof child === "object" && child !== null && !fileOf.has(child)) fileOf.set(child, file);
    }
    if (typeof container.$ref !== "string") continue;
    written.set(container, container.$ref);
    try {
      const { pointer, source } = await referrer(container.$ref, file);
      container.$ref = pointer;
      if (source && !fileOf.has(source.content)) fileOf.set(source.content, source.path);
    } catch (error) {
      if (!(error instanceof UnimportableError)) throw error;
      faults.set(container, error.message);
    }
  }
  for (const [container, reference] of written) {
    const fault = faults.get(container) ?? faultOf(container.$ref as string, api);
    if (fault !== undefined) faults.set(container, `its $ref "${reference}" ${fault}`);
  }
  for (const [container, fault] of faults) {
    container[BROKEN] = fault;
    delete container.$ref;
  }
}

function spellOutReferences(container: JsonObject): void {
  // The parser would let these keywords replace those of the target, and so lose its fields.
  if (typeof container.$ref === "string" && (container.properties || Array.isArray(container.required))) {
    container.allOf = [{ $ref: container.$ref }, ...listIn(container.allOf)];
    delete container.$ref;
  }
  const mapping = objectIn(objectIn(container.discriminator).mapping);
  for (const [value, target] of Object.entries(mapping)) {
    if (typeof target === "string" && /[#/]|\.(ya?ml|json)$/.test(target)) mapping[value] = { $ref: target };
  }
}

function faultOf(reference: string, api: JsonObject): string | undefined {
  const followed = new Set<unknown>();
  function follow(pointer: string): unknown {
    return pointerSteps(decodeURIComponent(pointer.slice(1))).reduce<unknown>((holder, step) => {
      let at = holder;
      // A pointer may lead through another reference.
      while (member(at, step) === undefined && !followed.has(at)) {
        const next = member(at, "$ref");
        if (typeof next !== "string" || !next.startsWith("#")) break;
        followed.add(at);
        at = follow(next);
      }
      return member(at, step);
    }, api);
  }
  try {
    const target = follow(reference);
    return target === undefined || target === api ? "points to nothing" : undefined;
  } catch {
    return "is not a valid pointer";
  }
}

/** A part of the resolved document that an operation needs. Throws if its reference led nowhere. */
export function needed(value: Json | undefined): JsonObject {
  if (!isJsonObject(value)) return {};
  if (typeof value[BROKEN] === "string") throw new UnimportableError(value[BROKEN]);
  if (typeof value.$ref === "string") throw new UnimportableError(`its $ref "${value.$ref}" only leads back to itself`);
  return value;
}
