import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import { nearNames } from "../../declarations/names.js";
import type { Capability, Catalogue } from "../../registry/catalogue.js";
import type { Assistant } from "../../routing/assistant/assistant.js";
import type { Judgement } from "../../routing/assistant/judge.js";
import {
  type ChosenBy,
  chooseToRun,
  mayRunOnAdvice,
  type RunRule,
  runsOnlyByName,
  type WordingUse,
  withChoice,
} from "../../routing/may-run.js";
import { excludedBy, survives } from "../../routing/narrow.js";
import type { Fit, RouteQuery, Router, Routing } from "../../routing/types.js";
import { valuesToSetAside } from "../../routing/wording.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { Span } from "../../telemetry/tracing.js";
import { askAssistant } from "./advice.js";
import { fitOffers } from "./fit.js";
import type { Learning } from "./learning.js";
import type { Wanted } from "./request.js";

const CANDIDATES = 5;
/** How alike an unknown name must be to a known one, and how much more so than to the next, to run in its place. */
const FALLBACK = { similarity: 0.75, lead: 0.1 };

/** Whose request is decided. */
export interface Chooser extends Pick<Principal, "tenant" | "agent"> {
  permitted(capability: Capability): boolean;
}

/** A routing that is `matched` only if its first candidate may run. */
export interface Chosen extends Routing {
  chosenBy?: ChosenBy;
  /** The router was confident of the first candidate, whether or not it may run. */
  confident?: boolean;
  /** What the caller has sent this wording with, where a write was at stake. */
  use?: WordingUse;
  /** Present when the assistant was asked. */
  advice?: Judgement;
}

/** What a decision reads. A replay gives a proposed catalogue, and neither the assistant nor the metrics. */
export interface DecidingParts {
  catalogue: Pick<Catalogue, "get" | "list" | "indexing">;
  rights: Pick<Rights, "policy">;
  router: Pick<Router, "route">;
  learning: Pick<Learning, "learnedBy" | "examplesOf" | "useOf">;
  assistant?: Assistant;
  metrics?: Metrics;
  /** Whether a misspelt name may run the read that it is nearest to. */
  nameFallback: boolean;
}

export interface ChooseParts extends DecidingParts {
  catalogue: Catalogue;
  rights: Rights;
  router: Router;
  assistant: Assistant;
  learning: Learning;
  metrics: Metrics;
}

/** Decides which capability a request may run, if any. */
export async function choose(
  parts: DecidingParts,
  chooser: Chooser,
  wanted: Wanted,
  { limit = CANDIDATES, explain, span }: { limit?: number; explain?: boolean; span?: Span },
): Promise<Chosen> {
  const { catalogue, metrics } = parts;
  const { tenant } = chooser;
  const { intent = "", params, domain, tags } = wanted;
  const policy = parts.rights.policy(tenant);
  function callable(name: string): boolean {
    const capability = catalogue.get(tenant, name);
    return capability !== undefined && !capability.record.disabled && chooser.permitted(capability);
  }
  /** Checking params is costly, and the router has already asked about most candidates. */
  let fits: Map<string, Fit> | undefined;
  function fit(name: string): Fit {
    fits ??= new Map();
    const known = fits.get(name);
    if (known) return known;
    const capability = catalogue.get(tenant, name);
    const [best] = capability ? fitOffers(capability, policy, { params }) : [];
    const found = {
      valid: best?.problems.length === 0,
      used: best?.used ?? 0,
      unused: best?.unused.length ?? 0,
      missing: best?.missing ?? 0,
    };
    fits.set(name, found);
    return found;
  }
  const names = Object.keys(params ?? {});

  const query = { tenant, intent, domain, tags, limit, explain, exclusions: policy.exclusions, mayCall: callable };
  const chosen: Chosen =
    wanted.capability === undefined
      ? await chooseByIntent(
          parts,
          chooser,
          wanted,
          {
            ...query,
            params: names.length > 0 ? { names, values: params, fit } : undefined,
          },
          span,
        )
      : chooseByName(parts, tenant, wanted.capability, callable, limit);
  if (chosen.decision !== "matched") metrics?.routeFailures[chosen.decision].inc();
  if (names.length === 0) return chosen;
  const candidates = chosen.candidates.map((candidate) => {
    const drops = catalogue.get(tenant, candidate.capability)?.record.spec.effect === "read";
    if (candidate.fits === false || (drops && candidate.fits)) return candidate;
    const { valid, unused } = fit(candidate.capability);
    return { ...candidate, fits: valid && (drops || unused === 0) };
  });
  return { ...chosen, candidates };
}

async function chooseByIntent(
  parts: DecidingParts,
  chooser: Chooser,
  wanted: Wanted,
  query: RouteQuery,
  span?: Span,
): Promise<Chosen> {
  const { assistant, catalogue, learning, metrics } = parts;
  const { tenant, intent } = query;
  query.learned = await learning.learnedBy(chooser);
  const started = performance.now();
  const routing = await parts.router.route(query).catch((error) => {
    if (error instanceof Refusal && error.reason === "index_unavailable")
      metrics?.routeFailures.index_unavailable.inc();
    throw error;
  });
  metrics?.routing.observe((performance.now() - started) / 1000);

  const narrowing = { domain: query.domain, tags: query.tags, exclusions: excludedBy(query) };
  function ruleOf(name: string): RunRule | undefined {
    const spec = query.mayCall(name) ? catalogue.get(tenant, name)?.record.spec : undefined;
    return spec && survives(spec, narrowing) ? spec : undefined;
  }
  const values = valuesToSetAside(wanted.params);
  const examples = learning.examplesOf(tenant, intent, values);
  // Only a write runs on what the caller has sent before, so a read needs no look at the Ledger.
  const atStake = [...examples, routing.leaderUnlearned, routing.leader].some(
    (name) => name && ruleOf(name)?.effect === "write",
  );
  const use = atStake ? await learning.useOf(chooser, intent, values) : undefined;
  let choice = chooseToRun(routing, { ruleOf, examples, use });

  let advice: Judgement | undefined;
  // The assistant sees only what the caller may call. If the best match is hidden from the caller, it would pick the
  // second best.
  if (!choice && assistant?.enabled && routing.leader !== undefined && query.mayCall(routing.leader)) {
    const capabilities = routing.candidates.flatMap(({ capability }) => catalogue.get(tenant, capability) ?? []);
    advice = await askAssistant({ assistant, rights: parts.rights }, chooser, wanted, capabilities, span);
    const { capability } = advice;
    const rule = capability === undefined ? undefined : ruleOf(capability);
    if (capability && rule && mayRunOnAdvice(rule, assistant.confirmWrites)) choice = { capability, by: "assistant" };
  }
  const chosen = withChoice(routing, choice);
  const decision = chosen.decision === "no_match" && advice?.capability ? "ambiguous" : chosen.decision;
  const unindexed = catalogue.indexing(tenant);
  if (decision === "no_match" && unindexed > 0) {
    metrics?.routeFailures.index_unavailable.inc();
    const message = `Nothing matches yet, but ${unindexed} capabilities are still being indexed. Name the capability, or try again later.`;
    throw new Refusal("index_unavailable", message, { retryAfterMs: 5000 });
  }
  return { ...chosen, decision, chosenBy: choice?.by, confident: routing.decision === "matched", use, advice };
}

function chooseByName(
  parts: DecidingParts,
  tenant: string,
  name: string,
  callable: (name: string) => boolean,
  limit: number,
): Routing {
  if (callable(name))
    return { decision: "matched", matcher: "name", candidates: [{ capability: name, confidence: 1 }] };
  const all = parts.catalogue.list(tenant).map((capability) => capability.name);
  const candidates = nearNames(name, all.filter(callable), limit).map((near) => ({
    capability: near.name,
    confidence: near.similarity,
  }));
  let confident = false;
  if (parts.nameFallback && !all.includes(name)) {
    // All of the tenant's capabilities are compared, so that a name meant for a forbidden capability never runs a
    // permitted one.
    const [best, next] = nearNames(name, all, 2);
    const record = best && callable(best.name) ? parts.catalogue.get(tenant, best.name)?.record : undefined;
    const clear =
      best && best.similarity >= FALLBACK.similarity && best.similarity - (next?.similarity ?? 0) >= FALLBACK.lead;
    confident = Boolean(clear && record?.spec.effect === "read" && !runsOnlyByName(record.spec) && !record.held);
  }
  return { decision: confident ? "matched" : "no_match", matcher: "name", candidates };
}
