import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { EventService } from "../../../gen/reach/v1/event_pb.js";
import type { Rights } from "../../access/rights.js";
import { findTies, type TieParts } from "../../calls/intake/ties.js";
import {
  createSubscription,
  deleteSubscription,
  type EventParts,
  listSubscriptions,
  publish,
  requireSubscriber,
  showEvent,
} from "../../events/events.js";
import { type FollowParts, followEvents } from "../../events/follow.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { implement, type RpcMethod } from "./service.js";

export type EventServiceParts = EventParts &
  TieParts &
  FollowParts & {
    rights: Rights;
    metrics: Metrics;
    /** Throws a Refusal while the server takes no new work, as when its disk is nearly full. */
    checkIntake: () => void;
  };

export function eventService(parts: EventServiceParts): RpcMethod[] {
  return implement(
    EventService,
    {
      async publish(request, { principal }) {
        parts.checkIntake();
        const { eventId, cursor } = await publish(parts, principal, request, await findTies(parts, principal, request));
        parts.metrics.messages.event.inc();
        return { eventId, cursor: String(cursor) };
      },
      async *subscribe({ capability, cursor }, { principal, place, signal, require }) {
        await requireSubscriber(parts, capability, require);
        const from = { capability, after: cursor ? Number(cursor) : undefined };
        for await (const { cursor, change, gap } of followEvents(parts, principal, from, place, signal)) {
          yield {
            cursor: String(cursor),
            gap,
            event: change?.event && {
              ...showEvent(parts.rights, principal, change.event),
              publishedAt: timestampFromMs(change.at),
            },
          };
        }
      },
      async createSubscription({ capability, callbackUrl }, { principal }) {
        return {
          subscription: {
            ...(await createSubscription(parts, principal, { capability, url: callbackUrl })),
            callbackUrl,
          },
        };
      },
      async listSubscriptions(_, { principal }) {
        const rows = await listSubscriptions(parts, principal);
        return { subscriptions: rows.map((row) => ({ ...row, callbackUrl: row.url })) };
      },
      async deleteSubscription({ id }, { principal }) {
        await deleteSubscription(parts, principal, id);
        return {};
      },
    },
    { publish: { kind: "work", needs: "provide" } },
  );
}
