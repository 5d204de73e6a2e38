import type { Conflict } from "./actions.js";
import { type Evidence, fitScore, weigh } from "./evidence.js";
import { excludedBy, unknownDomain } from "./narrow.js";
import { nameOf, type RankedContender, type Weights } from "./race.js";
import type { Contender, Shortlist } from "./recall.js";
import type { RoutingSettings } from "./settings.js";
import type { Decision, Fit, RouteQuery, RoutingStep } from "./types.js";

interface Course {
  standings: Shortlist & { weights: Weights; byText: RankedContender[] };
  query: RouteQuery;
  places: RankedContender[];
  decision: Decision;
  /** Of the first place. */
  conflict?: Conflict;
  thresholds: Pick<RoutingSettings, "match_threshold" | "no_match_threshold">;
  check(contender: Contender): Fit | undefined;
}

const round = (value: number): number => Math.round(value * 100) / 100 || 0;
/** Down, as the command line shows it, so that one short of the threshold never reads as reaching it. */
const roundConfidence = (value: number): number => Math.floor(value * 100) / 100;

const CONFLICTS: Record<Conflict, string> = {
  declined: "The intent says what not to do.",
  other_action: "The intent asks for an action that none of its texts has.",
  question: "The intent asks about something that this capability would do.",
};

const LOST_BY: Record<string, string> = {
  meaning: "it is further from the intent in meaning",
  words: "it shares fewer of the intent's words",
  example: "the other has this intent as an example",
  not_for: "the intent resembles one of its not_for examples",
  params: "the params fit it less well",
};

/** The four steps as the caller may see them: a forbidden capability is neither named nor counted. */
export function explain(course: Course): RoutingStep[] {
  const { standings, query, places, check } = course;
  const permitted = (all: RankedContender[]): RankedContender[] => all.filter((place) => query.mayCall(nameOf(place)));
  const step = (
    name: RoutingStep["name"],
    summary: string,
    all: RankedContender[],
    describe: (place: RankedContender) => { scores: Evidence; note?: string },
  ): RoutingStep => ({
    name,
    summary,
    remaining: permitted(all).length,
    survivors: permitted(all)
      .slice(0, query.limit)
      .map((place) => {
        const { scores, note } = describe(place);
        const rounded = Object.fromEntries(Object.entries(scores).map(([key, value]) => [key, round(value)]));
        return { capability: nameOf(place), scores: rounded, note };
      }),
  });
  const parts = (place: RankedContender): Evidence => partsOf(place, standings.weights, check(place.contender));
  const [best] = permitted(places);

  return [
    narrowStep(course),
    step(
      "recall",
      "Ranked by meaning and by words; a score that is higher by 1 is nearly three times as likely.",
      standings.byText,
      (place) => {
        const { params: _, ...scores } = parts(place);
        return { scores: { ...scores, total: place.score } };
      },
    ),
    step("fit", fitSummary(course), places, (place) => ({
      scores: { params: parts(place).params as number },
      note: describeFit(check(place.contender)),
    })),
    step("decide", decideSummary(course, best), places, (place) => ({
      scores: { confidence: roundConfidence(place.confidence) },
      note:
        best && place !== best ? whyLost(parts(place), parts(best), nameOf(best), paramsCounted(places)) : undefined,
    })),
  ];
}

function narrowStep({ standings, query }: Course): RoutingStep {
  const callable = standings.slots.flatMap((entry, slot) =>
    entry && query.mayCall(entry.capability.name) ? [standings.rough[slot]] : [],
  );
  const remaining = callable.filter((score) => score !== -Infinity).length;
  const by = [
    query.domain && `the domain ${query.domain}`,
    query.tags?.length && `the tags ${query.tags.join(", ")}`,
    excludedBy(query).length > 0 && "an exclusion rule",
  ].filter(Boolean);
  const summary = `Kept ${remaining} of ${callable.length} capabilities${by.length > 0 ? `, by ${by.join(" and ")}` : ""}.`;
  const domains = standings.slots.flatMap((entry) =>
    entry?.capability.domain && query.mayCall(entry.capability.name) ? entry.capability.domain : [],
  );
  return { name: "narrow", summary: summary + unknownDomain(query.domain, domains), remaining, survivors: [] };
}

/** A score, split by where it came from. */
function partsOf({ contender }: RankedContender, { rank }: Weights, fit: Fit | undefined): Evidence {
  const wordy = Object.entries(contender.evidence).filter(([name]) => name.includes("word"));
  const words = weigh(Object.fromEntries(wordy), rank);
  return {
    meaning: weigh(contender.evidence, rank) - words,
    words: words + contender.rules.keyword + contender.rules.noWords,
    example: contender.rules.example,
    not_for: contender.rules.notFor,
    params: fit ? fitScore(fit, contender, rank) : 0,
  };
}

function whyLost(loser: Evidence, winner: Evidence, winnerName: string, withParams: boolean): string {
  const gaps = Object.keys(LOST_BY)
    .filter((part) => withParams || part !== "params")
    .map((part) => ({ part, gap: (winner[part] as number) - (loser[part] as number) }))
    .sort((a, b) => b.gap - a.gap);
  const behind = gaps.reduce((sum, { gap }) => sum + gap, 0);
  const widest = gaps[0] as (typeof gaps)[number];
  if (behind < 0.1) return `Level with ${winnerName}.`;
  return `${round(behind)} behind ${winnerName}, mostly because ${LOST_BY[widest.part]}.`;
}

function fitSummary({ query, places }: Course): string {
  if (!query.params) return "The request has no params.";
  const [winner] = places;
  const clear = winner && query.mayCall(nameOf(winner)) && !paramsCounted(places);
  return clear ? "The intent has a clear winner, which params do not change." : "Fitted the params to each schema.";
}

/** False when the winner stands above one that the params gave a higher score. */
function paramsCounted(places: RankedContender[]): boolean {
  return places.every(({ score }) => score <= (places[0] as RankedContender).score);
}

function describeFit(fit: Fit | undefined): string | undefined {
  if (!fit) return undefined;
  const state = fit.valid ? "Fits" : fit.missing > 0 ? `Lacks ${fit.missing} required` : "A value is not valid";
  return `${state}; ${fit.used} used, ${fit.unused} unused.`;
}

function decideSummary(course: Course, best: RankedContender | undefined): string {
  const [winner] = course.places;
  const summary = verdict(course, best);
  if (course.decision === "matched") return summary;
  if (winner !== best && (winner?.confidence ?? 0) >= course.thresholds.no_match_threshold) {
    return `${summary} A capability that is disabled, or that the caller may not call, took the lead.`;
  }
  const { conflict } = course;
  return conflict && winner === best && course.decision === "ambiguous" ? `${summary} ${CONFLICTS[conflict]}` : summary;
}

function verdict({ decision, thresholds }: Course, best: RankedContender | undefined): string {
  if (!best || decision === "no_match") {
    return `no_match: the chance that any candidate is right is below ${thresholds.no_match_threshold}.`;
  }
  const standing = `${nameOf(best)} has a confidence of ${roundConfidence(best.confidence)}`;
  if (decision === "matched") return `matched: ${standing}, and ${thresholds.match_threshold} is enough to run.`;
  return `ambiguous: ${standing}, and running takes ${thresholds.match_threshold}.`;
}
