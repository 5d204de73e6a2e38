import { type Timestamp, timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type Command, InvalidArgumentError, Option } from "commander";
import { AuditRowSchema } from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { parseDuration } from "../../sdk/arguments.js";
import { addClientCommand, type ClientFlags, collect, connect, pages } from "../connect.js";
import { printCsv } from "../csv.js";
import { wholeNumber } from "../flags.js";
import { note, printInTurn, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";

interface Flags extends ClientFlags {
  agent?: string;
  capability?: string;
  outcome?: string;
  since?: Timestamp;
  until?: Timestamp;
  limit?: number;
  format?: "jsonl" | "csv";
}

const TABLE_ROWS = 50;

export function addAuditCommand(program: Command): void {
  addClientCommand(program, "audit", "list decisions and administrative changes, newest first", [
    "reach audit --agent shop-assistant --outcome refused --since 2h",
    "reach audit --since 2026-01-01 --until 2026-02-01 --format csv > january.csv",
  ])
    .option("--agent <agent>", "only what this agent did")
    .option("-c, --capability <name>", "only what was done to this capability, or other subject")
    .option("--outcome <outcome>", "allowed, done, refused, or the reason of a refusal")
    .option("--since <time>", "an ISO date or time (UTC unless it says otherwise), or a duration ago", time)
    .option("--until <time>", "the same, for the end", time)
    .option("--limit <n>", `the most rows (default: ${TABLE_ROWS} in a table, otherwise all)`, wholeNumber)
    .addOption(new Option("--format <format>", "export the rows").choices(["jsonl", "csv"]).conflicts("json"))
    .action(audit);
}

async function audit(flags: Flags): Promise<void> {
  const { connection } = connect(flags);
  const { agent, capability: subject, outcome, since, until } = flags;
  const limit = flags.limit ?? (flags.format || flags.json ? Number.POSITIVE_INFINITY : TABLE_ROWS);
  const rows = pages(limit, async (page) => {
    const request = { agent, subject, outcome, since, until, ...page };
    const answer = await connection.send((rpc, call) => rpc.admin.listAudit(request, call));
    return [answer.rows, answer.nextPageToken];
  });

  if (flags.format === "csv") {
    const columns = AuditRowSchema.fields.map(({ name }) => name);
    return printCsv(columns, rows, (row) => messageJson(AuditRowSchema, row));
  }
  if (flags.format === "jsonl") {
    for await (const row of rows) await printInTurn(JSON.stringify(messageJson(AuditRowSchema, row)));
    return;
  }
  const all = await collect(rows);
  if (flags.json) return printJson({ rows: all.map((row) => messageJson(AuditRowSchema, row)) });
  printTable(
    ["TIME", "AGENT", "ACTION", "SUBJECT", "OUTCOME", "BASIS"],
    all.map((row) => [
      timeText(row.at),
      row.displayName ? `${row.agent} (${row.displayName})` : row.agent,
      row.action,
      row.subject,
      row.outcome,
      row.basis,
    ]),
    "No audit rows.",
  );
  if (all.length === limit) note(`These are the newest ${limit}; --limit shows more.`);
}

function time(text: string): Timestamp {
  const ago = parseDuration(text);
  if (ago !== undefined) return timestampFromMs(Date.now() - ago);
  const [, date = "", clock = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const at = Date.parse(`${date}T${clock}${zone}`);
  // Date.parse rolls the 30th of February over into March.
  if (Number.isNaN(at) || !new Date(date).toISOString().startsWith(date)) {
    throw new InvalidArgumentError("Expected a time such as 2026-01-31 or 2026-01-31T09:00+08:00, or one such as 2h.");
  }
  return timestampFromMs(at);
}
