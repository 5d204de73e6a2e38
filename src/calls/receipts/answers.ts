import { auditEntry } from "../../access/audit.js";
import { ownerIdOf } from "../../access/connections/owner.js";
import { refusePlaceholders } from "../../access/masks/placeholders.js";
import type { Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { Answer, OpenQuestion } from "../../base/question.js";
import { createValidator } from "../../declarations/schema.js";
import { type Capability, mayCall } from "../../registry/catalogue.js";
import { type CallSelector, findCall, markBeforeShowing, type ReceiptParts } from "./receipts.js";
import { type ShownCall, showCall, showRefusal } from "./shown.js";

const MOST_BYTES = 64 * 1024;

/**
 * Gives the caller's answer to a call's open question. `applied` is false if that question is not open, as after an
 * earlier answer, and nothing then changes.
 */
export async function answerCall(
  parts: ReceiptParts,
  principal: Principal,
  selector: CallSelector,
  { questionId, answerId, ...given }: Answer & { questionId: string; answerId?: string },
): Promise<{ applied: boolean; call: ShownCall }> {
  const found = await findCall(parts, principal, selector);
  const { callId, tenant, caller, capability, requestId, question } = found;
  if (caller !== principal.agent)
    throw new Refusal("permission_denied", `Only ${caller}, who made the call, may answer its question.`);
  if (question?.id !== questionId)
    return { applied: false, call: showCall(parts, principal, await markBeforeShowing(parts, found)) };
  const called = parts.catalogue.get(tenant, capability);
  if (called && !mayCall(principal, called))
    throw new Refusal("permission_denied", `${caller} may not call ${capability}, and so may not answer for it.`);
  if (called && usesConnections(parts, called)) {
    const asker = parts.rights.resolve(found.identity);
    if (!asker || ownerIdOf(asker) !== ownerIdOf(principal))
      throw new Refusal("permission_denied", "The call runs with its caller's own account, so only they may answer.");
  }
  let answer: Answer;
  try {
    if (given.action === "accept")
      refusePlaceholders(parts.rights.policy(tenant), "the answer", given.content, capability);
    answer = checked(question, given);
  } catch (error) {
    throw error instanceof Refusal ? showRefusal(parts.rights, principal, error, capability) : error;
  }
  const basis = `${callId}, question ${questionId}: ${answer.action}`;
  const applied = await parts.ledger.storeAnswer({
    ...{ callId, tenant, capability, questionId, answer, answerId },
    note: `by ${caller}`,
    audit: { ...auditEntry(principal, { action: "call.answer", subject: capability, basis }), requestId },
  });
  return { applied, call: showCall(parts, principal, await findCall(parts, principal, { callId })) };
}

function usesConnections({ catalogue, credentials }: ReceiptParts, capability: Capability): boolean {
  return catalogue
    .targets(capability)
    .some(
      ({ endpoint }) => endpoint && "credential" in endpoint && credentials.personal.has(endpoint.credential ?? ""),
    );
}

function checked({ schema }: OpenQuestion, { action, content = {} }: Answer): Answer {
  if (action !== "accept") return { action };
  const bytes = Buffer.byteLength(stringifyJson(content));
  if (bytes > MOST_BYTES)
    throw new Refusal("too_large", `The size of the answer (${bytes}) is over ${MOST_BYTES} bytes.`);
  // Content such as {"ok": false} must not pass for a yes.
  if (!schema && Object.keys(content).length > 0)
    throw new Refusal("invalid_request", "This question takes no content. Accept it or decline it; it is still open.");
  if (!schema) return { action };
  const fields = createValidator(schema)(content).slice(0, 20);
  if (fields.length === 0) return { action, content };
  const listed = fields.map(({ field, message }) => `${field || "the content"} ${message}`).join("; ");
  throw new Refusal("invalid_request", `The answer does not fit the question, which is still open: ${listed}.`, {
    fields,
  });
}
