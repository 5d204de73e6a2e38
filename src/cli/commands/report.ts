import { Argument, type Command, Option } from "commander";
import {
  GetOverviewResponseSchema,
  GetUsageResponseSchema,
  ListOverlapsResponseSchema,
  ListUnmatchedResponseSchema,
  RankBy,
  type Usage,
} from "../../../gen/reach/v1/report_pb.js";
import { UserError } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { messageJson } from "../../base/message-json.js";
import { pause } from "../../base/time.js";
import type { Connection } from "../../sdk/connection.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { wholeNumber } from "../flags.js";
import { printJson, printLines } from "../output.js";
import { type Cell, formatTable, rateText, timeText } from "../table.js";

const SECTIONS = ["overview", "usage", "failures", "unused", "overlaps", "unmatched"] as const;
const RANKINGS = { calls: RankBy.CALLS, spend: RankBy.SPEND, failures: RankBy.FAILURES };

interface Flags extends ClientFlags {
  days: number;
  limit: number;
  by: keyof typeof RANKINGS;
}

interface Section {
  json: JsonObject;
  /** `total` is how many rows there are, where the server may have sent fewer. */
  tables: { title: string; header: string[]; rows: Cell[][]; total?: number }[];
}

export function addReportCommand(program: Command): void {
  addClientCommand(
    program,
    "report",
    "usage, spend, failures, unused and overlapping capabilities, and unmatched intents",
    ["reach report", "reach report unmatched", "reach report usage --days 30 --by spend"],
  )
    .addArgument(new Argument("[section]", "only this part").choices(SECTIONS))
    .option("--days <n>", "whole UTC days, today included", wholeNumber, 7)
    .addOption(
      new Option("--by <figure>", "what ranks agents and capabilities").choices(Object.keys(RANKINGS)).default("calls"),
    )
    .option("--limit <n>", "the most rows in a table", wholeNumber, 20)
    .action(async (only: (typeof SECTIONS)[number] | undefined, flags: Flags) => {
      if (flags.days === 0) throw new UserError("--days starts at 1, which is today.");
      const read = readers(connect(flags).connection, flags);
      const sections = await Promise.all((only ? [only] : SECTIONS).map((name) => read[name]()));
      if (flags.json) return printJson(Object.assign({}, ...sections.map(({ json }) => json)));
      const texts = sections
        .flatMap(({ tables }) => tables)
        .map(({ title, header, rows, total = rows.length }) => {
          const shown = rows.slice(0, flags.limit);
          const more = total > shown.length ? `\n… and ${total - shown.length} more` : "";
          return `${title}\n${total > 0 ? formatTable(header, shown) : "None."}${more}`;
        });
      printLines(texts.join("\n\n"));
    });
}

function withMore(named: string[], more: number, separator: string): string {
  return [...named, ...(more > 0 ? [`and ${more} more`] : [])].join(separator);
}

function readers(
  connection: Connection,
  { days, by }: Flags,
): Record<(typeof SECTIONS)[number], () => Promise<Section>> {
  const fetchUsage = () => connection.send((rpc, call) => rpc.report.getUsage({ days, rankBy: RANKINGS[by] }, call));
  let usage: ReturnType<typeof fetchUsage> | undefined;
  async function fromUsage(
    keys: string[],
    tables: (report: Awaited<NonNullable<typeof usage>>) => Section["tables"],
  ): Promise<Section> {
    usage ??= fetchUsage();
    const json = messageJson(GetUsageResponseSchema, await usage);
    return {
      json: Object.fromEntries(["since", ...keys].map((key) => [key, json[key] ?? null])),
      tables: tables(await usage),
    };
  }
  const figures = ({ calls, failures, timeouts, cost, successRate }: Usage): Cell[] => [
    calls,
    failures,
    timeouts,
    cost,
    rateText(successRate),
  ];
  const columns = ["CALLS", "FAILURES", "TIMEOUTS", "COST", "SUCCESS"];

  return {
    async overview() {
      const answer = await connection.send((rpc, call) => rpc.report.getOverview({ hours: 24 }, call));
      const { start, calls = 0, successRate, p50Ms, p95Ms, p99Ms, cost } = answer.total ?? {};
      const row = [
        calls,
        rateText(successRate),
        ...[p50Ms, p95Ms, p99Ms].map((ms) => (ms ? `≤ ${Math.ceil(ms)}` : "")),
        cost,
        answer.queuedNow,
      ];
      const attention = answer.attention.map(({ kind, count, subjects, moreSubjects }) => [
        kind.replaceAll("_", " "),
        count >= 1000 ? "999+" : count,
        withMore(subjects, moreSubjects, ", "),
      ]);
      return {
        json: { overview: messageJson(GetOverviewResponseSchema, answer) },
        tables: [
          {
            title: `The last 24 hours, since ${timeText(start)}`,
            header: ["CALLS", "SUCCESS", "P50 MS", "P95 MS", "P99 MS", "COST", "QUEUED"],
            rows: [row],
          },
          { title: "Needs attention", header: ["WHAT", "COUNT", "WHERE"], rows: attention },
        ],
      };
    },
    usage: () =>
      fromUsage(
        ["total", "agents", "capabilities", "total_capabilities", "pairs"],
        ({ since, total, agents, capabilities, totalCapabilities, pairs }) => [
          {
            title: `All calls, since ${timeText(since)}`,
            header: columns,
            rows: total ? [figures(total)] : [],
          },
          {
            title: `Agents, by ${by}`,
            header: ["AGENT", ...columns],
            rows: agents.map((one) => [one.agent, ...figures(one)]),
          },
          {
            title: `Capabilities, by ${by}`,
            total: totalCapabilities,
            header: ["CAPABILITY", ...columns, "CALLERS"],
            rows: capabilities.map((one) => {
              const callers = pairs.filter(({ capability }) => capability === one.capability);
              return [
                one.capability,
                ...figures(one),
                callers.map(({ agent, calls }) => `${agent} (${calls})`).join(", ") || "(not listed)",
              ];
            }),
          },
        ],
      ),
    failures: () =>
      fromUsage(["failing", "total_failing"], ({ failing, totalFailing }) => [
        {
          title: "Failures and timeouts",
          total: totalFailing,
          header: ["CAPABILITY", "CALLS", "FAILURES", "TIMEOUTS", "CALLERS AFFECTED"],
          rows: failing.map(({ usage: one, callers }) => {
            const affected = callers.map(({ agent, failures }) => `${agent} (${failures})`).join(", ");
            return [one?.capability, one?.calls, one?.failures, one?.timeouts, affected];
          }),
        },
      ]),
    unused: () =>
      fromUsage(["unused", "total_unused"], ({ unused, totalUnused }) => [
        { title: "Unused capabilities", header: [], rows: unused.map((name) => [name]), total: totalUnused },
      ]),
    async overlaps() {
      const answer = await settled(() => connection.send((rpc, call) => rpc.report.listOverlaps({}, call)));
      const rows = answer.overlaps.map(({ capability, other, similarity }) => [
        capability,
        other,
        `${Math.round(similarity * 100)}%`,
      ]);
      return {
        json: {
          overlaps: messageJson(ListOverlapsResponseSchema, answer).overlaps ?? [],
          total_overlaps: answer.total,
        },
        tables: [{ title: "Hard to tell apart", header: ["CAPABILITY", "OTHER", "ALIKE"], rows, total: answer.total }],
      };
    },
    async unmatched() {
      const answer = await settled(() => connection.send((rpc, call) => rpc.report.listUnmatched({}, call)));
      const rows = answer.groups.map(({ count, unconfirmed, callers, intents, moreIntents }) => [
        count,
        unconfirmed,
        callers.join(", "),
        withMore(intents, moreIntents, " | "),
      ]);
      const json = messageJson(ListUnmatchedResponseSchema, answer);
      const title = `Asked for, and not served${answer.since ? `, since ${timeText(answer.since)}` : ""}`;
      return {
        json: { unmatched: json.groups ?? [], unmatched_since: json.since ?? null },
        tables: [{ title, header: ["TIMES", "UNCONFIRMED", "CALLERS", "INTENTS"], rows }],
      };
    },
  };
}

async function settled<Answer extends { pending: boolean }>(ask: () => Promise<Answer>): Promise<Answer> {
  for (let answer = await ask(); ; answer = await ask()) {
    if (!answer.pending) return answer;
    await pause(250);
  }
}
