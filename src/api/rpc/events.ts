import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { EventService } from "../../../gen/reach/v1/event_pb.js";
import { visibleAgent } from "../../access/principal.js";
import { checkSubscriber, createSubscription, deleteSubscription, publish } from "../../events/events.js";
import { TOPIC } from "../../stores/ledger/signals.js";
import type { Domain } from "../domain.js";
import { followFor } from "./follow-topic.js";
import { implement, type RpcMethod } from "./service.js";

export function eventService(domain: Domain): RpcMethod[] {
  const { ledger } = domain;
  return implement(
    EventService,
    {
      async publish(request, { principal }) {
        domain.checkIntake();
        const { eventId, cursor } = await publish(domain, principal, request);
        domain.metrics.messages.event.inc();
        return { eventId, cursor: String(cursor) };
      },
      async *subscribe({ capability, cursor }, exchange) {
        const { principal, require } = exchange;
        await domain.directory.catchUp().catch(() => {});
        require((current) => checkSubscriber(domain.catalogue, current, capability));
        const from = {
          tenant: principal.tenant,
          topic: TOPIC.events(capability),
          after: cursor ? Number(cursor) : undefined,
        };
        for await (const { cursor, change, gap } of followFor(exchange, ledger, from)) {
          yield {
            cursor: String(cursor),
            gap,
            event: change?.event && { ...change.event, publishedAt: timestampFromMs(change.at) },
          };
        }
      },
      async createSubscription({ capability, callbackUrl }, { principal }) {
        return {
          subscription: {
            ...(await createSubscription(domain, principal, { capability, url: callbackUrl })),
            callbackUrl,
          },
        };
      },
      async listSubscriptions(_, { principal }) {
        const rows = await ledger.listSubscriptions({ tenant: principal.tenant, agent: visibleAgent(principal) });
        return { subscriptions: rows.map((row) => ({ ...row, callbackUrl: row.url })) };
      },
      async deleteSubscription({ id }, { principal }) {
        await deleteSubscription(domain, principal, id);
        return {};
      },
    },
    { publish: { kind: "work", needs: "provide" } },
  );
}
