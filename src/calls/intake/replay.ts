import { setImmediate } from "node:timers/promises";
import { maskerOf } from "../../access/masks/masks.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import { parseJson } from "../../base/json.js";
import type { Policy } from "../../declarations/types.js";
import { type Capability, type Catalogue, mayCall } from "../../registry/catalogue.js";
import { routableOf } from "../../registry/holds.js";
import type { Proposed } from "../../registry/proposal.js";
import type { Decision, Router } from "../../routing/types.js";
import { ExampleWordings } from "../../routing/wording.js";
import type { ReportStore } from "../../stores/ledger/ledger.js";
import { aliasesOf } from "../receipts/secrets.js";
import { choose, type DecidingParts } from "./choose.js";
import { examplesInUse, type Learning } from "./learning.js";
import type { Payload } from "./request.js";

export interface ReplayParts {
  ledger: Pick<ReportStore, "listRecentIntents">;
  catalogue: Catalogue;
  rights: Rights;
  router: Router;
  learning: Learning;
}

interface Outcome {
  decision: Decision;
  capability?: string;
}

export interface MovedIntent {
  intent: string;
  caller: string;
  count: number;
  before: Outcome;
  after: Outcome;
}

interface Sample extends Payload {
  intent: string;
  caller: string;
  count: number;
}

export interface ReplayOptions {
  limit: number;
  signal?: AbortSignal;
  onProgress?(done: number, total: number): void;
}

/**
 * Decides recent intents on the present catalogue and on the proposed one, each with its caller's present rights and
 * learned wordings. Both are decided anew, so that only what the files do shows. Nothing runs, and no model is asked.
 */
export async function replayIntents(
  parts: ReplayParts,
  asker: Principal,
  change: { proposed: Proposed; policy: Policy },
  { limit, signal, onProgress }: ReplayOptions,
): Promise<{ replayed: number; moved: MovedIntent[] }> {
  const { catalogue, rights, router, learning } = parts;
  const { tenant } = asker;
  const { samples, identities } = await readSamples(parts, asker, limit);
  if (samples.length === 0) return { replayed: 0, moved: [] };
  const present: DecidingParts = { catalogue, rights, router, learning, nameFallback: false };
  const proposed = await proposedParts(parts, tenant, change, signal);
  const principals = new Map<string, Principal[]>([[asker.agent, [asker]]]);
  const moved: MovedIntent[] = [];
  for (const [at, { intent, params, caller, count }] of samples.entries()) {
    signal?.throwIfAborted();
    onProgress?.(at, samples.length);
    // A signed-in person has no token, so only a call of theirs tells their roles.
    const known = identities.get(caller);
    const sender = known === undefined ? undefined : rights.resolve(known);
    const held = principals.get(caller) ?? (sender ? [sender] : rights.principalsOf(tenant, caller));
    principals.set(caller, held);
    const permitted = (capability: Capability): boolean => held.some((one) => mayCall(one, capability));
    async function outcomeOn(side: DecidingParts): Promise<Outcome> {
      const chosen = await choose(side, { tenant, agent: caller, permitted }, { intent, params }, {});
      const isClear = chosen.decision === "matched" || chosen.confident;
      return { decision: chosen.decision, capability: isClear ? chosen.candidates[0]?.capability : undefined };
    }
    const [before, after] = [await outcomeOn(present), await outcomeOn(proposed)];
    if (before.capability !== after.capability || (before.capability && before.decision !== after.decision))
      moved.push({ intent: shownIntent(parts, asker, { intent, params }), caller, count, before, after });
    await setImmediate();
  }
  return { replayed: samples.length, moved: moved.sort((a, b) => b.count - a.count) };
}

/** The capability that it went to then is not known here, so every mask applies. */
function shownIntent({ rights, catalogue }: ReplayParts, asker: Principal, payload: Payload): string {
  const { tenant } = asker;
  const masker = maskerOf(rights, asker);
  const shown = masker?.payload(payload, { aliases: aliasesOf(catalogue.list(tenant), rights.policy(tenant)) });
  return (shown ?? payload).intent ?? "";
}

/** Callers take turns, each with its newest first, so that a busy one does not crowd out the others. */
async function readSamples(
  { ledger }: ReplayParts,
  { tenant, agent, admin }: Principal,
  limit: number,
): Promise<{ samples: Sample[]; identities: Map<string, string> }> {
  const rows = limit > 0 ? await ledger.listRecentIntents({ tenant, caller: admin ? "" : agent }) : [];
  const samples = new Map<string, Sample & { turn: number }>();
  const turns = new Map<string, number>();
  const identities = new Map<string, string>();
  for (const [at, { caller, identity, payload }] of rows.entries()) {
    if (at % 200 === 0) await setImmediate();
    const { intent, params } = parseJson(payload) as Payload;
    if (!intent) continue;
    if (identity && !identities.has(caller)) identities.set(caller, identity);
    const key = JSON.stringify([caller, intent, Object.keys(params ?? {}).sort()]);
    const known = samples.get(key);
    if (known) known.count++;
    else {
      const turn = turns.get(caller) ?? 0;
      turns.set(caller, turn + 1);
      samples.set(key, { intent, params, caller, count: 1, turn });
    }
  }
  return { samples: [...samples.values()].sort((a, b) => a.turn - b.turn).slice(0, limit), identities };
}

async function proposedParts(
  { catalogue, router, learning }: ReplayParts,
  tenant: string,
  { proposed, policy }: { proposed: Proposed; policy: Policy },
  signal?: AbortSignal,
): Promise<DecidingParts> {
  const routables = new Map([...proposed].map(([name, one]) => [name, one && routableOf(one)]));
  const examples = new ExampleWordings();
  for (const [name, one] of proposed) examples.update(name, examplesInUse(one?.record));
  return {
    nameFallback: false,
    router: await router.preview(tenant, routables, signal),
    rights: { policy: () => policy },
    catalogue: {
      get: (_, name) => (proposed.has(name) ? proposed.get(name) : catalogue.get(tenant, name)),
      list: () => [
        ...catalogue.list(tenant).filter(({ name }) => !proposed.has(name)),
        ...[...proposed.values()].flatMap((one) => one ?? []),
      ],
      indexing: () => catalogue.indexing(tenant),
    },
    learning: {
      learnedBy: (caller) => learning.learnedBy(caller),
      useOf: (...request) => learning.useOf(...request),
      examplesOf: (_, intent, values) => [
        ...learning.examplesOf(tenant, intent, values).filter((name) => !proposed.has(name)),
        ...examples.capabilitiesWith(intent, values),
      ],
    },
  };
}
