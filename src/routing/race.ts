import { type Evidence, fitEvidence, fitScore, weigh } from "./evidence.js";
import type { Contender } from "./recall.js";
import type { Fit } from "./types.js";

export interface Weights {
  /** For each contender's score, which is a log of odds. */
  rank: Evidence;
  /** For the log odds that the winner is right. */
  confidence: Evidence;
}

export interface RankedContender {
  contender: Contender;
  score: number;
  confidence: number;
}

export interface Race {
  /** Best first. */
  places: RankedContender[];
  /** What the winner's confidence rests on. */
  evidence: Evidence;
}

/**
 * Ranks the candidates, and then estimates how likely the winner is to be right. Its lead alone does not tell: if the
 * right capability is missing from the catalogue, the best one may still lead by far. Without `fitOf`, params are not
 * considered.
 */
export function race(
  contenders: Contender[],
  intent: Evidence,
  weights: Weights,
  fitOf?: (contender: Contender) => Fit | undefined,
): Race {
  const runners = contenders.map((contender) => {
    const fit = fitOf?.(contender);
    const byText = weigh(contender.evidence, weights.rank) + total(Object.values(contender.rules));
    return { contender, fit, score: byText + (fit ? fitScore(fit, contender, weights.rank) : 0) };
  });
  // By name among equals, so that every replica answers alike.
  runners.sort((a, b) => b.score - a.score || (nameOf(a) < nameOf(b) ? -1 : 1));
  const [winner] = runners;
  if (!winner) return { places: [], evidence: {} };

  const odds = runners.map(({ score }) => Math.exp(score - winner.score));
  const rivals = total(odds) - 1;
  const share = 1 / (1 + rivals);
  const overNone = Math.min(8, winner.score - weigh(noneEvidence(intent, Boolean(fitOf)), weights.rank));
  const evidence: Evidence = {
    ...intent,
    ...winner.contender.evidence,
    ...(winner.fit &&
      winner.contender.entry.paramNames.size > 0 && { ...fitEvidence(winner.fit, winner.contender), has_params: 1 }),
    lead: -Math.log(rivals + 1e-3),
    lead_over_all: -Math.log(rivals + Math.exp(-overNone) + 1e-3),
    share: Math.log(share),
    nearest_lead: nearestLead(runners.slice(0, 6).map(({ contender }) => contender.evidence.nearest_text as number)),
  };
  const { example, notFor, noWords } = winner.contender.rules;
  const estimate = 1 / (1 + Math.exp(-weigh(evidence, weights.confidence) - example - notFor - noWords));
  // However good the evidence, one of two equals is right only half of the time.
  const confidence = Math.min(estimate, 1 / total(odds.map((each) => each ** 2)), 0.999);
  const rivalsConfidence = Math.min(confidence, (1 - confidence) / rivals);
  return {
    places: runners.map(({ contender, score }, index) => ({
      contender,
      score,
      confidence: index === 0 ? confidence : rivalsConfidence * (odds[index] as number),
    })),
    evidence,
  };
}

/** By how much the winner's nearest text is nearer than its rivals'. */
function nearestLead([winner = 0, ...rivals]: number[]): number {
  return Math.min(0.3, winner - Math.max(0, ...rivals));
}

/** "None of these" is always one of the candidates, and is scored on the intent alone. */
export function noneEvidence(intent: Evidence, hasParams: boolean): Evidence {
  return { ...intent, has_params: Number(hasParams) };
}

export function nameOf({ contender }: { contender: Contender }): string {
  return contender.entry.capability.name;
}

function total(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}
