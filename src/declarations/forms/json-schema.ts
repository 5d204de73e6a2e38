import { z } from "zod";
import type { JsonObject } from "../../base/json.js";
import { CHECK_TYPES } from "../types.js";
import { agentForm, toolForm } from "./capability-form.js";
import { ENDPOINT_FORMS } from "./endpoint-form.js";
import { SPELLINGS } from "./fields.js";
import { overlayForm } from "./overlay-form.js";
import { policyForm } from "./policy-form.js";

/** What an editor shows for a key of the tool, agent and overlay forms. */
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
  effect: "What a wrong call would cost.",
  auto_route: "true lets a confident match run this write; false lets it run only by name.",
  auth: "The role and scope that a caller needs.",
  auth_required: "false opens it to every agent of the tenant.",
  input_schema: "Its params, as JSON Schema or as shorthand such as {order_id: string}.",
  output_schema: "What a success must hold.",
  aliases: "Other names for each param.",
  forbidden_params: "Fields that refuse a call.",
  accepts_intent: "Whether it takes an intent that comes with no params.",
  idempotent: "Whether Reach may repeat a call that may have run.",
  timeout_ms: "The deadline of one attempt.",
  max_attempts: "Sends in all, for an idempotent offer.",
  qps: "The most calls a second.",
  max_concurrency: "The most calls at once.",
  cost_per_call: "An exact decimal, which budgets count.",
  reliability: "The expected share of successes, until some are observed.",
  context_fields: "The fields of a context that the provider may read.",
  requires_ticket: "Whether a call needs someone's approval.",
  endpoint: "Where calls go. Without one, instances dial in.",
  check: "Where Reach asks what became of a call whose answer was lost.",
  upstream: "For an MCP server's tool: whether its changes go live without review.",
  agent: "The provider.",
  agent_id: "The provider's name.",
  version: "The offer's version.",
  weight: "This offer's part of the calls, against the other offers' weights.",
  endpoint_hint: "Shown to operators, and never dialled.",
  heartbeat_ttl: "Seconds that an instance stays alive without a heartbeat.",
  health_check: "How Link tells whether it can serve.",
};

const LINK_SECTIONS = ["mcpServers", "servers", "inputs", "mcp", "credentials", "subscriptions", "outbox"];

const ref = (name: string): JsonObject => ({ $ref: `#/definitions/${name}` });

/** An editor then reports the mistakes of the one form that was meant, where a union would report those of all. */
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
