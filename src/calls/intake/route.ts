import type { Keys } from "../../access/keys.js";
import { denial, judgeCall, type Principal, requireAdmin } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { type Candidate, HOW_TO_CONFIRM, Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { type Capability, type Catalogue, mayCall } from "../../registry/catalogue.js";
import { isWithdrawn } from "../../registry/weights.js";
import type { ChosenBy } from "../../routing/may-run.js";
import { unknownDomain } from "../../routing/narrow.js";
import type { RankedCapability, RoutingStep } from "../../routing/types.js";
import type { Directory } from "../../stores/directory.js";
import type { LearningStore } from "../../stores/ledger/ledger.js";
import type { Span } from "../../telemetry/tracing.js";
import type { Health } from "../delivery/health.js";
import { describeAdvice } from "./advice.js";
import { type ChooseParts, type Chosen, choose } from "./choose.js";
import { noteQuestion } from "./feedback.js";
import { checkWanted, type Wanted } from "./request.js";

/** A candidate with less confidence stays in a refusal's list, but its message does not suggest it. */
const WORTH_NAMING = { read: 0.02, write: 0.1, destructive: 0.1 };

const WHY_IT_RUNS: Record<Exclude<ChosenBy, "confidence">, string> = {
  auto_route: "is a write whose owner has set auto_route: true",
  example: "is a write whose owner has this wording as an example",
  learned: "is a write that this caller has confirmed for this wording",
  assistant: "is the assistant's choice",
};

export interface RouteAnswer extends Pick<Chosen, "decision" | "matcher" | "steps" | "chosenBy"> {
  candidates: Candidate[];
  /** Why an `ambiguous` request runs nothing. */
  reason?: string;
}

export interface RouteOptions {
  asAgent?: string;
  limit?: number;
  explain?: boolean;
}

export interface RouteParts extends ChooseParts {
  ledger: LearningStore;
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  limits: Limits;
  keys: Keys;
  health: Health;
}

/** Decides what a request would reach, and runs nothing. */
export async function route(
  parts: RouteParts,
  asker: Principal,
  wanted: Wanted,
  { asAgent, ...options }: RouteOptions,
): Promise<RouteAnswer> {
  checkWanted(wanted, parts.limits);
  const other = asAgent && asAgent !== asker.agent ? asAgent : undefined;
  if (other) requireAdmin(asker, "route as another agent");
  const principals = other ? parts.rights.principalsOf(asker.tenant, other) : [asker];
  const permitted = (capability: Capability): boolean => principals.some((principal) => mayCall(principal, capability));
  const { tenant } = asker;
  const routing = await choose(parts, { tenant, agent: other ?? asker.agent, permitted }, wanted, options);
  if (!other && !options.explain) await noteQuestion(parts, asker, wanted, routing);
  const { decision, matcher, chosenBy } = routing;
  const candidates = describe(parts, tenant, routing.candidates);
  const reason = decision === "ambiguous" ? whyNotRun(parts.catalogue, tenant, routing) : undefined;
  return { decision, matcher, chosenBy, candidates, reason, steps: withVerdict(routing, reason) };
}

/** The router's last step speaks of confidence alone, which settles the matter only for a read. */
function withVerdict({ steps, chosenBy, confident, candidates }: Chosen, reason?: string): RoutingStep[] | undefined {
  const runs =
    chosenBy && chosenBy !== "confidence" && `matched: ${candidates[0]?.capability} ${WHY_IT_RUNS[chosenBy]}.`;
  const summary = runs || (confident && reason && `ambiguous: ${reason}.`);
  return summary ? steps?.map((step) => (step.name === "decide" ? { ...step, summary } : step)) : steps;
}

export interface FoundCapability {
  capability: Capability;
  /** Absent when the request named the capability. */
  routing?: Chosen;
}

/** The capability that a call goes to, or the refusal that says why there is none. The right to it is not checked. */
export async function findCapability(
  parts: RouteParts,
  principal: Principal,
  wanted: Wanted,
  span: Span,
): Promise<FoundCapability> {
  const { catalogue, directory } = parts;
  const { tenant } = principal;
  if (wanted.capability !== undefined) {
    // It may have been applied on another replica a moment ago.
    if (!catalogue.get(tenant, wanted.capability)) await directory.catchUp().catch(() => {});
    const capability = catalogue.get(tenant, wanted.capability);
    if (capability) return { capability };
  }
  const permitted = (capability: Capability): boolean => mayCall(principal, capability);
  const routing = await choose(parts, { tenant, agent: principal.agent, permitted }, wanted, { span });
  const capability = routing.decision === "matched" && catalogue.get(tenant, routing.candidates[0]?.capability ?? "");
  if (capability) return { capability, routing };

  const candidates = describe(parts, tenant, routing.candidates);
  const likely = candidates.filter(
    ({ capability, confidence, effect }) =>
      confidence >= WORTH_NAMING[effect] || capability === routing.advice?.capability,
  );
  const names = likely.map((candidate) => candidate.capability).join(", ");
  const { matcher, advice } = routing;
  const said = advice && { assistant: advice.model, assistant_answer: advice.capability ?? advice.outcome };
  const details = { candidates, metadata: { matcher, ...said } };
  if (routing.decision === "ambiguous") {
    await noteQuestion(parts, principal, wanted, routing);
    const choice = names
      ? `"capability" set to ${likely.length > 1 ? "one of " : ""}${names}`
      : 'the right name as its "capability"';
    const message = `Nothing was run: ${whyNotRun(parts.catalogue, tenant, routing)}.${advice ? ` ${describeAdvice(advice)}` : ""}${HOW_TO_CONFIRM} ${choice}.`;
    throw new Refusal("ambiguous", message, details);
  }
  const hint = likely[0]
    ? ` The nearest, at a confidence of ${percent(likely[0])} or less: ${names}.`
    : domainHint(parts.catalogue, principal, wanted.domain);
  const message =
    wanted.capability === undefined
      ? `No capability that ${principal.agent} may call serves this intent.${hint}`
      : `There is no capability named ${wanted.capability}.${names && ` Did you mean: ${names}?`}`;
  throw new Refusal("no_match", message, details);
}

const percent = ({ confidence }: RankedCapability): string => `${Math.floor(confidence * 100)}%`;

function whyNotRun(catalogue: Catalogue, tenant: string, { candidates: [best], use }: Chosen): string {
  const spec = best && catalogue.get(tenant, best.capability)?.record.spec;
  if (!spec || best.confidence < WORTH_NAMING[spec.effect]) return "no candidate is likely to be right";
  const standing = `the best candidate, ${best.capability}, has a confidence of ${percent(best)}`;
  if (spec.effect === "destructive") return `${standing}, but its changes cannot be undone, so it runs only by name`;
  const changes = spec.effect === "write" ? "changes things and " : "";
  if (spec.autoRoute === false) return `${standing}, but it ${changes}runs only by name`;
  if (changes && use && use.only === undefined)
    return `${standing}, but it changes things, and this caller has also sent the wording with another capability`;
  if (changes && use?.learned === best.capability)
    return `${standing}, but it changes things, and ranks first only because this caller has used the wording for it before. It will run without confirmation once its owner adds the wording as an example`;
  if (changes && !spec.autoRoute) return `${standing}, but it is a write: it ${changes}never runs on a guess`;
  return `${standing}, which is too little to run it`;
}

function domainHint(catalogue: Catalogue, principal: Principal, domain: string | undefined): string {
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

function describe({ catalogue, health }: RouteParts, tenant: string, ranked: RankedCapability[]): Candidate[] {
  return ranked.flatMap(({ capability: name, confidence, fits }) => {
    const capability = catalogue.get(tenant, name);
    if (!capability) return [];
    const live = health
      .usable(catalogue.targets(capability))
      .filter(({ offer }) => !isWithdrawn(capability.weights, offer));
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
