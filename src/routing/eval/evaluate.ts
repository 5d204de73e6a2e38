import type { Logger } from "../../telemetry/log.js";
import { openMatcher } from "../matcher.js";
import type { OnDownload } from "../model/files.js";
import type { RoutingSettings } from "../settings.js";
import { EVAL_TENANT, type LabelledSet } from "./labelled.js";
import { fitNoMatchThreshold, type Metrics, measure, type Outcome } from "./metrics.js";

export interface EvalOptions {
  settings: RoutingSettings;
  log: Logger;
  /** Also find the thresholds that run the most queries at this precision. */
  targetPrecision?: number;
  onDownload?: OnDownload;
  onProgress?(stage: "Embedding" | "Routing", done: number, total: number): void;
}

export interface Proposal extends Pick<Metrics, "precision" | "coverage" | "refused"> {
  match_threshold: number;
  no_match_threshold: number;
}

export interface Evaluation extends Metrics {
  matcher: string;
  capabilities: number;
  /** Null when no threshold reaches the target. */
  fit?: Proposal | null;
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

    const outcomes: Outcome[] = [];
    const decideAgain: ((threshold: number) => Outcome)[] = [];
    for (const labelled of set.queries) {
      const query = set.toRouteQuery(labelled);
      const started = performance.now();
      const decide = await matcher.search(query);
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
    const evaluation = { matcher: matcher.name, capabilities: set.capabilities.length, ...measure(outcomes) };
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
