import { hash } from "node:crypto";
import { createMasker } from "../../access/masks/masker.js";
import { maskerFor } from "../../access/masks/masks.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { structuredPart } from "../../adapters/mcp/stored-result.js";
import { fitsWildcard } from "../../adapters/wildcard.js";
import { type Json, type JsonObject, mapMembers, parseStrictJson, stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import type { ParamsChecker } from "../../declarations/params.js";
import { createGraph } from "../../declarations/schemas/graph.js";
import { createRedactor, hasSecrets, REDACTED, type Redactor, scrub } from "../../declarations/schemas/redact.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability, Catalogue, Offer } from "../../registry/catalogue.js";
import { REGISTRY_KEY } from "../../registry/records.js";
import { checkerOf } from "../intake/fit.js";
import type { Payload } from "../intake/request.js";
import type { Call } from "../model/call.js";

// What of a request may be kept and shown, and what of a result others than its caller may see.

const MAX_STORED_INTENT = 2000;

/**
 * Masks every param that some offer marks `writeOnly` or that none takes, since nothing says what such a one holds.
 * Secrets also leave the intent. The payload itself comes back if there is nothing to mask.
 */
export function maskPayload(capabilities: Capability[], policy: Policy, payload: Payload): Payload {
  const { intent, params: sent, inferred } = payload;
  if (!sent) return payload;
  const checkers: ParamsChecker[] = [];
  for (const { offers } of capabilities) for (const offer of offers.values()) checkers.push(checkerOf(offer, policy));
  if (checkers.every((checker) => !checker.hasWriteOnly && checker.unused(sent).length === 0)) return payload;
  const secrets: Json[] = [];
  let params = sent;
  let dropped: Set<string> | undefined;
  for (const checker of checkers) {
    params = checker.redact(params, secrets);
    if (dropped?.size !== 0) dropped = new Set(checker.unused(sent).filter((key) => dropped?.has(key) ?? true));
  }
  if (dropped?.size) {
    params = mapMembers(params, (value, key) => (dropped.has(key) ? REDACTED : value));
    if (checkers.some(({ hasWriteOnly }) => hasWriteOnly)) for (const key of dropped) secrets.push(sent[key] as Json);
  }
  if (params === sent) return payload;
  const holdsSecret = (value: Json): boolean => scrub(stringifyJson(value), secrets) !== stringifyJson(value);
  return {
    intent: intent && scrub(intent, secrets),
    params,
    inferred: inferred && mapMembers(inferred, (value) => (holdsSecret(value) ? REDACTED : value)),
  };
}

/** The names that mean the same param to some offer of these capabilities. */
export function aliasesOf(capabilities: Capability[], policy: Policy): string[][] {
  const declared = capabilities.flatMap(({ offers }) => [...offers.values()].map(({ spec }) => spec.aliases));
  return [policy.aliases, ...declared].flatMap(Object.entries<string[]>).map(([field, names]) => [field, ...names]);
}

/**
 * An intent that is to be stored without its params. If it repeats a masked field, no later reading could find that
 * value, so it is masked now, for every reader.
 */
export function withoutMaskedFields(capabilities: Capability[], policy: Policy, payload: Payload): string | undefined {
  const masks = policy.masks?.filter((mask) => capabilities.some(({ name }) => fitsWildcard(mask.capability, name)));
  const fields = masks?.flatMap((mask) => mask.fields);
  if (!fields?.length || !payload.intent) return payload.intent;
  const aliases = aliasesOf(capabilities, policy);
  const { intent } = createMasker([{ detect: [], fields, patterns: {} }]).payload(payload, { aliases });
  // A short value may lie inside one that a detector finds, which it could no longer find with a part replaced.
  return intent === payload.intent ? intent : maskerFor(policy, [])?.payload(payload, { aliases }).intent;
}

/** What is stored of a refused request's intent. If it may have meant none of `names`, any of its params may be secret. */
export function storedIntent(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  tenant: string,
  { intent, params }: Payload,
  names: string[],
): string | undefined {
  if (!intent || !params) return intent?.slice(0, MAX_STORED_INTENT);
  const capabilities = names.flatMap((name) => catalogue.get(tenant, name) ?? []);
  const policy = rights.policy(tenant);
  if (capabilities.length === 0) {
    // Taking a short param out of a longer value would leave a rest that no detector finds.
    const isChanged = scrub(intent, [params]) !== intent;
    const masked = (isChanged && maskerFor(policy, [])?.text(intent)) || intent;
    return scrub(masked, [params]).slice(0, MAX_STORED_INTENT);
  }
  const kept = { intent: maskPayload(capabilities, policy, { intent, params }).intent, params };
  return withoutMaskedFields(capabilities, policy, kept)?.slice(0, MAX_STORED_INTENT);
}

interface ResultSecrets {
  redact: Redactor;
  /** Tells this output schema from the ones that replace it. */
  schemaHash: string;
}

const resultSecrets = new WeakMap<Offer, ResultSecrets | undefined>();

/** `undefined` unless the offer's output schema marks a field `writeOnly`. */
export function resultSecretsOf(offer: Offer): ResultSecrets | undefined {
  const schema = offer.spec.outputSchema;
  if (schema && !resultSecrets.has(offer)) {
    const redact = createRedactor(schema, createGraph(schema));
    resultSecrets.set(offer, redact && { redact, schemaHash: hash("sha256", JSON.stringify(schema)).slice(0, 16) });
  }
  return resultSecrets.get(offer);
}

const secretParams = new WeakMap<Offer, boolean>();

export function hasSecretParams(offer: Offer): boolean {
  let has = secretParams.get(offer);
  if (has === undefined) {
    const schema = offer.spec.inputSchema;
    // A whole catalogue may be asked about, and few of its schemas need a graph to tell.
    const mayHave = schema !== undefined && stringifyJson(schema).includes('"writeOnly"');
    has = mayHave && hasSecrets(createGraph(schema));
    secretParams.set(offer, has);
  }
  return has;
}

/** The call as this agent may see it: only its caller gets the `writeOnly` fields of its result. */
export function hideSecretResult(
  { catalogue, limits }: { catalogue: Catalogue; limits: Limits },
  { agent }: Principal,
  whole: Call,
): Call {
  const { tenant, capability, plan, content } = whole;
  if (whole.caller === agent || !plan) return whole;
  const offer = catalogue
    .get(tenant, capability)
    ?.offers.get(REGISTRY_KEY.offer(tenant, capability, plan.provider, plan.version));
  const secrets = offer && resultSecretsOf(offer);
  const isOpen = !secrets && plan.secretResult === undefined;
  // A link to the next page repeats the params, secret ones too.
  const hidesHeaders = whole.responseHeaders && (!isOpen || !offer || hasSecretParams(offer));
  const call = hidesHeaders ? { ...whole, responseHeaders: undefined } : whole;
  if (isOpen || content === undefined) return call;
  const withheld = { ...call, content: JSON.stringify(REDACTED) };
  // The schema that said where the secrets are is gone.
  if (!secrets || (plan.secretResult ?? secrets.schemaHash) !== secrets.schemaHash) return withheld;
  try {
    const result = parseStrictJson(content, { depth: limits.json_depth, values: limits.json_values });
    const structured = structuredPart(result);
    const masked = secrets.redact(structured);
    // An MCP tool's blocks may spell out its structured content.
    const shown: Json =
      structured === result ? masked : ({ content: REDACTED, structuredContent: masked } satisfies JsonObject);
    return { ...call, content: stringifyJson(shown) };
  } catch {
    return withheld;
  }
}
