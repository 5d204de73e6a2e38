import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type CallDetailSchema,
  CallStatus,
  CancelOutcome,
  type CancelRequest,
  InvokeService,
} from "../../../gen/reach/v1/invoke_pb.js";
import type { Limits } from "../../base/limits.js";
import { parseObject } from "../../base/payloads.js";
import type { Intake } from "../../calls/intake/intake.js";
import type { Call } from "../../calls/model/call.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { type CallDetail, type DetailParts, readDetail, revealCall } from "../../calls/receipts/detail.js";
import { listCalls, listRefusals, showListed } from "../../calls/receipts/listings.js";
import { type CallSelector, cancelCall, getCall } from "../../calls/receipts/receipts.js";
import { type SignedReceiptParts, signReceipt } from "../../calls/receipts/signed.js";
import { toAnswer } from "../answers.js";
import { enumValue, jsonText, receiptMessage, refusalMessage } from "../messages.js";
import { nextPageToken, toCallRequest, toPage } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export type InvokeServiceParts = DetailParts &
  SignedReceiptParts & {
    limits: Limits;
    intake: Intake;
  };

function selectorOf({ call }: Pick<CancelRequest, "call">): CallSelector {
  return call.case === "callId" ? { callId: call.value } : { requestId: call.value ?? "" };
}

function detailMessage({
  call,
  payload,
  masked,
  timeline,
  children,
  totalChildren,
}: CallDetail): MessageInitShape<typeof CallDetailSchema> {
  return {
    intent: payload.intent,
    paramsJson: jsonText(payload.params),
    inferredParamsJson: jsonText(payload.inferred),
    masked,
    candidates: call.terms.candidates,
    matcher: call.terms.matcher,
    renamedParams: call.plan?.renamed,
    timeline: timeline.map(({ at, event, detail }) => ({ at: timestampFromMs(at), event, detail })),
    children: children.map(receiptMessage),
    totalChildren,
  };
}

export function invokeService(parts: InvokeServiceParts): RpcMethod[] {
  const { intake, limits } = parts;

  return implement(
    InvokeService,
    {
      async invoke(message, exchange) {
        const { principal, place, trace } = exchange;
        const request = toCallRequest(message, limits, trace);
        return { receipt: receiptMessage(await intake.invoke(principal, request, () => exchange.signal, place)) };
      },
      async dispatch(request, { principal, place, trace }) {
        return {
          receipt: receiptMessage(await intake.dispatch(principal, toCallRequest(request, limits, trace), place)),
        };
      },
      async getCall(request, { principal, place, signal }) {
        if (request.withDetail) await place.become("report");
        const call = await getCall(parts, principal, selectorOf(request), {
          waitMs: request.timeoutMs,
          admission: place,
          signal,
        });
        return {
          receipt: receiptMessage(call),
          detail: request.withDetail ? detailMessage(await readDetail(parts, principal, call.callId)) : undefined,
        };
      },
      async revealCall({ callId }, { principal }) {
        const detail = await revealCall(parts, principal, callId);
        return { receipt: receiptMessage(detail.call), detail: detailMessage(detail) };
      },
      async listCalls(request, { principal }) {
        const page = toPage(request);
        const { caller, capability, sessionId, requestId, id, parentCallId } = request;
        const status = request.status ? (CallStatus[request.status].toLowerCase() as Call["status"]) : undefined;
        const filter = { caller, capability, status, sessionId, requestId, id, parentCallId };
        const calls = await listCalls(parts, principal, { ...filter, ...page });
        const shown = await Promise.all(calls.map((call) => showListed(parts, principal, call)));
        return { receipts: shown.map(receiptMessage), nextPageToken: nextPageToken(calls, page) };
      },
      getSignedReceipt: async (request, { principal }) => ({
        signedReceipt: await signReceipt(parts, principal, selectorOf(request)),
      }),
      async listRefusals(request, { principal }) {
        const page = toPage(request);
        const { caller, capability, requestId } = request;
        const rows = await listRefusals(parts, principal, { caller, capability, requestId, ...page });
        return {
          refusals: rows.map(({ at, caller, capability, reason, requestId, body: { details, ...body } }) => ({
            ...body,
            at: timestampFromMs(at),
            caller,
            capability,
            refusal: refusalMessage({ reason, requestId, details }),
          })),
          nextPageToken: nextPageToken(rows, page),
        };
      },
      async answer(request, { principal }) {
        const content = request.contentJson ? parseObject("the content", request.contentJson, limits) : undefined;
        const { applied, call } = await answerCall(parts, principal, selectorOf(request), toAnswer(request, content));
        return { applied, receipt: receiptMessage(call) };
      },
      async cancel(request, { principal, place }) {
        const { outcome, call } = await cancelCall(parts, principal, selectorOf(request), place);
        return { outcome: enumValue(CancelOutcome, outcome), receipt: receiptMessage(call) };
      },
    },
    {
      invoke: { kind: "call" },
      dispatch: { kind: "call" },
      cancel: { kind: "cancel" },
      revealCall: { kind: "report" },
      getSignedReceipt: { kind: "report" },
    },
  );
}
