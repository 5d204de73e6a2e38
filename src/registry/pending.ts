import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Principal } from "../access/principal.js";
import { canonicalJson, type Json } from "../base/json.js";
import { managesCapability, managesOffer } from "./catalogue.js";
import { type CapabilityRecord, describeEndpoint, fileKey, type OfferRecord } from "./records.js";
import { isAccepted, isGuarded } from "./standing.js";
import { SAFETY_FIELDS, type UpstreamField, valuesOf, WORDING_FIELDS } from "./upstream.js";

/** `registry.proto` says what each kind means. */
export type PendingKind = "upstream" | "effect" | "tool" | "offer" | "rule" | "example" | "capture";

export interface PendingField {
  name: string;
  before?: unknown;
  after?: unknown;
}

/** Something that waits for a decision. It is read off the records, and stored nowhere else. */
export interface Pending {
  /** A hash of all that is shown, so that a decision is about those values and no later ones. */
  id: string;
  kind: PendingKind;
  capability: string;
  offer?: { key: string; record: OfferRecord };
  summary: string;
  fields: PendingField[];
  rejected: boolean;
}

export const changeIdOf = (text: string): string => `ch_${hash("sha256", text).slice(0, 24)}`;

export function pendingOf(record: CapabilityRecord, offers: ReadonlyMap<string, OfferRecord>): Pending[] {
  const { spec, owner } = record;
  const { name } = spec;
  const found: Pending[] = [];
  function add(kind: PendingKind, summary: string, fields: PendingField[], offer?: Pending["offer"]): void {
    // An endpoint's headers and query are not shown, but a decision is bound to them too.
    const { endpoint, check } = (kind === "offer" && offer?.record.spec) || {};
    const subject = [kind, name, record.ownerChanges, offer?.key, fields, check ? [endpoint, check] : endpoint];
    const id = changeIdOf(canonicalJson(JSON.parse(JSON.stringify(subject)) as Json));
    found.push({ id, kind, capability: name, offer, summary, fields, rejected: !!record.rejected?.includes(id) });
  }
  const owned = (): OfferRecord["spec"][] =>
    [...offers.values()].flatMap((one) => (one.spec.agent === owner ? one.spec : []));

  if (record.unreviewed) {
    const [offer] = owned();
    const fields = newFields(offer ? { ...valuesOf({ capability: spec, offer }), access: spec.access } : spec);
    add("tool", `${name} is a new tool of its MCP server, and is disabled until it is accepted.`, fields);
  }
  if (record.held === "captures") {
    const { access: _, effectInferred: __, ...texts } = spec;
    const inputSchemas = owned().flatMap(({ inputSchema }) => inputSchema ?? []);
    const fields = withEarlierTexts(newFields({ ...texts, inputSchemas }), record);
    const summary = `${name} would capture another owner's examples, so it is callable only by name until an admin accepts it.`;
    add("capture", summary, fields);
  }
  for (const example of record.waitingExamples ?? [])
    add("example", `An earlier owner of ${name} accepted examples, which wait again.`, newFields({ example }));

  for (const [key, one] of offers) {
    const offer = { key, record: one };
    const whose = `The offer ${name} by ${one.spec.agent}@${one.spec.version}`;
    if (!isAccepted(record, one)) {
      const { endpoint, check, agent: _, version: __, ...terms } = one.spec;
      const where = endpoint && describeEndpoint(endpoint);
      const asked = typeof check === "object" ? describeEndpoint(check) : undefined;
      const fields = newFields({ declaredBy: one.author.agent, endpoint: where, check: asked, ...terms });
      add("offer", `${whose} gets no calls until the capability's owner or an admin accepts it.`, fields, offer);
    }
    if (!isGuarded(record, one)) {
      const summary = `${whose} gets no calls: the capability admits callers that the offer's own access rule does not.`;
      add("rule", summary, [{ name: "access", before: one.access, after: spec.access }], offer);
    }
    const { proposed } = one;
    if (!proposed) continue;
    const inUse = valuesOf({ capability: spec, offer: one.spec });
    const changes = (fields: UpstreamField[]): PendingField[] =>
      fields
        .filter((field) => field in proposed && !isDeepStrictEqual(proposed[field], inUse[field]))
        .map((field) => ({
          name: fileKey(field),
          before: inUse[field] ?? undefined,
          after: proposed[field] ?? undefined,
        }));
    const [wording, safety] = [changes(WORDING_FIELDS), changes(SAFETY_FIELDS)];
    if (wording.length > 0)
      add("upstream", `The MCP server of ${name} has changed it; the reviewed values stay in use.`, wording, offer);
    if (safety.length > 0)
      add("effect", `The upstream of ${name} says that it is safer to run, which waits for an admin.`, safety, offer);
  }
  return found;
}

function newFields(values: object): PendingField[] {
  const saysSomething = (value: unknown): boolean =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== undefined;
  return Object.entries(values).flatMap(([key, after]) => (saysSomething(after) ? { name: fileKey(key), after } : []));
}

/** Adds what each text was before the hold. The texts that have changed come first. */
function withEarlierTexts(fields: PendingField[], { earlierTexts }: CapabilityRecord): PendingField[] {
  if (!earlierTexts) return fields;
  // The earlier written examples include the assistant's, which no declaration has.
  const { writtenExamples: _, ...declared } = earlierTexts;
  const changed = newFields(declared).flatMap(({ name, after: before }) => {
    const after = fields.find((field) => field.name === name)?.after;
    return isDeepStrictEqual(before, after) ? [] : { name, before, after };
  });
  return [...changed, ...fields.filter(({ name }) => !changed.some((field) => field.name === name))];
}

export function mayView(principal: Principal, record: CapabilityRecord, { capability, offer }: Pending): boolean {
  return managesCapability(principal, record) || (!!offer && managesOffer(principal, capability, offer.record));
}

export function mayDecide(principal: Principal, record: CapabilityRecord, pending: Pending): boolean {
  const { kind, capability, offer } = pending;
  if (principal.admin) return true;
  if (kind === "offer" || kind === "example") return managesCapability(principal, record);
  if (kind === "tool")
    return record.author.by !== "admin" && !record.adminDecides && managesCapability(principal, record);
  if (kind === "effect" || !offer || offer.record.author.by === "admin") return false;
  const changesTexts = pending.fields.some(({ name }) => name === "title" || name === "description");
  if (changesTexts && (record.author.by === "admin" || !managesCapability(principal, record))) return false;
  return managesOffer(principal, capability, offer.record);
}
