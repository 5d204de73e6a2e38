import { randomUUID } from "node:crypto";
import { InvokeRequestSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { closedSignal, type HttpRequest, type HttpResponse, type HttpRoute, send } from "../../api/http.js";
import { toCallRequest } from "../../api/requests.js";
import { queryMessage, readJsonBody, toInvokeMessage } from "../../api/rest/bodies.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import { Wakeup } from "../../base/signals.js";
import { MAX_TIMER_MS } from "../../base/time.js";
import { readTraceContext } from "../../base/trace-context.js";
import { checkIds, checkWanted, hashRequest } from "../../calls/intake/request.js";
import type { Entry, NewDispatch } from "../outbox/outbox.js";
import { keepMayHaveRun, receiptOf } from "../outbox/receipt.js";
import { fateOf } from "../outbox/verdict.js";
import { isSameSecret } from "../own-token.js";
import { type Answer, callPath, type NoAnswer, type UpstreamRequest } from "../upstream.js";
import { linkCallbackRoute } from "./callback.js";
import { listOutbox } from "./list-outbox.js";
import { bearerOf, LIMITS, type RestParts } from "./parts.js";

type Handle = (request: HttpRequest, response: HttpResponse, requestId: string) => Promise<void> | void;

interface Relaying {
  /** The id of the call that the request may start. */
  startsCall?: string;
  /** The id of the call whose receipt the answer may be. */
  receiptOfId?: string;
  /** Changes the body of a 200. */
  rewrite?(body: string): string;
}

const RESEND_LOOKUP_MS = 2000;

/** Reach's REST surface. The outbox answers for what it holds, and all else is passed on as Link's agent. */
export function linkRoutes(parts: RestParts): HttpRoute[] {
  const { outbox, upstream } = parts;

  function route(method: "GET" | "POST", path: HttpRoute["path"], handle: Handle): HttpRoute {
    return {
      method,
      path,
      handle(request, response, [requestId = ""]) {
        const token = bearerOf(request);
        if (parts.tokens.some((one) => isSameSecret(token, one))) return handle(request, response, requestId);
        const where = "It is REACH_LINK_TOKEN, or else in link.token in Link's data folder.";
        throw new Refusal("unauthenticated", `Send Link's token as Authorization: Bearer. ${where}`);
      },
    };
  }

  async function receiptText(entry: Entry, extra?: object): Promise<string> {
    const [shown = entry] = await outbox.markBeforeShowing([entry]);
    return JSON.stringify({ ...receiptOf(shown), ...extra });
  }

  async function passOn(response: HttpResponse, request: UpstreamRequest, relaying?: Relaying): Promise<void> {
    relay(response, await upstream.send({ ...request, signal: closedSignal(response) }), relaying);
  }

  function relay(
    response: HttpResponse,
    answer: Answer | NoAnswer,
    { startsCall, receiptOfId, rewrite }: Relaying = {},
  ): void {
    if ("status" in answer) {
      const text = rewrite && answer.status === 200 ? rewrite(answer.body) : answer.body;
      const body = receiptOfId === undefined ? text : keepMayHaveRun(text, outbox.find(receiptOfId));
      send(response, answer.status, body, answer.retryAfter ? { "retry-after": answer.retryAfter } : {});
      return;
    }
    const advice = "The call may have been accepted; send it again with the same request_id.";
    const refusal =
      answer.sent && startsCall !== undefined
        ? new Refusal("acceptance_unknown", `${answer.message} ${advice}`)
        : new Refusal("store_unavailable", `${answer.message} Only dispatches are taken meanwhile.`, {
            retryAfterMs: 1000,
          });
    throw Object.assign(refusal, { requestId: startsCall });
  }

  async function dispatch(request: HttpRequest, response: HttpResponse): Promise<void> {
    const call = await readCall(request);
    const entry = await outbox.add(call).catch((error) => {
      if (error instanceof Refusal) throw Object.assign(error, { requestId: call.requestId });
      parts.log.error({ err: error }, "The outbox failed");
      const message = "Link could not write to its outbox. Send the dispatch again with the same request_id.";
      throw Object.assign(new Refusal("acceptance_unknown", message), { requestId: call.requestId });
    });
    const { requestId, body, trace } = call;
    if (entry.state === "forwarded" && call.hasIntent && !repeats(call, entry)) {
      // An intent and the request that confirmed it are one call, in more ways than Link can tell.
      return passOn(response, { method: "POST", path: "/v1/dispatch", body, trace }, { receiptOfId: requestId });
    }
    checkResend(entry, call);
    if (entry.state === "forwarded") {
      const now = await upstream.send({ method: "GET", path: callPath(requestId), timeoutMs: RESEND_LOOKUP_MS });
      if ("status" in now && now.status === 200)
        return send(response, 202, keepMayHaveRun(now.body, outbox.find(requestId)));
    }
    send(response, 202, await receiptText(entry));
  }

  async function invoke(request: HttpRequest, response: HttpResponse): Promise<void> {
    const call = await readCall(request);
    const { requestId, body, trace } = call;
    const signal = closedSignal(response);
    const entry = await outbox.beginInvoke(requestId).catch((error) => {
      parts.log.error({ err: error }, "The outbox failed");
      const refusal = new Refusal(
        "store_unavailable",
        "Link could not write to its store, so it did not send the call.",
      );
      throw Object.assign(refusal, { requestId });
    });
    if (entry) {
      checkResend(entry, call);
      return send(response, entry.state === "waiting" ? 202 : 424, await receiptText(entry));
    }
    const answer = await upstream.send({ method: "POST", path: "/v1/invoke", body, trace, signal });
    const fate = fateOf(answer);
    // The answer need not wait: later writes come after this one, and without it the id only stays in doubt.
    if (fate) outbox.endInvoke(requestId, fate).catch(() => {});
    relay(response, answer, { startsCall: requestId, receiptOfId: requestId });
  }

  async function getCall(request: HttpRequest, response: HttpResponse, requestId: string): Promise<void> {
    const { timeoutMs = 0 } = queryMessage(InvokeRequestSchema, request);
    const until = performance.now() + Math.min(timeoutMs, MAX_TIMER_MS);
    const left = (): number => Math.max(0, Math.round(until - performance.now()));
    let entry = outbox.find(requestId);
    if (entry?.state === "waiting" && timeoutMs > 0) {
      const [ended, gone] = [new Wakeup(), closedSignal(response)];
      const unlisten = outbox.signals.on(`ended/${entry.seq}`, ended.trigger);
      while (entry?.state === "waiting" && (await ended.wait(left(), gone))) entry = outbox.find(requestId);
      unlisten();
    }
    if (entry && entry.state !== "forwarded") return send(response, 200, await receiptText(entry));
    await passOn(
      response,
      { method: "GET", path: `${callPath(requestId)}?timeout_ms=${left()}` },
      { receiptOfId: requestId },
    );
  }

  async function cancel(_: HttpRequest, response: HttpResponse, requestId: string): Promise<void> {
    const found = outbox.find(requestId);
    const entry = found?.state === "waiting" ? await outbox.cancel(requestId) : found;
    if (!entry || entry.state === "forwarded") {
      return passOn(response, { method: "POST", path: `${callPath(requestId)}/cancel` }, { receiptOfId: requestId });
    }
    const outcome = { cancelled: "stopped", waiting: "acknowledged" }[entry.state as string] ?? "already_finished";
    send(response, 200, await receiptText(entry, { cancel: outcome }));
  }

  return [
    route("POST", "/v1/dispatch", dispatch),
    route("POST", "/v1/invoke", invoke),
    route("GET", /^\/v1\/calls\/([^/]+)$/, getCall),
    route("POST", /^\/v1\/calls\/([^/]+)\/cancel$/, cancel),
    route("POST", /^\/v1\/calls\/([^/]+)\/answer$/, async (request, response, requestId) => {
      const body = stringifyJson(await readJsonBody(request, LIMITS, "params"));
      await passOn(response, { method: "POST", path: `${callPath(requestId)}/answer`, body });
    }),
    route("GET", "/v1/outbox", async (request, response) => send(response, 200, await listOutbox(outbox, request))),
    route("POST", "/v1/route", async (request, response) => {
      const body = stringifyJson(await readJsonBody(request, LIMITS, "params"));
      await passOn(response, { method: "POST", path: "/v1/route", body, trace: readTraceContext(request.headers) });
    }),
    route("GET", "/v1/capabilities", (request, response) => {
      const { search } = new URL(request.url ?? "", "http://link");
      return passOn(response, { method: "GET", path: `/v1/capabilities${search}` });
    }),
    route("GET", "/openapi.json", (_, response) => {
      // A client that was generated from Reach's own document would bypass Link, with a token that Reach does not know.
      const asOwn = (body: string): string => JSON.stringify({ ...JSON.parse(body), servers: [{ url: parts.url }] });
      return passOn(response, { method: "GET", path: "/openapi.json" }, { rewrite: asOwn });
    }),
    linkCallbackRoute(parts.callbacks),
  ];
}

/** Checks all that needs no catalogue, and gives the call an id if it has none, so that a resend is always safe. */
async function readCall(request: HttpRequest): Promise<NewDispatch & { hasIntent: boolean }> {
  const body = await readJsonBody(request, LIMITS, "params");
  try {
    const { message, params } = toInvokeMessage(body);
    const call = toCallRequest(message, LIMITS, readTraceContext(request.headers), params);
    checkIds(call);
    checkWanted(call, LIMITS);
    const { requestId = randomUUID(), capability, expiresInMs, trace } = call;
    const text = stringifyJson({ ...body, request_id: requestId });
    const hasIntent = call.intent !== undefined;
    const unnamedHash = hasIntent && capability ? hashRequest({ ...call, capability: undefined }) : undefined;
    return {
      requestId,
      capability,
      expiresInMs,
      trace,
      hash: hashRequest(call),
      unnamedHash,
      hasIntent,
      body: text,
    };
  } catch (error) {
    if (error instanceof Refusal && typeof body.request_id === "string") error.requestId = body.request_id;
    throw error;
  }
}

function repeats({ hash }: NewDispatch, entry: Entry): boolean {
  return hash === entry.hash || hash === entry.unnamed_hash;
}

function checkResend(entry: Entry, call: NewDispatch): void {
  if (repeats(call, entry)) return;
  const { requestId } = call;
  const message = `The request_id ${requestId} was already used for another payload. Give each call its own.`;
  throw Object.assign(new Refusal("request_id_reused", message), { requestId });
}
