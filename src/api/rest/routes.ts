import { create } from "@bufbuild/protobuf";
import { InvokeRequestSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { ListRequestSchema, ListResponseSchema } from "../../../gen/reach/v1/registry_pb.js";
import { RouteRequestSchema } from "../../../gen/reach/v1/router_pb.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { messageJson } from "../../base/message-json.js";
import { readTraceContext } from "../../base/trace-context.js";
import type { Health } from "../../calls/delivery/health.js";
import type { Intake } from "../../calls/intake/intake.js";
import { checkAgentId } from "../../calls/intake/request.js";
import { type RouteParts, route } from "../../calls/intake/route.js";
import type { Call } from "../../calls/model/call.js";
import { answerCall } from "../../calls/receipts/answers.js";
import { receiptJson } from "../../calls/receipts/receipt-json.js";
import { cancelCall, getCall, type ReceiptParts } from "../../calls/receipts/receipts.js";
import { type SignedReceiptParts, signReceipt } from "../../calls/receipts/signed.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { FailingCapabilities } from "../../reports/failing.js";
import type { AdmittedRequest, Route } from "../admission/admit.js";
import type { Kind } from "../admission/kinds.js";
import { readAnswer } from "../answers.js";
import { listCapabilities } from "../capabilities.js";
import { type HttpRequest, type HttpResponse, send, whenClosed } from "../http.js";
import { withPageTokens } from "../page-tokens.js";
import { toCallRequest, toWanted } from "../requests.js";
import { type CallBody, parseCallBody, parseJsonBody, queryMessage, toInvokeMessage, toMessage } from "./bodies.js";
import { type CallbackRouteParts, callbackRoute } from "./callback.js";
import { type CallbackPayerParts, createCallbackPayer } from "./callback-payer.js";
import { candidateJson } from "./errors.js";

export type RestRouteParts = RouteParts &
  ReceiptParts &
  SignedReceiptParts &
  CallbackRouteParts &
  CallbackPayerParts & {
    catalogue: Catalogue;
    limits: Limits;
    health: Health;
    failing: FailingCapabilities;
    intake: Intake;
  };

/** 424 for the ends that are not a success, since no proxy retries that status by itself. */
export function invokeStatus({ status }: Call): number {
  return status === "success" ? 200 : status === "queued" || status === "running" ? 202 : 424;
}

/** REST calls the domain directly: going through a Connect handler would cost more than the rest of a call. */
export function restRoutes(parts: RestRouteParts): Route[] {
  const { intake, limits } = parts;

  function post(
    path: string,
    kind: Kind,
    handle: (entry: AdmittedRequest, body: CallBody, request: HttpRequest, response: HttpResponse) => Promise<void>,
  ): Route {
    return {
      method: "POST",
      path,
      kind,
      needs: "call",
      async handle(request, response, _, entry) {
        let body: CallBody | undefined;
        try {
          body = parseCallBody(entry.takeBody(), limits);
          await handle(entry, body, request, response);
        } catch (error) {
          const { request_id: requestId, capability } = body?.fields ?? {};
          if (error instanceof Refusal && typeof requestId === "string") error.requestId ??= requestId;
          if (kind === "call") await intake.recordMalformed(entry.principal, error, { requestId, capability });
          throw error;
        }
      },
    };
  }

  function callRequest({ fields, paramsSource }: CallBody, request: HttpRequest): ReturnType<typeof toCallRequest> {
    const { message, params } = toInvokeMessage(fields);
    return toCallRequest(message, limits, readTraceContext(request.headers), params, paramsSource);
  }

  return [
    post("/v1/invoke", "call", async ({ principal, place }, body, request, response) => {
      const call = await intake.invoke(principal, callRequest(body, request), () => whenClosed(response), place);
      send(response, invokeStatus(call), receiptJson(call));
    }),
    post("/v1/dispatch", "call", async ({ principal, place }, body, request, response) => {
      send(response, 202, receiptJson(await intake.dispatch(principal, callRequest(body, request), place)));
    }),
    post("/v1/route", "work", async ({ principal }, { fields: body }, _, response) => {
      const { message, params } = toInvokeMessage(body, ["limit", "as_agent"]);
      const { limit, asAgent } = toMessage(RouteRequestSchema, {
        limit: body.limit ?? null,
        as_agent: body.as_agent ?? null,
      });
      checkAgentId(principal, message.agentId || undefined);
      const answer = await route(parts, principal, toWanted(message, limits, params), {
        asAgent,
        limit: limit || undefined,
      });
      const { chosenBy, candidates, ...rest } = answer;
      send(response, 200, stringifyJson({ ...rest, chosen_by: chosenBy, candidates: candidates.map(candidateJson) }));
    }),
    {
      method: "GET",
      path: /^\/v1\/calls\/([^/]+)$/,
      async handle(request, response, [requestId = ""], { principal, place }) {
        const { timeoutMs = 0 } = queryMessage(InvokeRequestSchema, request);
        const wait = { waitMs: timeoutMs, admission: place, signal: whenClosed(response) };
        send(response, 200, receiptJson(await getCall(parts, principal, { requestId }, wait)));
      },
    },
    {
      method: "GET",
      path: /^\/v1\/calls\/([^/]+)\/signed-receipt$/,
      kind: "report",
      async handle(_, response, [requestId = ""], { principal }) {
        const signed = await signReceipt(parts, principal, { requestId });
        send(response, 200, JSON.stringify({ signed_receipt: signed }));
      },
    },
    {
      method: "POST",
      path: /^\/v1\/calls\/([^/]+)\/cancel$/,
      kind: "cancel",
      async handle(_, response, [requestId = ""], { principal, place }) {
        const { outcome, call } = await cancelCall(parts, principal, { requestId }, place);
        send(response, 200, receiptJson(call, { cancel: outcome }));
      },
    },
    {
      method: "POST",
      path: /^\/v1\/calls\/([^/]+)\/answer$/,
      async handle(_, response, [requestId = ""], { principal, takeBody }) {
        const answer = readAnswer(parseJsonBody(takeBody(), limits, "params"));
        const { applied, call } = await answerCall(parts, principal, { requestId }, answer);
        send(response, 200, receiptJson(call, { applied }));
      },
    },
    {
      method: "GET",
      path: "/v1/capabilities",
      kind: "catalogue",
      async handle(request, response, _, { principal }) {
        const query = queryMessage(ListRequestSchema, request);
        const page = await withPageTokens(ListRequestSchema, query, principal, (opened) =>
          listCapabilities(parts, principal, opened),
        );
        send(response, 200, stringifyJson(messageJson(ListResponseSchema, create(ListResponseSchema, page))));
      },
    },
    { ...callbackRoute(parts), kind: "result", payer: createCallbackPayer(parts) },
  ];
}
