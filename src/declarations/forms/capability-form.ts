import { z } from "zod";
import { isJsonObject, type Json } from "../../base/json.js";
import { inferEffect } from "../effect.js";
import { CAPABILITY_NAME } from "../names.js";
import type { Report } from "../path.js";
import { type CapabilitySpec, type Declaration, EFFECTS, type OfferSpec } from "../types.js";
import { check, endpoint, healthCheck } from "./endpoint-form.js";
import {
  aliases,
  choice,
  compact,
  count,
  flag,
  form,
  list,
  money,
  name,
  number,
  read,
  spelt,
  text,
  word,
} from "./fields.js";
import { inputSchema, outputSchema } from "./schema-form.js";

export const OFFER_DEFAULTS = {
  version: "1",
  idempotent: false,
  timeoutMs: 120_000,
  maxAttempts: 3,
  maxConcurrency: 32,
  costPerCall: "0",
  reliability: 1,
  requiresTicket: false,
} satisfies Partial<OfferSpec>;

const DAY_SECONDS = 86_400;
const version = text.pipe(z.string().regex(/^[\p{L}\p{N}_.:@+-]{1,64}$/u, "must be a short version, such as 1.4.0"));

/** The keys that an agent form sets once for all of its capabilities. */
const providerKeys = {
  agent: z
    .preprocess(
      (value) => (isJsonObject(value) ? value : { name: value }),
      spelt(form({ name, version: version.optional(), description: text.optional() }), (whole) => ({
        anyOf: [{ type: ["string", "number"] }, whole],
      })),
    )
    .optional(),
  agent_id: name.optional(),
  version: version.optional(),
  weight: number(0, 1_000_000).optional(),
  endpoint_hint: text.optional(),
  heartbeat_ttl: count(1, DAY_SECONDS).optional(),
  health_check: healthCheck.optional(),
};

export const agentForm = form({
  capabilities: z.array(z.custom<Json>(), "must be a list, each item starting with -"),
  ...providerKeys,
});

export const toolKeys = {
  name: text.optional(),
  description: text,
  tool_id: name.optional(),
  title: text.optional(),
  domain: text.optional(),
  tags: list(text).optional(),
  example_queries: list(text).optional(),
  not_for: list(text).optional(),
  written_examples: list(text).optional(),
  effect: choice(EFFECTS).optional(),
  auto_route: flag.optional(),
  retention_seconds: count(1, 3650 * DAY_SECONDS).optional(),
  retention_after_collection_seconds: count(0, 3650 * DAY_SECONDS).optional(),
  auth: form({ required: flag.optional(), roles: list(word).optional(), scope: word.optional() }).optional(),
  auth_required: flag.optional(),
  input_schema: inputSchema.optional(),
  output_schema: outputSchema.optional(),
  aliases: aliases.optional(),
  forbidden_params: list(word).optional(),
  accepts_intent: flag.optional(),
  idempotent: flag.optional(),
  timeout_ms: count(1, 7 * DAY_SECONDS * 1000).optional(),
  max_attempts: count(1, 100).optional(),
  qps: number(0.001, 1_000_000).optional(),
  max_concurrency: count(1, 100_000).optional(),
  cost_per_call: money.optional(),
  reliability: number(0, 1).optional(),
  context_fields: list(text).optional(),
  requires_ticket: flag.optional(),
  endpoint: endpoint.optional(),
  check: check.optional(),
  upstream: form({ server: text.optional(), trusted: flag.optional() }).optional(),
  ...providerKeys,
};

export const toolForm = form(toolKeys);

type Tool = z.infer<typeof toolForm>;
export type Provider = Pick<Tool, keyof typeof providerKeys>;

/** Reads the tool form, or one capability of the agent form, whose own keys win over those of `provider`. */
export function readCapability(
  value: Json,
  provider: Provider,
  report: Report,
): Omit<Declaration, "origin"> | undefined {
  const tool = read(toolForm, value, report);
  if (!tool) return undefined;
  reportContradictions(tool, report);
  reportProviderContradictions(tool, report);
  return compact({
    capability: toCapability(tool, report),
    offer: toOffer(tool, provider),
    heartbeatTtlSeconds: tool.heartbeat_ttl ?? provider.heartbeat_ttl,
    healthCheck: tool.health_check ?? provider.health_check,
  });
}

function reportContradictions(tool: Tool, report: Report): void {
  if (differ(tool.auth?.required, tool.auth_required)) report(["auth_required"], "contradicts auth.required; keep one");
  if (tool.tool_id && differ(tool.name, tool.title)) report(["title"], "contradicts name, which is the title here");
  const required = tool.input_schema?.required;
  for (const param of tool.forbidden_params ?? []) {
    if (Array.isArray(required) && required.includes(param)) {
      report(["forbidden_params"], `forbids "${param}", which input_schema requires`);
    }
  }
}

export function reportProviderContradictions(provider: Provider, report: Report): void {
  if (differ(provider.agent?.name, provider.agent_id)) report(["agent_id"], "contradicts agent.name; keep one");
  if (differ(provider.agent?.version, provider.version)) report(["version"], "contradicts agent.version; keep one");
}

function differ<T>(a: T | undefined, b: T | undefined): boolean {
  return a !== undefined && b !== undefined && a !== b;
}

function toCapability(tool: Tool, report: Report): CapabilitySpec {
  const id = tool.tool_id ?? tool.name;
  if (id === undefined) report(["name"], "is required");
  else read(name, id, (_path, message) => report(["name"], message, fixName(id)));
  const texts = { name: id ?? "", title: tool.title ?? (tool.tool_id && tool.name), description: tool.description };
  return compact({
    ...texts,
    domain: tool.domain,
    tags: tool.tags ?? [],
    exampleQueries: tool.example_queries ?? [],
    notFor: tool.not_for ?? [],
    writtenExamples: tool.written_examples?.length ? tool.written_examples : undefined,
    effect: tool.effect ?? inferEffect(texts, tool.endpoint),
    effectInferred: tool.effect ? undefined : true,
    autoRoute: tool.auto_route,
    retentionSeconds: tool.retention_seconds,
    retentionAfterCollectionSeconds: tool.retention_after_collection_seconds,
    access: compact({
      required: tool.auth?.required ?? tool.auth_required ?? true,
      roles: tool.auth?.roles ?? [],
      scope: tool.auth?.scope,
    }),
  });
}

/** The nearest valid name, if there is one. */
export function fixName(written: string): string | undefined {
  const fixed = (written.match(/[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:@+-]*/gu) ?? []).join("_");
  return CAPABILITY_NAME.test(fixed) ? fixed : undefined;
}

function toOffer(tool: Tool, provider: Provider): OfferSpec {
  return compact({
    agent: tool.agent?.name ?? tool.agent_id ?? provider.agent?.name ?? provider.agent_id,
    version:
      tool.version ?? tool.agent?.version ?? provider.version ?? provider.agent?.version ?? OFFER_DEFAULTS.version,
    inputSchema: tool.input_schema,
    outputSchema: tool.output_schema,
    aliases: tool.aliases ?? {},
    forbiddenParams: tool.forbidden_params ?? [],
    acceptsIntent: tool.accepts_intent,
    idempotent: tool.idempotent ?? OFFER_DEFAULTS.idempotent,
    timeoutMs: tool.timeout_ms ?? OFFER_DEFAULTS.timeoutMs,
    maxAttempts: tool.max_attempts ?? OFFER_DEFAULTS.maxAttempts,
    qps: tool.qps,
    maxConcurrency: tool.max_concurrency ?? OFFER_DEFAULTS.maxConcurrency,
    costPerCall: tool.cost_per_call ?? OFFER_DEFAULTS.costPerCall,
    reliability: tool.reliability ?? OFFER_DEFAULTS.reliability,
    weight: tool.weight ?? provider.weight,
    contextFields: tool.context_fields ?? [],
    requiresTicket: tool.requires_ticket ?? OFFER_DEFAULTS.requiresTicket,
    endpoint: tool.endpoint,
    check: tool.check,
    endpointHint: tool.endpoint_hint ?? provider.endpoint_hint,
    upstream: tool.upstream && compact(tool.upstream),
  });
}
