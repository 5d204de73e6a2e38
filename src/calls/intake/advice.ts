import { maskerFor } from "../../access/masks/masks.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { type Json, mapMembers } from "../../base/json.js";
import { missingParams } from "../../declarations/params.js";
import { REDACTED, scrub } from "../../declarations/schemas/redact.js";
import type { Capability } from "../../registry/catalogue.js";
import type { Assistant } from "../../routing/assistant/assistant.js";
import type { Judgement } from "../../routing/assistant/judge.js";
import type { Span } from "../../telemetry/tracing.js";
import { aliasesOf, maskPayload } from "../receipts/secrets.js";
import { checkerOf, fitOffers } from "./fit.js";
import type { Payload } from "./request.js";

/** Asks the assistant about capabilities that the caller may call, showing it no secret and no masked value. */
export async function askAssistant(
  { assistant, rights }: { rights: Pick<Rights, "policy">; assistant: Assistant },
  { tenant, agent }: Pick<Principal, "tenant" | "agent">,
  { intent = "", params = {} }: Payload,
  capabilities: Capability[],
  span?: Span,
): Promise<Judgement> {
  const policy = rights.policy(tenant);
  const fits = capabilities.map((capability) => fitOffers(capability, policy, { params })[0]);
  // A param that no candidate lists was meant for some other capability, which may hold it secret.
  const unused = fits.flatMap((fit) => (fit?.offer.spec.inputSchema ? [new Set(fit.unused)] : []));
  const unlisted: Json[] = [];
  // The request may be meant for a capability that is no candidate, so every mask applies.
  const seen = maskerFor(policy, [])?.payload({ intent, params }, { aliases: aliasesOf(capabilities, policy) });
  const masked = maskPayload(capabilities, policy, seen ?? { intent, params });
  const shown = mapMembers(masked.params ?? {}, (value, name) => {
    if (unused.some((names) => !names.has(name))) return value;
    unlisted.push((seen?.params ?? params)[name] as Json);
    return REDACTED;
  });

  const candidates = capabilities.map(({ name, record: { spec } }, at) => ({
    capability: name,
    description: spec.description,
    effect: spec.effect,
    notFor: spec.notFor,
    inputSchema: fits[at]?.offer.spec.inputSchema,
    missing: fits[at] && missingParams(fits[at]),
  }));
  // A secret that the likeliest capability needs, and that the params lack, may stand anywhere in the intent.
  const [likeliest] = capabilities;
  const lacking = Object.fromEntries((candidates[0]?.missing ?? []).map((name) => [name, true]));
  if ([...(likeliest?.offers.values() ?? [])].some((offer) => checkerOf(offer, policy).redact(lacking) !== lacking)) {
    return { outcome: "skipped", reason: "the intent may hold a secret", model: "", cached: false };
  }
  const step = span?.child("assistant");
  const question = { tenant, caller: agent, intent: scrub(masked.intent ?? "", unlisted), params: shown, candidates };
  const judgement = await assistant.judge(question);
  step?.set({
    "reach.assistant.model": judgement.model,
    "reach.assistant.outcome": judgement.outcome,
    "reach.assistant.capability": judgement.capability,
    "reach.assistant.cached": judgement.cached,
  });
  step?.end(judgement.outcome === "failed" ? judgement.reason : undefined);
  return judgement;
}

/** What the assistant said, for a caller whose request did not run. */
export function describeAdvice({ outcome, capability, reason }: Judgement): string {
  if (outcome === "picked") return `The assistant suggests ${capability}.`;
  return outcome === "none" ? "The assistant picked none." : `The assistant gave no answer: ${reason}.`;
}
