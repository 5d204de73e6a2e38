import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type CallDetailSchema,
  CallStatus,
  CancelOutcome,
  type CancelRequest,
  InvokeService,
} from "../../../gen/reach/v1/invoke_pb.js";
import type { Principal } from "../../access/principal.js";
import type { Limits } from "../../base/limits.js";
import { parseObject } from "../../base/payloads.js";
import { payloadOf } from "../../calls/delivery/attempt.js";
import type { Intake } from "../../calls/intake/intake.js";
import type { Call } from "../../calls/model/call.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { type ListingParts, listCalls, listChildren, listRefusals } from "../../calls/receipts/listings.js";
import {
  type CallSelector,
  cancelCall,
  findCall,
  getCall,
  markBeforeShowing,
  type ReceiptParts,
} from "../../calls/receipts/receipts.js";
import { readTimeline, type TimelineParts } from "../../calls/receipts/timeline.js";
import { toAnswer } from "../answers.js";
import { enumValue, jsonText, receiptMessage, refusalMessage } from "../messages.js";
import { nextPageToken, toCallRequest, toPage } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

export type InvokeServiceParts = TimelineParts &
  ReceiptParts &
  ListingParts & {
    limits: Limits;
    intake: Intake;
  };

function selectorOf({ call }: Pick<CancelRequest, "call">): CallSelector {
  return call.case === "callId" ? { callId: call.value } : { requestId: call.value ?? "" };
}

export function invokeService(parts: InvokeServiceParts): RpcMethod[] {
  const { intake, limits } = parts;

  const listed = (calls: Call[]): Promise<ReturnType<typeof receiptMessage>[]> =>
    Promise.all(
      calls.map(async (call) =>
        receiptMessage({ ...(await markBeforeShowing(parts, call)), content: undefined, responseHeaders: undefined }),
      ),
    );

  async function detailOf(principal: Principal, callId: string): Promise<MessageInitShape<typeof CallDetailSchema>> {
    const call = await findCall(parts, principal, { callId }, "masked");
    const { intent, params, inferred } = payloadOf(call);
    const [timeline, children] = await Promise.all([readTimeline(parts, call), listChildren(parts, principal, callId)]);
    return {
      intent,
      paramsJson: jsonText(params),
      inferredParamsJson: jsonText(inferred),
      candidates: call.terms.candidates,
      matcher: call.terms.matcher,
      renamedParams: call.plan?.renamed,
      timeline: timeline.map(({ at, event, detail }) => ({ at: timestampFromMs(at), event, detail })),
      children: await listed(children.calls),
      totalChildren: children.total,
    };
  }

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
          detail: request.withDetail ? await detailOf(principal, call.callId) : undefined,
        };
      },
      async listCalls(request, { principal }) {
        const page = toPage(request);
        const { caller, capability, sessionId, requestId, id, parentCallId } = request;
        const status = request.status ? (CallStatus[request.status].toLowerCase() as Call["status"]) : undefined;
        const filter = { caller, capability, status, sessionId, requestId, id, parentCallId };
        const calls = await listCalls(parts, principal, { ...filter, ...page });
        return { receipts: await listed(calls), nextPageToken: nextPageToken(calls, page) };
      },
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
    { invoke: { kind: "call" }, dispatch: { kind: "call" }, cancel: { kind: "cancel" } },
  );
}
