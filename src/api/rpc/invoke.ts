import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type CallDetailSchema,
  CallStatus,
  CancelOutcome,
  type CancelRequest,
  InvokeService,
} from "../../../gen/reach/v1/invoke_pb.js";
import { type Principal, visibleAgent } from "../../access/principal.js";
import { payloadOf } from "../../calls/delivery/attempt.js";
import type { Call } from "../../calls/model/call.js";
import { type CallSelector, cancelCall, findCall, getCall, reveal } from "../../calls/receipts/receipts.js";
import { tellStory } from "../../calls/receipts/timeline.js";
import type { Domain } from "../domain.js";
import { enumValue, jsonText, receiptMessage, refusalMessage } from "../messages.js";
import { nextPageToken, toCallRequest, toPage } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

function selectorOf({ call }: Pick<CancelRequest, "call">): CallSelector {
  return call.case === "callId" ? { callId: call.value } : { requestId: call.value ?? "" };
}

export function invokeService(domain: Domain): RpcMethod[] {
  const { intake, ledger, limits } = domain;

  const listed = (calls: Call[]): Promise<ReturnType<typeof receiptMessage>[]> =>
    Promise.all(calls.map(async (call) => receiptMessage({ ...(await reveal(domain, call)), content: undefined })));

  async function detailOf(principal: Principal, callId: string): Promise<MessageInitShape<typeof CallDetailSchema>> {
    const call = await findCall(domain, principal, { callId }, "masked");
    const { intent, params, inferred } = payloadOf(call);
    const { timeline, children } = await tellStory(domain, principal, call);
    return {
      intent,
      paramsJson: jsonText(params),
      inferredParamsJson: jsonText(inferred),
      candidates: call.terms.candidates,
      matcher: call.terms.matcher,
      renamedParams: call.plan?.renamed,
      timeline: timeline.map(({ at, event, detail }) => ({ at: timestampFromMs(at), event, detail })),
      children: await listed(children),
    };
  }

  return implement(
    InvokeService,
    {
      async invoke(request, { principal, place, traceparent, signal }) {
        return {
          receipt: receiptMessage(
            await intake.invoke(principal, toCallRequest(request, limits, traceparent), () => signal, place),
          ),
        };
      },
      async dispatch(request, { principal, place, traceparent }) {
        return {
          receipt: receiptMessage(await intake.dispatch(principal, toCallRequest(request, limits, traceparent), place)),
        };
      },
      async getCall(request, { principal, place, signal }) {
        if (request.withDetail) await place.become("report");
        const call = await getCall(domain, principal, selectorOf(request), {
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
        const { capability, sessionId, requestId } = request;
        const status = request.status ? (CallStatus[request.status].toLowerCase() as Call["status"]) : undefined;
        const caller = visibleAgent(principal, request.caller);
        const calls = await ledger.listCalls({
          tenant: principal.tenant,
          caller,
          capability,
          status,
          sessionId,
          requestId,
          ...page,
        });
        return { receipts: await listed(calls), nextPageToken: nextPageToken(calls, page) };
      },
      async listRefusals(request, { principal }) {
        const page = toPage(request);
        const { capability, requestId } = request;
        const caller = visibleAgent(principal, request.caller);
        const rows = await ledger.listRefusals({ tenant: principal.tenant, caller, capability, requestId, ...page });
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
      async cancel(request, { principal, place }) {
        const { outcome, call } = await cancelCall(domain, principal, selectorOf(request), place);
        return { outcome: enumValue(CancelOutcome, outcome), receipt: receiptMessage(call) };
      },
    },
    { invoke: { kind: "call" }, dispatch: { kind: "call" }, cancel: { kind: "cancel" } },
  );
}
