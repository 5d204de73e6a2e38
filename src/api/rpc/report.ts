import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ReportService, type TrafficSchema } from "../../../gen/reach/v1/report_pb.js";
import { Meanings } from "../../reports/meanings.js";
import { getOverview, type TrafficPoint } from "../../reports/overview.js";
import { getUsage } from "../../reports/usage.js";
import type { Domain } from "../domain.js";
import { implement, type RpcMethod } from "./service.js";

const trafficMessage = (point: TrafficPoint): MessageInitShape<typeof TrafficSchema> => ({
  ...point,
  start: timestampFromMs(point.start),
});

export function reportService(domain: Domain): RpcMethod[] {
  const meanings = new Meanings(domain);
  return implement(
    ReportService,
    {
      async getOverview({ hours }, { principal }) {
        const { stepMs, points, total, ...now } = await getOverview(domain, principal, hours || 24);
        return {
          ...now,
          step: durationFromMs(stepMs),
          points: points.map(trafficMessage),
          total: trafficMessage(total),
        };
      },
      async getUsage({ days }, { principal }) {
        const report = await getUsage(domain, principal, days || 7);
        return { ...report, since: timestampFromMs(report.since) };
      },
      listOverlaps: (_, { principal }) => meanings.overlaps(principal),
      async listUnmatched(_, { principal }) {
        const { groups, pending } = await meanings.unmatched(principal);
        return { pending, groups: groups.map((group) => ({ ...group, lastSeen: timestampFromMs(group.lastSeen) })) };
      },
    },
    {
      getOverview: { kind: "report" },
      getUsage: { kind: "report" },
      listOverlaps: { kind: "report" },
      listUnmatched: { kind: "report" },
    },
  );
}
