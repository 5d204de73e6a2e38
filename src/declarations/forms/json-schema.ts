import { z } from "zod";
import type { JsonObject } from "../../base/json.js";
import { CHECK_TYPES } from "../types.js";
import { agentForm, OFFER_DEFAULTS, toolForm } from "./capability-form.js";
import { ENDPOINT_FORMS } from "./endpoint-form.js";
import { SPELLINGS } from "./fields.js";
import { overlayForm } from "./overlay-form.js";
import { policyForm } from "./policy-form.js";

/** What an editor and the reference show for a key of the tool, agent and overlay forms. */
const MEANINGS: Record<string, string> = {
  name: "The name that callers use.",
  tool_id: "The name, where `name` is the title.",
  title: "A short heading, for people and for routing.",
  description: "What it does, for people and for routing.",
  domain: "A group that a request can narrow by.",
  tags: "Labels that a request or an exclusion can narrow by.",
  example_queries: "Intents that should reach it. A write runs unconfirmed for exactly these wordings.",
  not_for: "Intents that should not reach it.",
  written_examples: "Model-written intents, which count for ranking only.",
  effect: "What a wrong call would cost: read, write or destructive. By default it is inferred.",
  auto_route: "true lets a confident match run this write; false lets it run only by name.",
  retention_seconds:
    "Erases a call's payloads this long after it ends, collected or not. It holds for calls accepted from now on, and never extends `retention.receipts_days`.",
  retention_after_collection_seconds:
    "Erases a call's payloads this long after its caller has first been sent the result. With 0, a lost reply can lose the result.",
  auth: "A caller needs one of its `roles`, and its `scope`. With neither, a scope must match the name.",
  auth_required: "false opens it to every agent of the tenant.",
  input_schema: "Its params, as JSON Schema or as shorthand such as {order_id: string}.",
  output_schema: "What a success must hold.",
  aliases: "Other names for each param.",
  forbidden_params: "Fields that refuse a call, at any depth and in any spelling, so `is_admin` covers `isAdmin`.",
  accepts_intent: "Whether it takes an intent that comes with no params. By default agents do, and tools do not.",
  idempotent: "Whether Reach may repeat a call that may have run. The default is false.",
  timeout_ms: `The deadline of one attempt. The default is ${OFFER_DEFAULTS.timeoutMs}.`,
  max_attempts: `How often an idempotent offer may be sent one call. The default is ${OFFER_DEFAULTS.maxAttempts}.`,
  qps: "The most calls a second. By default there is no limit.",
  max_concurrency: `The most calls at once. The default is ${OFFER_DEFAULTS.maxConcurrency}.`,
  cost_per_call: "What budgets count for a call: a decimal with up to nine digits on each side of the point.",
  reliability: "The expected share of successes, until some are observed.",
  context_fields: "The fields of a context that the provider may read.",
  requires_ticket: "Whether a call needs someone's approval.",
  endpoint: "Where calls go. Without one, the provider connects to Reach, as the SDKs do.",
  check: "Where Reach asks what became of a call whose answer was lost.",
  upstream: "With `trusted: true`, an MCP server's changes to this tool go live without review.",
  agent: "The provider, as a name or as {name, version}. By default it is named after the capability.",
  agent_id: "The provider's name.",
  version: "The offer's version. The default is 1.",
  weight:
    "This offer's part of the calls, against the other offers' weights. With 0, it gets only calls that pin its version. With none, it stands in when no weighted offer can serve.",
  endpoint_hint: "An address that is shown to operators, and never called.",
  heartbeat_ttl: "Seconds that an instance stays alive without a heartbeat. The default is 15.",
  health_check:
    "For Link: a `url` that must answer 2xx, or an `argv` that must exit with 0, every `interval_ms` (5000).",
};

const LINK_SECTIONS = ["mcpServers", "servers", "inputs", "mcp", "credentials", "subscriptions", "outbox"];

const ref = (name: string): JsonObject => ({ $ref: `#/definitions/${name}` });

/**
 * This way an editor reports only the mistakes in the form that was meant. With a union it would report those of every
 * form.
 */
function when(condition: JsonObject, schema: JsonObject, otherwise: JsonObject | boolean = true): JsonObject {
  // biome-ignore lint/suspicious/noThenProperty: it is JSON Schema's keyword
  return { if: condition, then: schema, else: otherwise };
}

function schemaOf(form: z.ZodType): JsonObject {
  const { $schema: _, ...schema } = z.toJSONSchema(form, {
    target: "draft-7",
    io: "input",
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      // Editors differ in how they read the Unicode classes of these patterns.
      delete jsonSchema.pattern;
      // Zod takes every key with a `preprocess` for optional.
      if (zodSchema instanceof z.ZodObject) {
        const { shape } = zodSchema;
        jsonSchema.required = Object.keys(shape).filter((key) => !shape[key].safeParse(undefined).success);
      }
      const spelling = SPELLINGS.get(zodSchema)?.({ ...jsonSchema } as JsonObject);
      if (!spelling) return;
      for (const key of Object.keys(jsonSchema)) delete jsonSchema[key];
      Object.assign(jsonSchema, spelling);
    },
  });
  return schema as JsonObject;
}

/** Adds the meaning of each key, and `keys`. */
function described(schema: JsonObject, keys: Record<string, JsonObject> = {}): JsonObject {
  const properties = Object.entries({ ...(schema.properties as Record<string, JsonObject>), ...keys }).map(
    ([key, value]) => [key, key in MEANINGS ? { description: MEANINGS[key], ...value } : value],
  );
  return { ...schema, properties: Object.fromEntries(properties) };
}

function endpointOf(types: readonly string[]): JsonObject {
  return {
    type: "object",
    properties: { type: { enum: [...types] } },
    allOf: types.map((type) =>
      when(
        { properties: { type: { const: type } }, required: type === "http" ? [] : ["type"] },
        ref(`${type}_endpoint`),
      ),
    ),
  };
}

/** The JSON Schema of one document. It is made from the loader's own forms, and catches what an editor can. */
export function formsSchema(): JsonObject {
  const $schema = { type: "string" };
  const overlay = schemaOf(overlayForm);
  const alone = (key: string, schema: JsonObject): JsonObject => ({
    properties: { [key]: schema, $schema },
    additionalProperties: false,
  });
  const endpoints = Object.entries(ENDPOINT_FORMS).map(([type, form]) => {
    const schema = schemaOf(form);
    return [`${type}_endpoint`, { ...schema, required: (schema.required as string[]).filter((key) => key !== "type") }];
  });
  const linkKeys = Object.fromEntries(LINK_SECTIONS.map((key) => [key, { description: "Only in Link's file." }]));
  const has = (...keys: string[]): JsonObject => ({ anyOf: keys.map((key) => ({ required: [key] })) });
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Agent-Reach declarations",
    ...when({ type: "array" }, { type: "array", items: ref("form") }, ref("form")),
    definitions: {
      form: {
        type: "object",
        ...when(
          has("policy"),
          alone("policy", schemaOf(policyForm)),
          when(
            has("overlay"),
            alone("overlay", {
              ...overlay,
              additionalProperties: described(overlay.additionalProperties as JsonObject),
            }),
            when(has("capabilities", ...LINK_SECTIONS), ref("agent"), ref("tool")),
          ),
        ),
      },
      agent: {
        ...described(schemaOf(agentForm), {
          capabilities: { type: "array", items: ref("tool") },
          ...linkKeys,
          $schema,
        }),
        required: [],
      },
      tool: {
        ...described(schemaOf(toolForm), {
          input_schema: { type: "object" },
          output_schema: { type: "object" },
          endpoint: endpointOf(Object.keys(ENDPOINT_FORMS)),
          check: when({ type: "boolean" }, { const: true }, endpointOf(CHECK_TYPES)),
          $schema,
        }),
        ...has("name", "tool_id"),
      },
      ...Object.fromEntries(endpoints),
    },
  };
}
