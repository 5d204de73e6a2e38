import { denial, judgeCall, type Principal, requireAdmin } from "../access/principal.js";
import { type Candidate, Refusal } from "../base/errors.js";
import { nearNames } from "../declarations/names.js";
import { type Capability, mayCall } from "../registry/catalogue.js";
import { unknownDomain } from "../routing/narrow.js";
import type { Fit, RankedCapability, Routing } from "../routing/types.js";
import { noteQuestion } from "./feedback.js";
import { fitOffers } from "./fit.js";
import type { CallParts } from "./parts.js";
import { checkWanted, type Wanted } from "./request.js";

const CANDIDATES = 5;
/** A candidate with less confidence stays in a refusal's list, but its message does not suggest it. */
const WORTH_NAMING = 0.02;
/** How alike an unknown name must be to a known one, and how much more so than to the next, to run in its place. */
const FALLBACK = { similarity: 0.75, lead: 0.1 };

export interface RouteAnswer extends Omit<Routing, "candidates"> {
  candidates: Candidate[];
}

export interface RouteOptions {
  asAgent?: string;
  limit?: number;
  explain?: boolean;
}

/** Decides what a request would reach, and runs nothing. */
export async function route(
  parts: CallParts,
  asker: Principal,
  wanted: Wanted,
  { asAgent, ...options }: RouteOptions,
): Promise<RouteAnswer> {
  parts.rateLimit(asker);
  checkWanted(wanted, parts.limits);
  const other = asAgent && asAgent !== asker.agent ? asAgent : undefined;
  if (other) requireAdmin(asker, "route as another agent");
  const principals = other ? parts.rights.principalsOf(asker.tenant, other) : [asker];
  const permitted = (capability: Capability): boolean => principals.some((principal) => mayCall(principal, capability));
  const routing = await decide(parts, asker.tenant, permitted, wanted, options);
  if (!other && !options.explain) await noteQuestion(parts, asker, wanted, routing);
  return { ...routing, candidates: describe(parts, asker.tenant, routing.candidates) };
}

export interface Found {
  capability: Capability;
  /** Absent when the request named the capability. */
  routing?: Routing;
}

/** The capability that a call goes to, or the refusal that says why there is none. The right to it is not checked. */
export async function findCapability(parts: CallParts, principal: Principal, wanted: Wanted): Promise<Found> {
  const { catalogue, directory } = parts;
  const { tenant } = principal;
  if (wanted.capability !== undefined) {
    // It may have been applied on another replica a moment ago.
    if (!catalogue.get(tenant, wanted.capability)) await directory.catchUp().catch(() => {});
    const capability = catalogue.get(tenant, wanted.capability);
    if (capability) return { capability };
  }
  const routing = await decide(parts, tenant, (capability) => mayCall(principal, capability), wanted, {});
  const capability = routing.decision === "matched" && catalogue.get(tenant, routing.candidates[0]?.capability ?? "");
  if (capability) return { capability, routing };

  const candidates = describe(parts, tenant, routing.candidates);
  const likely = candidates.filter(({ confidence }) => confidence >= WORTH_NAMING);
  const names = likely.map((candidate) => candidate.capability).join(", ");
  const details = { candidates, metadata: { matcher: routing.matcher } };
  if (routing.decision === "ambiguous") {
    await noteQuestion(parts, principal, wanted, routing);
    const choice = names ? `one of these as its capability: ${names}` : "one of the candidates as its capability";
    const reason = whyNotRun(parts, tenant, candidates[0]);
    const message = `Reach will not choose by itself: ${reason}. Rephrase, or send the call again with ${choice}.`;
    throw new Refusal("ambiguous", message, details);
  }
  const hint = likely[0]
    ? ` The nearest, at a confidence of ${percent(likely[0])} or less: ${names}.`
    : domainHint(parts, principal, wanted.domain);
  const message =
    wanted.capability === undefined
      ? `No capability that ${principal.agent} may call serves this intent.${hint}`
      : `There is no capability named ${wanted.capability}.${names && ` Did you mean: ${names}?`}`;
  throw new Refusal("no_match", message, details);
}

const percent = ({ confidence }: Candidate): string => `${Math.floor(confidence * 100)}%`;

function whyNotRun({ catalogue }: CallParts, tenant: string, best: Candidate | undefined): string {
  if (!best || best.confidence < WORTH_NAMING) return "no candidate is likely to be right";
  const record = catalogue.get(tenant, best.capability)?.record;
  const standing = `the best candidate, ${best.capability}, has a confidence of ${percent(best)}`;
  return `${standing}, ${record?.spec.autoRoute === false ? "and runs only when it is named" : "which is too little to run it"}`;
}

function domainHint({ catalogue }: CallParts, principal: Principal, domain: string | undefined): string {
  const callable = catalogue.list(principal.tenant).filter((capability) => mayCall(principal, capability));
  return unknownDomain(
    domain,
    callable.flatMap(({ record }) => (record.disabled ? [] : (record.spec.domain ?? []))),
  );
}

/** The right that lets the agent call the capability. */
export function authorise(principal: Principal, { name, record }: Capability): string {
  const verdict = judgeCall(principal, name, record.spec.access);
  if (!verdict.allowed) throw denial(principal, `call ${name}`, verdict.missing);
  if (record.disabled) throw new Refusal("no_provider", `${name} is disabled.`, { metadata: { capability: name } });
  return verdict.basis;
}

async function decide(
  parts: CallParts,
  tenant: string,
  permitted: (capability: Capability) => boolean,
  wanted: Wanted,
  { limit = CANDIDATES, explain }: RouteOptions,
): Promise<Routing> {
  const { catalogue, metrics } = parts;
  const { intent = "", params, domain, tags } = wanted;
  const policy = parts.rights.policy(tenant);
  function callable(name: string): boolean {
    const capability = catalogue.get(tenant, name);
    return capability !== undefined && !capability.record.disabled && permitted(capability);
  }
  function fit(name: string): Fit {
    const capability = catalogue.get(tenant, name);
    const [best] = capability ? fitOffers(capability, policy, { params }) : [];
    return {
      valid: best?.problems.length === 0,
      used: best?.used ?? 0,
      unused: best?.unused.length ?? 0,
      missing: best?.missing ?? 0,
    };
  }
  const names = Object.keys(params ?? {});

  let routing: Routing;
  if (wanted.capability !== undefined) {
    routing = decideByName(parts, tenant, wanted.capability, callable, limit);
    if (names.length > 0) for (const candidate of routing.candidates) candidate.fits = fit(candidate.capability).valid;
  } else {
    const started = performance.now();
    const query = { tenant, intent, domain, tags, limit, explain, exclusions: policy.exclusions, mayCall: callable };
    routing = await parts.router
      .route({ ...query, params: names.length > 0 ? { names, fit } : undefined })
      .catch((error) => {
        if (error instanceof Refusal && error.reason === "index_unavailable")
          metrics.routeFailures.index_unavailable.inc();
        throw error;
      });
    metrics.routing.observe((performance.now() - started) / 1000);
  }
  if (routing.decision !== "matched") metrics.routeFailures[routing.decision].inc();
  return routing;
}

function decideByName(
  parts: CallParts,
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
    // The whole tenant competes, so that a name meant for a forbidden capability never runs a permitted one.
    const [best, next] = nearNames(name, all, 2);
    const record = best && callable(best.name) ? parts.catalogue.get(tenant, best.name)?.record : undefined;
    const clear =
      best && best.similarity >= FALLBACK.similarity && best.similarity - (next?.similarity ?? 0) >= FALLBACK.lead;
    confident = Boolean(clear && record && record.spec.autoRoute !== false && !record.held);
  }
  return { decision: confident ? "matched" : "no_match", matcher: "name", candidates };
}

function describe({ catalogue, health }: CallParts, tenant: string, ranked: RankedCapability[]): Candidate[] {
  return ranked.flatMap(({ capability: name, confidence, fits }) => {
    const capability = catalogue.get(tenant, name);
    if (!capability) return [];
    const live = health.usable(catalogue.targets(capability));
    const offer = live[0]?.offer ?? [...capability.offers.values()].find((one) => !one.disabled);
    const { description, effect } = capability.record.spec;
    return {
      capability: name,
      confidence,
      description,
      effect,
      inputSchema: offer?.spec.inputSchema,
      online: live.length > 0,
      fits,
    };
  });
}
