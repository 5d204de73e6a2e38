import { durationFromMs, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { CallbackService, type CompleteRequest, Outcome } from "../../../gen/reach/v1/callback_pb.js";
import { AnswerAction } from "../../../gen/reach/v1/invoke_pb.js";
import type { Authenticator } from "../../access/authenticator.js";
import type { KeyRotation } from "../../access/keys/rotation.js";
import type { Keys } from "../../access/keys.js";
import type { Limits } from "../../base/limits.js";
import { parseObject } from "../../base/payloads.js";
import { type AskingParts, awaitAnswer, closeQuestion, putQuestion } from "../../calls/delivery/asking.js";
import {
  type CallbackParts,
  heldCall,
  reportNeverRan,
  reportProgress,
  reportResult,
} from "../../calls/delivery/callbacks.js";
import type { Receivers } from "../../calls/delivery/receivers.js";
import type { FinalOutcome } from "../../calls/delivery/results.js";
import type { Call } from "../../calls/model/call.js";
import { type ShowingParts, showCall } from "../../calls/receipts/shown.js";
import { listWebhooks, replayWebhook, type WebhookParts } from "../../calls/receipts/webhooks.js";
import { storableHeaders } from "../../declarations/response-headers.js";
import { type FollowParts, followReceipts } from "../../events/follow.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { enumValue, jsonText, receiptMessage } from "../messages.js";
import { nextPageToken, toMs, toPage } from "../requests.js";
import { implement, type RpcMethod } from "./service.js";

const DEFAULT_CONCURRENCY = 32;
/** Checking many results in one request must not hold the main thread for much longer than checking one. */
const MAX_CHECKING_MS = 20;

export type CallbackServiceParts = CallbackParts &
  AskingParts &
  ShowingParts &
  FollowParts &
  WebhookParts & {
    catalogue: Catalogue;
    limits: Limits;
    keys: Keys;
    keyRotation: KeyRotation;
    authenticator: Authenticator;
    receivers: Receivers;
  };

export function toOutcome(request: CompleteRequest): FinalOutcome {
  const { outcome, contentJson, error, retryable, cost } = request;
  const responseHeaders = storableHeaders(request.responseHeaders);
  const failure = {
    reason: error?.reason || "provider_error",
    message: error?.message || "The provider gave no reason.",
  };
  switch (outcome) {
    case Outcome.SUCCESS:
      return { kind: "success", contentJson: contentJson || "null", cost: cost || undefined, responseHeaders };
    case Outcome.FAILED:
      return {
        kind: "failed",
        ...failure,
        transient: retryable,
        contentJson: contentJson || undefined,
        responseHeaders,
      };
    case Outcome.CANCELLED:
      return { kind: "cancelled" };
    case Outcome.NOT_STARTED:
      return { kind: "not_sent", ...failure, permanent: !retryable };
    default:
      return { kind: "unknown", ...failure };
  }
}

export function callbackService(parts: CallbackServiceParts): RpcMethod[] {
  const complete = (call: Call, request: CompleteRequest): ReturnType<typeof reportResult> =>
    request.outcome === Outcome.NEVER_RAN
      ? reportNeverRan(parts, call, request.attempt)
      : reportResult(parts, call, request.attempt, toOutcome(request));

  return implement(
    CallbackService,
    {
      async *receive({ instanceId, concurrency }, { principal, signal }) {
        for await (const { attempt, cancel, check } of parts.receivers.receive(
          principal,
          instanceId,
          concurrency || DEFAULT_CONCURRENCY,
          signal,
        )) {
          if (attempt) {
            yield {
              message: {
                case: "attempt",
                value: { ...attempt, number: attempt.attempt, contextJson: jsonText(attempt.context) },
              },
            };
          } else if (check) yield { message: { case: "check", value: { ...check, age: durationFromMs(check.ageMs) } } };
          else yield cancel ? { message: { case: "cancel", value: cancel } } : {};
        }
      },
      async progress({ callId, attempt, progress }, { principal }) {
        return reportProgress(parts, await heldCall(parts, principal, callId), attempt, progress);
      },
      async ask({ callId, attempt, number, schemaJson, withdraw, message, url, name, timeoutMs }, exchange) {
        const call = await heldCall(parts, exchange.principal, callId);
        const schema = schemaJson ? parseObject("the schema", schemaJson, parts.limits) : undefined;
        const question = { message, schema, url, name, timeoutMs };
        let state = await putQuestion(parts, call, { attempt, number, question });
        if (state && withdraw) await closeQuestion(parts, call, state.id, "the provider took the question back");
        const close = exchange.place.openStream();
        const watch = parts.authenticator.watchRights(exchange.principal);
        try {
          state &&= await awaitAnswer(parts, call, state, exchange.signal);
          watch.signal.throwIfAborted();
        } finally {
          watch.release();
          close();
        }
        return {
          running: state !== undefined,
          cancelRequested: state?.cancelRequested,
          action: state?.answer && enumValue(AnswerAction, state.answer.action),
          contentJson: jsonText(state?.answer?.content),
        };
      },
      complete: async (request, { principal }) => complete(await heldCall(parts, principal, request.callId), request),
      async completeMany({ results }, { principal }) {
        const calls = await Promise.all(results.map(({ callId }) => heldCall(parts, principal, callId)));
        const until = performance.now() + MAX_CHECKING_MS;
        const responses: ReturnType<typeof complete>[] = [];
        for (const [at, request] of results.entries()) {
          responses.push(complete(calls[at] as Call, request));
          if (performance.now() > until) break;
        }
        return { responses: await Promise.all(responses) };
      },
      async *watchReceipts({ cursor, wholeTenant }, { principal, place, signal }) {
        const from = { wholeTenant, after: cursor ? Number(cursor) : undefined };
        for await (const { cursor, change, gap } of followReceipts(parts, principal, from, place, signal)) {
          yield {
            cursor: String(cursor),
            gap,
            receipt: change?.call && receiptMessage(showCall(parts, principal, change.call)),
          };
        }
      },
      getWebhookSecret: async (_, { principal }) => ({ secret: await parts.keys.webhookSecret(principal) }),
      async rotateWebhookSecret({ overlap }, { principal }) {
        const endsAt = await parts.keyRotation.rotateWebhookSecret(principal, toMs("overlap", overlap, 0));
        const previousEndsAt = endsAt === undefined ? undefined : timestampFromMs(endsAt);
        return { secret: await parts.keys.webhookSecret(principal), previousEndsAt };
      },
      async listWebhooks(request, { principal }) {
        const page = toPage(request);
        const rows = await listWebhooks(parts, principal, { status: request.status, ...page });
        return {
          webhooks: rows.map((row) => ({
            ...row,
            callId: row.callId ?? "",
            subscriptionId: row.subscriptionId ?? "",
            lastError: row.lastError ?? "",
            createdAt: timestampFromMs(row.createdAt),
          })),
          nextPageToken: nextPageToken(rows, page),
        };
      },
      async replayWebhook({ id }, { principal }) {
        await replayWebhook(parts, principal, id);
        return {};
      },
    },
    {
      receive: { kind: "heartbeat" },
      progress: { kind: "heartbeat" },
      complete: { kind: "result" },
      completeMany: { kind: "result" },
    },
  );
}
