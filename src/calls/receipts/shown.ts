import { type Approval, isApproverOf } from "../../access/consent.js";
import type { Masker, Tally } from "../../access/masks/masker.js";
import { type MaskRights, maskerOf, type Reader } from "../../access/masks/masks.js";
import type { Principal } from "../../access/principal.js";
import { Refusal, type RefusalDetails } from "../../base/errors.js";
import { isJsonObject, type JsonObject, mapMembers, parseJson, stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import type { OpenQuestion } from "../../base/question.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { ApprovalExtras } from "../../stores/ledger/ledger.js";
import type { Payload } from "../intake/request.js";
import type { Call } from "../model/call.js";
import { aliasesOf, hideSecretResult } from "./secrets.js";

// What one reader sees of a call: without the secrets that its schemas mark, and without what the policy masks.

export interface ShowingParts {
  rights: MaskRights;
  catalogue: Catalogue;
  limits: Limits;
}

export interface MaskedValues {
  kind: string;
  count: number;
}

declare const SHOWN: unique symbol;

/** Whatever encodes a receipt takes only this type, so that no way out can forget to ask for it. */
export interface ShownCall extends Call {
  readonly [SHOWN]: true;
  masked?: MaskedValues[];
}

export function listMasked(tally: Tally): MaskedValues[] {
  return [...tally].map(([kind, count]) => ({ kind, count })).sort((a, b) => (a.kind < b.kind ? -1 : 1));
}

export function showCall(parts: ShowingParts, reader: Principal, stored: Call): ShownCall {
  const call = showUnmasked(parts, reader, stored);
  const masker = maskerOf(parts.rights, reader, call.capability);
  if (!masker) return call;
  const { content, error, progress, question, responseHeaders, history, plan } = call;
  const tally: Tally = new Map();
  const mask = (text: string): string => masker.text(text, tally);
  return {
    ...call,
    content: content && masker.json(content, tally),
    error: error && { reason: mask(error.reason), message: mask(error.message) },
    progress: progress && { ...progress, message: progress.message && mask(progress.message) },
    question: question && maskQuestion(masker, question, tally),
    responseHeaders: responseHeaders && JSON.parse(masker.json(JSON.stringify(responseHeaders), tally)),
    plan: plan && { ...plan, unused: plan.unused?.map(mask) },
    masked: tally.size > 0 ? listMasked(tally) : undefined,
    // These are no part of the receipt, so they are not counted.
    history: history.map((entry) => ({ ...entry, detail: masker.text(entry.detail) })),
    payload: undefined,
  };
}

/** The call with what the policy masks. Only a request that has been audited may get it. */
export function showUnmasked(parts: ShowingParts, reader: Principal, stored: Call): ShownCall {
  return hideSecretResult(parts, reader, stored) as ShownCall;
}

function maskQuestion(masker: Masker, question: OpenQuestion, tally: Tally): OpenQuestion {
  const { message, url, name, schema } = question;
  return {
    ...question,
    message: masker.text(message, tally),
    url: url && masker.text(url, tally),
    name: name && masker.text(name, tally),
    schema:
      schema &&
      (parseJson(masker.jsonWithoutFields(stringifyJson(withoutFieldValues(masker, schema)), tally)) as JsonObject),
  };
}

const VALUE_KEYWORDS = ["default", "examples", "const", "enum"];

/** A form may ask for a masked field, but not show its value. */
function withoutFieldValues(masker: Masker, schema: JsonObject, isHidden = false): JsonObject {
  const kept = Object.entries(schema).filter(([keyword]) => !isHidden || !VALUE_KEYWORDS.includes(keyword));
  return mapMembers(Object.fromEntries(kept), (value, key) => {
    const inner = isHidden || masker.hidesField(key);
    if (Array.isArray(value))
      return value.map((item) => (isJsonObject(item) ? withoutFieldValues(masker, item, inner) : item));
    return isJsonObject(value) ? withoutFieldValues(masker, value, inner) : value;
  });
}

/** The intent and params of a call or of a request for approval, whose secret params were hidden when it was stored. */
export function showPayload(
  parts: Omit<ShowingParts, "limits">,
  reader: Reader,
  { capability, payload }: { capability: string; payload?: string | null },
  tally?: Tally,
): Payload {
  return maskStored(parts, reader, capability, parseJson(payload ?? "{}") as Payload, tally);
}

function maskStored(
  { rights, catalogue }: Omit<ShowingParts, "limits">,
  reader: Reader,
  capability: string,
  stored: Payload,
  tally?: Tally,
): Payload {
  const masker = maskerOf(rights, reader, capability);
  if (!masker) return stored;
  const called = catalogue.get(reader.tenant, capability);
  return masker.payload(stored, { tally, aliases: aliasesOf(called ? [called] : [], rights.policy(reader.tenant)) });
}

/** What a request for approval asks for. Its caller is not shown the context, which may be inherited and not its own. */
export function showAsked(
  parts: Omit<ShowingParts, "limits">,
  reader: Principal,
  approval: Approval,
): Payload & Pick<ApprovalExtras, "context" | "version"> {
  const { version, context, ...payload } = parseJson(approval.payload ?? "{}") as Payload & ApprovalExtras;
  const mask = (stored: Payload): Payload => maskStored(parts, reader, approval.capability, stored);
  const { intent, params, inferred } = mask(payload);
  const shown = context && isApproverOf(reader, approval) ? mask({ params: context }).params : undefined;
  return { intent, params, inferred, version, context: shown };
}

/** A refusal's message and fields may quote the request, an approver's note, or the values that a question allows. */
export function maskProblem(
  masker: Masker,
  { message, details }: { message: string; details: RefusalDetails },
): { message: string; details: RefusalDetails } {
  const fields = details.fields?.map(({ field, message, suggestion, ...place }) => ({
    ...place,
    field: masker.text(field),
    message: masker.text(message),
    // A placeholder is no fix.
    suggestion: suggestion && masker.text(suggestion) === suggestion ? suggestion : undefined,
  }));
  return { message: masker.text(message), details: { ...details, fields } };
}

/** These two quote only names, and hold a command or an address that must stay whole. */
export function mayQuoteValues(reason: Refusal["reason"]): boolean {
  return reason !== "permission_denied" && reason !== "connection_required";
}

export function showRefusal(rights: MaskRights, reader: Reader, refusal: Refusal, capability?: string): Refusal {
  const masker = mayQuoteValues(refusal.reason) && maskerOf(rights, reader, capability);
  if (!masker) return refusal;
  const { message, details } = maskProblem(masker, refusal);
  return new Refusal(refusal.reason, message, details, { cause: refusal.cause });
}
