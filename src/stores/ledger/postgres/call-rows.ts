import type { Accept, CallWrite, Claim, Lane, Move, Start } from "../call-writes.js";
import { literal } from "./literals.js";

/** The fields of a row type that a procedure takes: each with its SQL type, and how a write gives its value. */
type Fields<Input> = Record<string, [type: string, of: (input: Input) => unknown]>;

const laneFields = <Input>(of: (input: Input) => Lane): Fields<Input> => ({
  tenant: ["text", (input) => of(input).tenant],
  capability: ["text", (input) => of(input).capability],
  caller: ["text", (input) => of(input).caller],
  priority: ["bigint", (input) => of(input).priority],
});

const startFields = <Input>(of: (input: Input) => Start | undefined): Fields<Input> => ({
  offer: ["text", (input) => of(input)?.slot.offer],
  offer_limit: ["bigint", (input) => of(input)?.slot.maxConcurrency],
  qps: ["float8", (input) => of(input)?.slot.qps],
  holder: ["text", (input) => of(input)?.slot.holder],
  holder_limit: ["bigint", (input) => of(input)?.slot.holderLimit],
  deadline_ms: ["bigint", (input) => of(input)?.deadlineMs],
});

const ACCEPT: Fields<Accept> = {
  ...laneFields(({ call }) => call),
  ...startFields(({ call }) => call.start),
  call_id: ["text", ({ call }) => call.callId],
  request_id: ["text", ({ call }) => call.requestId],
  session_id: ["text", ({ call }) => call.sessionId],
  parent_call_id: ["text", ({ call }) => call.parentCallId],
  payload_hash: ["text", ({ call }) => call.payloadHash],
  identity: ["text", ({ call }) => call.identity],
  token_id: ["text", ({ call }) => call.tokenId],
  basis: ["text", ({ call }) => call.basis],
  expires_in_ms: ["bigint", ({ call }) => call.expiresInMs],
  callback_url: ["text", ({ call }) => call.callbackUrl],
  terms: ["text", ({ call }) => call.terms],
  payload: ["text", ({ call }) => call.payload],
  masked_payload: ["text", ({ call }) => call.maskedPayload],
  bytes: ["bigint", ({ call }) => call.bytes],
  cost: ["text", ({ call }) => call.cost],
  accounts: ["jsonb", ({ accounts }) => accounts && JSON.stringify(accounts)],
  charged_to: ["text", ({ chargedTo }) => chargedTo],
  ticket_id: ["text", ({ call }) => call.ticket?.id],
  params_hashes: ["jsonb", ({ call }) => call.ticket && JSON.stringify(call.ticket.paramsHashes)],
  approval_id: ["text", ({ call }) => call.approval?.id],
  approval_payload: ["text", ({ call }) => call.approval?.payload],
  started_by: ["text", ({ call }) => call.approval && JSON.stringify(call.approval.startedBy)],
  wording_id: ["text", ({ call }) => call.wording?.id],
  intent: ["text", ({ call }) => call.wording?.intent],
  wording_subject: ["text", ({ call }) => call.wording?.ties?.subject],
  plan: ["text", ({ call }) => call.plan],
  max_queued: ["bigint", ({ call }) => call.queueLimits.calls],
  max_bytes: ["bigint", ({ call }) => call.queueLimits.bytes],
};

const CLAIM: Fields<Claim> = {
  ...laneFields((claim) => claim),
  ...startFields((claim) => claim),
  call_id: ["text", (claim) => claim.callId],
  version: ["bigint", (claim) => claim.version],
  bytes: ["bigint", (claim) => claim.bytes],
  plan: ["text", (claim) => claim.plan],
};

const MOVE: Fields<Move> = {
  call_id: ["text", (move) => move.callId],
  version: ["bigint", (move) => move.version],
  was: ["text", (move) => move.was],
  holder: ["text", (move) => move.holder],
  offer: ["text", (move) => move.offer],
  if_overdue: ["boolean", (move) => move.ifOverdue],
  may_have_run: ["bigint", (move) => +move.mayHaveRun],
  status: ["text", (move) => move.status],
  runs: ["bigint", (move) => move.runs],
  cancel_requested: ["bigint", (move) => +move.cancelRequested],
  delay_ms: ["bigint", (move) => move.delayMs],
  history: ["text", (move) => move.history],
  error: ["text", (move) => move.error],
  content: ["text", (move) => move.content],
  response_headers: ["text", (move) => move.responseHeaders],
  content_bytes: ["bigint", (move) => move.contentBytes],
  cost: ["text", (move) => move.cost],
  check_next: ["text", (move) => move.check],
  accounts: ["jsonb", (move) => move.charge?.accounts],
  added_calls: ["bigint", (move) => move.charge?.calls],
  added_cost: ["numeric", (move) => move.charge?.cost],
  webhook_id: ["text", (move) => move.webhookId],
  wording_id: ["text", (move) => move.learnedWording],
};

const FIELDS = { accept: ACCEPT, claim: CLAIM, move: MOVE } as Record<CallWrite["type"], Fields<CallWrite>>;
const GETTERS = new Map(Object.entries(FIELDS).map(([type, fields]) => [type, Object.values(fields)]));

/** The list of columns for `create type`. */
export function rowType(type: CallWrite["type"]): string {
  return Object.entries(FIELDS[type])
    .map(([name, [sqlType]]) => `${name} ${sqlType}`)
    .join(", ");
}

export function rowLiteral(write: CallWrite): string {
  return `(${GETTERS.get(write.type)?.map(([, of]) => literal(of(write)))})`;
}
