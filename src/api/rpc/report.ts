import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationFromMs, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { RankBy, ReportService, type TrafficSchema } from "../../../gen/reach/v1/report_pb.js";
import { type MaskRights, showExample, showText } from "../../access/masks/masks.js";
import { Meanings, type MeaningsParts } from "../../reports/meanings.js";
import { getOverview, type OverviewParts, type TrafficPoint } from "../../reports/overview.js";
import { getUsage, type UsageParts } from "../../reports/usage.js";
import type { Overlap } from "../../routing/types.js";
import { implement, type RpcMethod } from "./service.js";

const trafficMessage = (point: TrafficPoint): MessageInitShape<typeof TrafficSchema> => ({
  ...point,
  start: timestampFromMs(point.start),
});

export type ReportServiceParts = MeaningsParts & OverviewParts & UsageParts & { rights: MaskRights };

export function reportService(parts: ReportServiceParts): RpcMethod[] {
  const meanings = new Meanings(parts);
  return implement(
    ReportService,
    {
      async getOverview({ hours }, { principal }) {
        const { stepMs, points, total, ...now } = await getOverview(parts, principal, hours || 24);
        return {
          ...now,
          step: durationFromMs(stepMs),
          points: points.map(trafficMessage),
          total: trafficMessage(total),
        };
      },
      async getUsage({ days, rankBy: by }, { principal }) {
        const rankBy = by === RankBy.SPEND ? "spend" : by === RankBy.FAILURES ? "failures" : "calls";
        const report = await getUsage(parts, principal, { days: days || 7, rankBy });
        return { ...report, since: timestampFromMs(report.since) };
      },
      async listOverlaps(_, { principal }) {
        const { overlaps, pending } = await meanings.overlaps(principal);
        const shown = ({ other, capturedExamples }: Overlap) =>
          capturedExamples.map((one) => showExample(parts.rights, principal.tenant, other, one));
        return { pending, overlaps: overlaps.map((one) => ({ ...one, capturedExamples: shown(one) })) };
      },
      async listUnmatched(_, { principal }) {
        const { groups, since, pending } = await meanings.unmatched(principal);
        const shown = (intents: string[]) => [
          ...new Set(intents.map((one) => showText(parts.rights, principal, undefined, one))),
        ];
        return {
          pending,
          since: since === undefined ? undefined : timestampFromMs(since),
          groups: groups.map((group) => ({
            ...group,
            intents: shown(group.intents),
            lastSeen: timestampFromMs(group.lastSeen),
          })),
        };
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
