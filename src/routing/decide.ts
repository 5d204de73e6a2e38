import type { Shortlist } from "./recall.js";
import type { RoutingSettings } from "./settings.js";
import type { RouteQuery, Routing } from "./types.js";

export function decide(shortlist: Shortlist, query: RouteQuery, settings: RoutingSettings, matcher: string): Routing {
  const weighed = shortlist.ranked.map(({ entry: { capability }, score }) => {
    const fits = query.params?.fit(capability.name).valid;
    return { capability, fits, odds: Math.exp(score + (fits ? 2 : 0)) };
  });
  weighed.sort((a, b) => b.odds - a.odds);
  const total = weighed.reduce((sum, { odds }) => sum + odds, 1);
  const visible = weighed.filter(({ capability }) => query.mayCall(capability.name));
  const best = visible[0];
  const runs = best?.capability.autoRoute && best.odds / total >= settings.match_threshold;
  const plausible = visible.reduce((sum, { odds }) => sum + odds / total, 0) >= settings.no_match_threshold;
  return {
    decision: runs ? "matched" : plausible ? "ambiguous" : "no_match",
    matcher,
    candidates: visible
      .slice(0, query.limit)
      .map(({ capability, fits, odds }) => ({ capability: capability.name, confidence: odds / total, fits })),
  };
}
