import { conflictWith } from "./actions.js";
import { explain } from "./explain.js";
import { nameOf, type RankedContender, race, type Weights } from "./race.js";
import type { Contender, Shortlist } from "./recall.js";
import type { RoutingSettings } from "./settings.js";
import type { Decision, Fit, RankedCapability, RouteQuery, Routing } from "./types.js";
import { highest } from "./vector-math.js";

/** A shortlist with what can be worked out before the caller and the params' values are known. */
export interface Standings extends Shortlist {
  weights: Weights;
  byText: RankedContender[];
  byNames?: RankedContender[];
}

export type Thresholds = Pick<RoutingSettings, "match_threshold" | "no_match_threshold">;

/** Values are checked for this many leaders; further down, a wrong guess moves no confidence. */
const CHECKED = 3;
const NAMED = 0.5;
/** The most confidence in a winner that does something other than what is asked: below any sensible threshold. */
const IN_CONFLICT = 0.4;
/** Degrees of confidence from the intent alone. */
const [LIKELY, CLEAR, BEYOND_DOUBT] = [0.65, 0.85, 0.93];

export function standingsOf(shortlist: Shortlist, weights: Weights): Standings {
  const { contenders, evidence } = shortlist;
  return {
    ...shortlist,
    weights,
    byText: race(contenders, evidence, weights).places,
    byNames: contenders[0]?.fit && race(contenders, evidence, weights, ({ fit }) => fit).places,
  };
}

export function decide(standings: Standings, query: RouteQuery, thresholds: Thresholds): Omit<Routing, "matcher"> {
  const checked = new Map<Contender, Fit>();
  const check = (contender: Contender): Fit | undefined => {
    const fit = checked.get(contender) ?? query.params?.fit(contender.entry.capability.name);
    if (fit) checked.set(contender, fit);
    return fit;
  };
  const rerun = (contenders: Contender[]): RankedContender[] =>
    race(contenders, standings.evidence, standings.weights, query.params && ((one) => checked.get(one) ?? one.fit))
      .places;

  let places = standings.byNames ?? standings.byText;
  const surprises = ({ contender }: RankedContender): boolean =>
    !checked.has(contender) && check(contender)?.valid !== contender.fit?.valid;
  while (query.params && places.slice(0, CHECKED).some(surprises)) places = rerun(standings.contenders);
  if (query.params) places = respectIntent(standings.byText[0], places);
  places = doubtIfAlone(discount(places));
  const first = places[0]?.contender;
  // A capability may do whatever one of its examples asks, a learned one included.
  const conflict = first?.rules.example === 0 ? conflictWith(standings.actions, first.entry.capability) : undefined;
  if (conflict) places = places.map((place) => ({ ...place, confidence: place.confidence * IN_CONFLICT }));

  const [winner] = places;
  const mayCall = (place: RankedContender): boolean => query.mayCall(nameOf(place));
  let decision: Decision;
  if (winner && winner.confidence >= thresholds.match_threshold && mayCall(winner)) {
    decision = "matched";
  } else {
    // Judged as if forbidden capabilities did not exist: they keep a call from running, but not from being proposed.
    const permitted = places.filter(mayCall);
    const own = permitted.length === places.length ? places : rerun(permitted.map(({ contender }) => contender));
    const chance = own.reduce((sum, { confidence }) => sum + confidence, 0);
    // If a capability's texts hold every word of the intent, the intent is about that kind of thing, however short it
    // is.
    const named = (own[0]?.contender.evidence.words_covered ?? 0) >= NAMED;
    decision = named || (own.length > 0 && chance >= thresholds.no_match_threshold) ? "ambiguous" : "no_match";
  }

  const candidates: RankedCapability[] = [];
  for (const place of places) {
    if (candidates.length >= query.limit) break;
    if (!mayCall(place)) continue;
    candidates.push({ capability: nameOf(place), confidence: place.confidence, fits: check(place.contender)?.valid });
  }
  if (candidates.length < query.limit && standings.slots.length > places.length) {
    candidates.push(...alsoRan(standings, query, query.limit - candidates.length));
  }
  const leader = winner && nameOf(winner);
  const routing = { decision, candidates, leader, leaderUnlearned: leader };
  if (!query.explain) return routing;
  return { ...routing, steps: explain({ standings, query, places, decision, thresholds, check, conflict }) };
}

/**
 * Params decide between close candidates, but never take the call from a capability that the intent clearly names. If
 * they point away from one that is only likely, it keeps part of its confidence, so the caller is asked to choose.
 */
function respectIntent(named: RankedContender | undefined, places: RankedContender[]): RankedContender[] {
  const [fitting] = places;
  if (!named || !fitting || named.confidence <= LIKELY) return places;
  const agree = named.contender === fitting.contender;
  // To stay first, a capability needs more confidence if the params were clearly meant for another than if one was only
  // forgotten.
  const clear = named.confidence >= (agree || named.contender.fit?.unused === 0 ? CLEAR : BEYOND_DOUBT);
  const kept = clear ? named.confidence : agree ? 0 : named.confidence - LIKELY;
  const own = places.find(({ contender }) => contender === named.contender) as RankedContender;
  if (kept <= own.confidence) return places;
  const rest = (1 - kept) / (1 - own.confidence);
  return places
    .map((place) => ({ ...place, confidence: place === own ? kept : place.confidence * rest }))
    .sort((a, b) => b.confidence - a.confidence);
}

/** Params that the winner lists are evidence enough. Its rivals gain nothing by the discount. */
function discount(places: RankedContender[]): RankedContender[] {
  const [winner, ...rivals] = places;
  if (!winner || winner.contender.fit?.used || winner.confidence <= 0.5) return places;
  const odds = (winner.confidence / (1 - winner.confidence)) ** winner.contender.trust;
  return [{ ...winner, confidence: odds / (1 + odds) }, ...rivals];
}

/**
 * With no rival, the fitted model counts a lead that means nothing. That matters when the capability also shares no
 * word with the intent.
 */
function doubtIfAlone(places: RankedContender[]): RankedContender[] {
  const [only] = places;
  if (
    !only ||
    places.length > 1 ||
    only.contender.evidence.foreign ||
    (only.contender.evidence.words_covered ?? 0) >= 0.02
  )
    return places;
  return [{ ...only, confidence: only.confidence / (2 - only.confidence) }];
}

/** For a caller that may call little of the shortlist: the nearest of what it may call. */
function alsoRan({ slots, rough, contenders }: Standings, query: RouteQuery, count: number): RankedCapability[] {
  const listed = new Set(contenders.map(({ entry }) => entry));
  const scores = rough.map((score, slot) => {
    const entry = slots[slot];
    return entry && score > -Infinity && !listed.has(entry) && query.mayCall(entry.capability.name) ? score : -Infinity;
  });
  return highest(scores, count).map((slot) => {
    const capability = slots[slot]?.capability.name as string;
    return { capability, confidence: 0, fits: query.params?.fit(capability).valid };
  });
}
