import { Document, visit } from "yaml";
import type { JsonObject } from "../base/json.js";
import { inferEffect } from "./effect.js";
import { OFFER_DEFAULTS } from "./forms/capability-form.js";
import { isJsonSchema } from "./forms/schema-form.js";
import type { CapabilitySpec, Declaration, Overlay, Policy } from "./types.js";

interface Printable extends Omit<Declaration, "origin" | "capability"> {
  capability: Omit<CapabilitySpec, "effect"> & Partial<Pick<CapabilitySpec, "effect">>;
}

/** YAML that loads back to the same values: a document for each declaration, then the rest. Defaults are left out. */
export function printDeclarations(declarations: Printable[], policy?: Policy, overlays?: readonly Overlay[]): string {
  const forms = declarations.map(toToolForm);
  if (policy) forms.push({ policy: toPolicyForm(policy) });
  if (overlays) forms.push({ overlay: new Map(overlays.map(({ match, fields }) => [match, snakeKeys(fields)])) });
  if (forms.length === 0) return "[]\n";
  return forms.map(toYaml).join("---\n");
}

function toYaml(form: object): string {
  const document = new Document(form, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      // Without quotes it would be read as a merge.
      if (node.value === "<<") node.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0 });
}

function toToolForm({ capability, offer, heartbeatTtlSeconds, healthCheck }: Printable): object {
  const { name, title, description, effect, effectInferred, autoRoute, access, ...texts } = capability;
  const { agent, inputSchema, outputSchema, endpoint, check, ...settings } = offer;
  const changed = Object.entries(settings).filter(
    ([key, value]) => value !== (OFFER_DEFAULTS as Record<string, unknown>)[key],
  );
  // Link prints a declaration without the endpoint that its effect was inferred from.
  const isImplied = effectInferred && effect === inferEffect(capability, endpoint);
  return {
    ...toKeys({ name, title, description, effect: isImplied ? undefined : effect, agent, ...texts, autoRoute }),
    ...toKeys({ auth: toKeys({ ...access, required: access.required ? undefined : false }) }),
    ...toKeys({ ...Object.fromEntries(changed), heartbeatTtl: heartbeatTtlSeconds }),
    health_check: healthCheck && snakeKeys(healthCheck),
    endpoint: endpoint && snakeKeys(endpoint),
    check: check === true ? check : check && snakeKeys(check),
    input_schema: inputSchema && unmistakable(inputSchema),
    output_schema: outputSchema && unmistakable(outputSchema),
  };
}

/** A schema that would be read back as shorthand says what it is. */
function unmistakable(schema: JsonObject): JsonObject {
  return isJsonSchema(schema) ? schema : { $schema: "https://json-schema.org/draft/2020-12/schema", ...schema };
}

export function toPolicyForm(policy: Policy): object {
  const eachToKeys = (named: Record<string, object>) =>
    Object.fromEntries(Object.entries(named).map(([name, value]) => [name, toKeys(value)]));
  return toKeys({
    ...policy,
    roles: eachToKeys(policy.roles),
    agents: eachToKeys(policy.agents),
    masks: policy.masks?.map(toKeys),
    exclusions: policy.exclusions.map(toKeys),
  });
}

/** The fields that say something, under the keys that files use. */
function toKeys(fields: object): object {
  const isFilled = (value: unknown) =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== undefined;
  return snakeKeys(Object.fromEntries(Object.entries(fields).filter(([, value]) => isFilled(value))));
}

export function snakeKeys(fields: object): object {
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [snake(key), value]));
}
