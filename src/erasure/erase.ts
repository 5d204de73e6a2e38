import { auditEntry } from "../access/audit.js";
import { announceErasure } from "../access/erasure-notices.js";
import type { Keys } from "../access/keys.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import { subjectKey } from "../access/subjects.js";
import { Refusal } from "../base/errors.js";
import { checkId } from "../base/payloads.js";
import { pause } from "../base/time.js";
import {
  type AccessStore,
  ERASURE_PARTS,
  type Erasure,
  type ErasureCall,
  type ErasureCounts,
  type ErasurePosition,
  type ErasureStore,
  type ErasureTarget,
} from "../stores/ledger/ledger.js";
import { type Progress, readCursor, startProgress, writeCursor } from "./cursor.js";
import { callersExamples, type ExampleParts, eraseExamples, eraseVectors } from "./examples.js";
import { createTextSearch } from "./text-search.js";

const REQUEST_MS = 1000;
const MOST_REST_MS = 200;
const MOST_LISTED = { calls: 100, openCalls: 1000 };
const MOST_SEEN = 150;

export type ErasureParts = ExampleParts & { ledger: ErasureStore & AccessStore; keys: Keys };

export interface ErasureRequest {
  by: "subject" | "sessionId" | "agent" | "containing";
  value: string;
  confirm: boolean;
}

export interface ErasureReport {
  cursor: string;
  erasureId: string;
  counts: ErasureCounts;
  calls: ErasureCall[];
  openCalls: ErasureCall[];
}

/** Does one batch, and gives the position of the next, or `undefined` after the last. */
type Step = (after: ErasurePosition | undefined) => Promise<ErasurePosition | undefined>;

/** Does the next second of an erasure or of its preview. */
export async function erase(
  parts: ErasureParts,
  principal: Principal,
  request: ErasureRequest,
  cursor: string,
): Promise<ErasureReport> {
  requireAdmin(principal, "erase data");
  const signed = [principal.tenant, request.by, request.value, request.confirm];
  const progress = cursor ? readCursor(parts.keys, signed, cursor) : startProgress();
  const listed: Pick<ErasureReport, "calls" | "openCalls"> = { calls: [], openCalls: [] };
  const steps = stepsOf(parts, principal, request, progress, listed);
  for (const until = performance.now() + REQUEST_MS; progress.step < steps.length && performance.now() < until; ) {
    const begun = performance.now();
    progress.after = await (steps[progress.step] as Step)(progress.after);
    // Resting as long as it has worked leaves live calls half of the time to themselves.
    if (progress.after) await pause(Math.min(MOST_REST_MS, performance.now() - begun));
    else progress.step++;
  }
  return {
    cursor: progress.step < steps.length ? writeCursor(parts.keys, signed, progress) : "",
    erasureId: request.confirm ? progress.id : "",
    counts: progress.counts,
    ...listed,
  };
}

function targetOf({ keys }: ErasureParts, tenant: string, { by, value }: ErasureRequest): ErasureTarget {
  if (by === "containing") {
    if (value.trim().length < 2)
      throw new Refusal("invalid_request", "containing needs two characters besides spaces.");
    return { search: createTextSearch(value) };
  }
  checkId(by === "sessionId" ? "session_id" : by, value);
  return { [by]: by === "subject" ? subjectKey(keys, tenant, value) : value };
}

function stepsOf(
  parts: ErasureParts,
  principal: Principal,
  request: ErasureRequest,
  { id, counts, seen }: Progress,
  listed: Pick<ErasureReport, "calls" | "openCalls">,
): Step[] {
  const { catalogue, directory, ledger } = parts;
  const { tenant } = principal;
  const { confirm } = request;
  const target = targetOf(parts, tenant, request);

  function isNew(key: string): boolean {
    if (seen.includes(key)) return false;
    if (seen.length < MOST_SEEN) seen.push(key);
    return true;
  }

  async function dropExamples(name: string, matches: (example: string) => boolean): Promise<void> {
    const record = catalogue.get(tenant, name)?.record;
    const examples = record ? callersExamples(record).filter(matches) : [];
    counts.examples += examples.length;
    if (confirm && examples.length > 0) await eraseExamples(parts, principal, name, examples);
  }

  const erasure: Erasure = {
    tenant,
    target,
    confirm,
    counts,
    isCapability: (name) => catalogue.get(tenant, name) !== undefined,
    noteCall(kind, call) {
      if (kind === "openCalls" && !isNew(call.callId)) return;
      if (++counts[kind] <= MOST_LISTED[kind]) listed[kind].push(call);
    },
    async noteProposals(proposals) {
      for (const { id, capability, intent } of proposals) {
        if (!confirm && !isNew(id)) continue;
        counts.proposals++;
        if (target.search) continue;
        await dropExamples(capability, (example) => example === intent);
      }
    },
    async noteWordings(caller, intents) {
      counts.wordings += intents.length;
      if (confirm) await eraseVectors(parts, `${tenant}/${caller}`, intents);
    },
  };

  const once =
    (work: () => Promise<unknown>): Step =>
    () =>
      work().then(() => undefined);
  const finding = [
    once(async () => {
      await directory.catchUp();
      const { search } = target;
      if (search) for (const { name } of catalogue.list(tenant)) await dropExamples(name, search.inText);
    }),
    ...ERASURE_PARTS.map(
      (part): Step =>
        (after) =>
          ledger.eraseBatch(erasure, part, after),
    ),
  ];
  // An agent's name is all over the audit already. Any other target may be personal.
  const subject = { agent: request.value, subject: "by subject", sessionId: "by session", containing: "by text" }[
    request.by
  ];
  const audit = (action: string, basis: string): Promise<void> =>
    ledger.appendAudit([auditEntry(principal, { action, subject, basis })]);
  // A preview tells whether a text is stored, even one that masks hide from this admin.
  if (!confirm) return [once(() => audit("erasure.preview", "")), ...finding];
  return [
    once(() => audit("erasure.start", id)),
    ...finding,
    once(() => announceErasure(directory, tenant)),
    once(async () => directory.eraseHistory?.()),
    (after) => ledger.wipeFreeSpace(after),
    once(() => audit("erasure.finish", `${id}: ${describeCounts(counts)}`)),
  ];
}

function describeCounts(counts: ErasureCounts): string {
  const spelt = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const found = Object.entries(counts).flatMap(([name, count]) => (count > 0 ? `${spelt(name)} ${count}` : []));
  return found.join(", ") || "nothing found";
}
