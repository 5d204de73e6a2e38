import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { CallbackService, type CompleteRequest, Outcome } from "../../../gen/reach/v1/callback_pb.js";
import { requireAdmin, visibleAgent } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import { heldCall, reportProgress, reportResult } from "../../calls/delivery/callbacks.js";
import type { Ending } from "../../calls/delivery/results.js";
import { maskResult } from "../../calls/receipts/secrets.js";
import { TOPIC } from "../../stores/ledger/signals.js";
import type { Domain } from "../domain.js";
import { jsonText, receiptMessage } from "../messages.js";
import { nextPageToken, toPage } from "../requests.js";
import { followFor } from "./follow-topic.js";
import { implement, type RpcMethod } from "./service.js";

const DEFAULT_CONCURRENCY = 32;

export function toEnding({ outcome, contentJson, error, retryable, cost }: CompleteRequest): Ending {
  const failure = {
    reason: error?.reason || "provider_error",
    message: error?.message || "The provider gave no reason.",
  };
  switch (outcome) {
    case Outcome.SUCCESS:
      return { kind: "success", contentJson: contentJson || "null", cost: cost || undefined };
    case Outcome.FAILED:
      return { kind: "failed", ...failure, transient: retryable, contentJson: contentJson || undefined };
    case Outcome.CANCELLED:
      return { kind: "cancelled" };
    case Outcome.NOT_STARTED:
      return { kind: "not_sent", ...failure, permanent: !retryable };
    default:
      return { kind: "unknown", ...failure };
  }
}

export function callbackService(domain: Domain): RpcMethod[] {
  const { ledger } = domain;
  return implement(
    CallbackService,
    {
      async *receive({ instanceId, concurrency }, { principal, signal }) {
        for await (const { attempt, cancel } of domain.receivers.receive(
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
          } else yield cancel ? { message: { case: "cancel", value: cancel } } : {};
        }
      },
      async progress({ callId, attempt, progress }, { principal }) {
        return reportProgress(domain, await heldCall(domain, principal, callId), attempt, progress);
      },
      async complete(request, { principal }) {
        return reportResult(
          domain,
          await heldCall(domain, principal, request.callId),
          request.attempt,
          toEnding(request),
        );
      },
      async *watchReceipts({ cursor, wholeTenant }, exchange) {
        const { principal } = exchange;
        if (wholeTenant) requireAdmin(principal, "watch other agents' receipts");
        const topic = wholeTenant ? TOPIC.allReceipts : TOPIC.receipts(principal.agent);
        const from = { tenant: principal.tenant, topic, after: cursor ? Number(cursor) : undefined };
        for await (const { cursor, change, gap } of followFor(exchange, ledger, from)) {
          yield {
            cursor: String(cursor),
            gap,
            receipt: change?.call && receiptMessage(maskResult(domain, principal, change.call)),
          };
        }
      },
      getWebhookSecret: (_, { principal }) => ({
        secret: domain.keys.webhookSecret(principal.tenant, principal.agent),
      }),
      async listWebhooks(request, { principal }) {
        const page = toPage(request);
        const rows = await ledger.listWebhooks({
          tenant: principal.tenant,
          agent: visibleAgent(principal),
          status: request.status,
          ...page,
        });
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
        if (!(await ledger.replayWebhook({ tenant: principal.tenant, agent: visibleAgent(principal), id }))) {
          throw new Refusal("not_found", `${principal.agent} has no webhook with the id ${id}.`);
        }
        await domain.audit(principal, { action: "webhook.replay", subject: id });
        return {};
      },
    },
    { receive: { kind: "heartbeat" }, progress: { kind: "heartbeat" }, complete: { kind: "result" } },
  );
}
