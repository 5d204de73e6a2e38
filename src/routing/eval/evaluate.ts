import type { Logger } from "../../telemetry/log.js";
import type { Thresholds } from "../decide.js";
import { unavailable } from "../embedding-queue.js";
import { openMatcher } from "../matcher.js";
import { chooseToRun, withChoice } from "../may-run.js";
import type { OnDownload } from "../model/files.js";
import type { RoutingSettings } from "../settings.js";
import type { Routing } from "../types.js";
import { replay } from "./grounds.js";
import { EVAL_TENANT, type LabelledQuery, type LabelledSet } from "./labelled.js";
import {
  type ByEffect,
  type EvalMetrics,
  fitNoMatchThreshold,
  measure,
  measureByEffect,
  type QueryOutcome,
} from "./metrics.js";

export interface EvalOptions {
  settings: RoutingSettings;
  log: Logger;
  /** Also find the thresholds that run the most queries at this precision. */
  targetPrecision?: number;
  /** Let every confident match run, whatever its effect, to measure ranking alone. */
  allRunnable?: boolean;
  /** Calls that the caller has made before, each with the first capability that it expects. */
  earlierCalls?: LabelledQuery[];
  onDownload?: OnDownload;
  onProgress?(stage: "Embedding" | "Routing", done: number, total: number): void;
}

export interface ProposedThresholds extends Pick<EvalMetrics, "precision" | "coverage" | "refused"> {
  match_threshold: number;
  no_match_threshold: number;
}

export interface Evaluation extends EvalMetrics, ByEffect {
  matcher: string;
  capabilities: number;
  learned: number;
  /** Null when no threshold reaches the target. */
  fit?: ProposedThresholds | null;
}

/** Routes every query as a server would. A model that cannot be had is an error here, not a fallback. */
export async function evaluate(set: LabelledSet, options: EvalOptions): Promise<Evaluation> {
  const { settings, log, targetPrecision, onDownload, onProgress } = options;
  const matcher = await openMatcher(settings, undefined, log, { onDownload });
  try {
    const index = matcher.tenant(EVAL_TENANT);
    await index.prepare(set.capabilities, { onProgress: (done, total) => onProgress?.("Embedding", done, total) });
    for (const capability of set.capabilities) index.update(capability.name, capability);
    await matcher.built();
    const { learned: examples, groundsFor } = replay(set.capabilities, options.earlierCalls ?? []);
    const learned = { caller: "eval", examples };
    if (!(await matcher.caller(EVAL_TENANT, learned).settled())) {
      throw unavailable("The learned examples could not be embedded.");
    }

    const outcomes: QueryOutcome[] = [];
    const decideAgain: ((threshold: number) => QueryOutcome)[] = [];
    for (const labelled of set.queries) {
      const query = { ...set.toRouteQuery(labelled), learned };
      const started = performance.now();
      const rank = await matcher.search(query);
      const decide = (thresholds: Thresholds): Routing => {
        const routing = rank(thresholds);
        return options.allRunnable ? routing : withChoice(routing, chooseToRun(routing, groundsFor(labelled, query)));
      };
      const outcome = {
        ...labelled,
        routing: decide(settings),
        elapsedMs: performance.now() - started,
      };
      outcomes.push(outcome);
      // A threshold also says when the intent alone settles a race, so each one is tried for real.
      if (targetPrecision !== undefined) {
        decideAgain.push((match_threshold) => ({
          ...outcome,
          routing: decide({ ...settings, match_threshold }),
        }));
      }
      onProgress?.("Routing", outcomes.length, set.queries.length);
    }
    const evaluation = {
      matcher: matcher.name,
      capabilities: set.capabilities.length,
      learned: examples.length,
      ...measure(outcomes),
      ...measureByEffect(outcomes, new Map(set.capabilities.map(({ name, effect }) => [name, effect]))),
    };
    if (targetPrecision === undefined) return evaluation;
    for (let percent = 50; percent < 100; percent++) {
      const { precision, coverage, refused } = measure(decideAgain.map((again) => again(percent / 100)));
      if (precision === null || precision < targetPrecision) continue;
      const thresholds = { match_threshold: percent / 100, no_match_threshold: fitNoMatchThreshold(outcomes) };
      return { ...evaluation, fit: { ...thresholds, precision, coverage, refused } };
    }
    return { ...evaluation, fit: null };
  } finally {
    await matcher.close();
  }
}
