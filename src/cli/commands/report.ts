import { Argument, type Command } from "commander";
import {
  GetOverviewResponseSchema,
  GetUsageResponseSchema,
  ListOverlapsResponseSchema,
  ListUnmatchedResponseSchema,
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
import { type Cell, formatTable, percent, timeText } from "../table.js";

const SECTIONS = ["overview", "usage", "failures", "unused", "overlaps", "unmatched"] as const;

interface Flags extends ClientFlags {
  days: number;
  limit: number;
}

interface Section {
  json: JsonObject;
  tables: { title: string; header: string[]; rows: Cell[][] }[];
}

export function addReportCommand(program: Command): void {
  addClientCommand(
    program,
    "report",
    "usage, spend, failures, unused and overlapping capabilities, and unmatched intents",
    ["reach report", "reach report unmatched", "reach report usage --days 30 --json"],
  )
    .addArgument(new Argument("[section]", "only this part").choices(SECTIONS))
    .option("--days <n>", "whole UTC days, today included", wholeNumber, 7)
    .option("--limit <n>", "the most rows in a table", wholeNumber, 20)
    .action(async (only: (typeof SECTIONS)[number] | undefined, flags: Flags) => {
      if (flags.days === 0) throw new UserError("--days starts at 1, which is today.");
      const read = readers(connect(flags).connection, flags.days);
      const sections = await Promise.all((only ? [only] : SECTIONS).map((name) => read[name]()));
      if (flags.json) return printJson(Object.assign({}, ...sections.map(({ json }) => json)));
      const texts = sections
        .flatMap(({ tables }) => tables)
        .map(({ title, header, rows }) => {
          const more = rows.length > flags.limit ? `\n… and ${rows.length - flags.limit} more` : "";
          return `${title}\n${rows.length > 0 ? formatTable(header, rows.slice(0, flags.limit)) : "None."}${more}`;
        });
      printLines(texts.join("\n\n"));
    });
}

function readers(connection: Connection, days: number): Record<(typeof SECTIONS)[number], () => Promise<Section>> {
  const fetchUsage = () => connection.send((rpc, call) => rpc.report.getUsage({ days }, call));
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
  const figures = ({ calls, failures, timeouts, cost }: Usage): Cell[] => [calls, failures, timeouts, cost];
  const columns = ["CALLS", "FAILURES", "TIMEOUTS", "COST"];

  return {
    async overview() {
      const answer = await connection.send((rpc, call) => rpc.report.getOverview({ hours: 24 }, call));
      const { calls = 0, successes = 0, p50Ms, p95Ms, p99Ms, cost } = answer.total ?? {};
      const row = [
        calls,
        calls > 0 ? percent(successes / calls) : "",
        ...[p50Ms, p95Ms, p99Ms].map((ms = 0) => `≤ ${Math.ceil(ms)}`),
        cost,
        answer.queuedNow,
      ];
      const attention = answer.attention.map(({ kind, count, subjects }) => [
        kind.replaceAll("_", " "),
        count,
        subjects.join(", "),
      ]);
      return {
        json: { overview: messageJson(GetOverviewResponseSchema, answer) },
        tables: [
          {
            title: "The last 24 hours",
            header: ["CALLS", "SUCCESS", "P50 MS", "P95 MS", "P99 MS", "COST", "QUEUED"],
            rows: [row],
          },
          { title: "Needs attention", header: ["WHAT", "COUNT", "WHERE"], rows: attention },
        ],
      };
    },
    usage: () =>
      fromUsage(["total", "agents", "capabilities", "pairs"], ({ since, agents, capabilities, pairs }) => [
        {
          title: `Agents, since ${timeText(since)}`,
          header: ["AGENT", ...columns],
          rows: agents.map((one) => [one.agent, ...figures(one)]),
        },
        {
          title: "Capabilities",
          header: ["CAPABILITY", ...columns, "CALLERS"],
          rows: capabilities.map((one) => {
            const callers = pairs.filter(({ capability }) => capability === one.capability);
            return [
              one.capability,
              ...figures(one),
              callers.map(({ agent, calls }) => `${agent} (${calls})`).join(", "),
            ];
          }),
        },
      ]),
    failures: () =>
      fromUsage(["failing"], ({ failing }) => [
        {
          title: "Failures and timeouts",
          header: ["CAPABILITY", "CALLS", "FAILURES", "TIMEOUTS", "CALLERS AFFECTED"],
          rows: failing.map(({ usage: one, callers }) => {
            const affected = callers.map(({ agent, failures }) => `${agent} (${failures})`).join(", ");
            return [one?.capability, one?.calls, one?.failures, one?.timeouts, affected];
          }),
        },
      ]),
    unused: () =>
      fromUsage(["unused"], ({ unused }) => [
        { title: "Unused capabilities", header: [], rows: unused.map((name) => [name]) },
      ]),
    async overlaps() {
      const answer = await settled(() => connection.send((rpc, call) => rpc.report.listOverlaps({}, call)));
      const rows = answer.overlaps.map(({ capability, other, similarity }) => [
        capability,
        other,
        `${Math.round(similarity * 100)}%`,
      ]);
      return {
        json: { overlaps: messageJson(ListOverlapsResponseSchema, answer).overlaps ?? [] },
        tables: [{ title: "Hard to tell apart", header: ["CAPABILITY", "OTHER", "ALIKE"], rows }],
      };
    },
    async unmatched() {
      const answer = await settled(() => connection.send((rpc, call) => rpc.report.listUnmatched({}, call)));
      const rows = answer.groups.map(({ count, callers, intents }) => [count, callers.join(", "), intents.join(" | ")]);
      return {
        json: { unmatched: messageJson(ListUnmatchedResponseSchema, answer).groups ?? [] },
        tables: [{ title: "Asked for, and not there", header: ["TIMES", "CALLERS", "INTENTS"], rows }],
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
