import type { CapabilitySpec } from "../declarations/types.js";
import type { Routing } from "./types.js";

// What an intent may run depends on what a mistake would cost. The router only ranks; this decides.

export type RunRule = Pick<CapabilitySpec, "effect" | "autoRoute">;

/** What let an intent run a capability. */
export type ChosenBy = "confidence" | "auto_route" | "example" | "learned" | "assistant";

/** What one caller has sent a wording with. */
export interface WordingUse {
  /** The capability of its last successful call. */
  learned?: string;
  /** Every capability that it was sent with, if that is only one. */
  only?: string;
}

export interface Grounds {
  /** `undefined` for a capability that the caller may not call, or that the request narrows away. */
  ruleOf(capability: string): RunRule | undefined;
  /** The tenant's capabilities that have the wording among their declared or accepted examples. */
  examples: string[];
  /** Absent when the caller has never sent the wording with a capability. */
  use?: WordingUse;
}

export interface Choice {
  capability: string;
  by: ChosenBy;
}

export function runsOnlyByName({ effect, autoRoute }: RunRule): boolean {
  return effect === "destructive" || autoRoute === false;
}

/** The capability that the intent runs, if any. */
export function chooseToRun(routing: Routing, { ruleOf, examples, use }: Grounds): Choice | undefined {
  const isOpenWrite = (name: string | undefined): name is string => {
    const rule = name === undefined ? undefined : ruleOf(name);
    return rule?.effect === "write" && !runsOnlyByName(rule);
  };
  const [example] = examples;
  // A caller that has used the wording for something else may mean that again.
  if (examples.length === 1 && isOpenWrite(example) && (!use || use.only === example)) {
    return { capability: example, by: "example" };
  }
  const learned = use?.learned;
  if (isOpenWrite(learned) && use?.only === learned && routing.leaderUnlearned === learned) {
    return { capability: learned, by: "learned" };
  }

  const best = routing.decision === "matched" ? routing.candidates[0]?.capability : undefined;
  const rule = best === undefined ? undefined : ruleOf(best);
  if (best === undefined || !rule || runsOnlyByName(rule)) return undefined;
  if (rule.effect === "read") return { capability: best, by: "confidence" };
  return rule.autoRoute ? { capability: best, by: "auto_route" } : undefined;
}

/** Whether a capability that the assistant picked may run. */
export function mayRunOnAdvice(rule: RunRule, confirmWrites: boolean): boolean {
  return !runsOnlyByName(rule) && (rule.effect === "read" || confirmWrites || rule.autoRoute === true);
}

/** The routing as the caller sees it: `matched` exactly when there is a choice, which then comes first. */
export function withChoice(routing: Routing, choice: Choice | undefined): Routing {
  if (!choice) return routing.decision === "matched" ? { ...routing, decision: "ambiguous" } : routing;
  const { capability } = choice;
  const chosen = routing.candidates.find((one) => one.capability === capability) ?? { capability, confidence: 0 };
  const others = routing.candidates.filter((one) => one !== chosen);
  const candidates = [chosen, ...others].slice(0, Math.max(1, routing.candidates.length));
  return { ...routing, decision: "matched", candidates };
}
