import type { Grounds, WordingUse } from "../may-run.js";
import { excludedBy, survives } from "../narrow.js";
import type { LearnedExample, Routable, RouteQuery } from "../types.js";
import { ExampleWordings, setAside, valuesToSetAside, wordingOf } from "../wording.js";
import type { LabelledQuery } from "./labelled.js";

export interface Replay {
  learned: LearnedExample[];
  groundsFor(labelled: LabelledQuery, query: RouteQuery): Grounds;
}

/** What a server would know after one caller had sent each of `calls` with the first capability that it expects. */
export function replay(capabilities: Routable[], calls: LabelledQuery[]): Replay {
  const byName = new Map(capabilities.map((capability) => [capability.name, capability]));
  const examples = new ExampleWordings();
  for (const { name, exampleQueries } of capabilities) examples.update(name, exampleQueries);
  const uses = new Map<string, WordingUse>();
  const learned = new Map<string, LearnedExample>();
  for (const { intent, params, expect } of calls) {
    const [capability] = expect;
    const values = valuesToSetAside(params);
    const wording = wordingOf(intent, values);
    if (capability === undefined || !wording) continue;
    const earlier = uses.get(wording);
    uses.set(wording, { learned: capability, only: !earlier || earlier.only === capability ? capability : undefined });
    learned.set(wording, { intent: setAside(intent, values), capability });
  }
  return {
    learned: [...learned.values()],
    groundsFor({ intent, params }, query) {
      const values = valuesToSetAside(params);
      const narrowing = { ...query, exclusions: excludedBy(query) };
      return {
        ruleOf(name) {
          const capability = byName.get(name);
          return capability && survives(capability, narrowing) ? capability : undefined;
        },
        examples: examples.capabilitiesWith(intent, values),
        use: uses.get(wordingOf(intent, values)),
      };
    },
  };
}
