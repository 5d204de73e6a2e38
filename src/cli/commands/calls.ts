import { timestampMs } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { Reason } from "../../../gen/reach/v1/errors_pb.js";
import { CallStatus, ReceiptSchema, type RefusedCall, RefusedCallSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { messageJson } from "../../base/message-json.js";
import type { ReachClient } from "../../sdk/client.js";
import { spell, toReceipt } from "../../sdk/decode.js";
import type { Receipt } from "../../sdk/types.js";
import { encodeValue } from "../../sdk/values.js";
import { addClientCommand, type ClientFlags, collect, connect, pages } from "../connect.js";
import { wholeNumber } from "../flags.js";
import { note, printInTurn, printJson } from "../output.js";
import { receiptJson } from "../rest-json.js";
import { type Cell, formatTable, printTable, timeText } from "../table.js";
import { addCallDetailCommands } from "./call-detail.js";
import { addSignCommand } from "./signed-receipts.js";

interface Flags extends ClientFlags {
  agent?: string;
  capability?: string;
  status?: string;
  sessionId?: string;
  limit: number;
  follow?: boolean;
}

const STATUSES = ["queued", "running", "success", "failed", "cancelled", "unknown", "refused"];
const HEADER = ["TIME", "REQUEST ID", "CALLER", "CAPABILITY", "STATUS", "DETAIL"];

export function addCallsCommand(program: Command): void {
  const calls = addClientCommand(program, "calls", "list calls and refusals, newest first", [
    "reach calls --agent shop-assistant --status refused",
    "reach calls --follow --json",
  ])
    .option("--agent <agent>", "only this caller's")
    .option("-c, --capability <name>", "only those to this capability")
    .addOption(new Option("--status <status>", "only those with this status").choices(STATUSES))
    .option("--session-id <id>", "only this session's")
    .option("--limit <n>", "the most to list", wholeNumber, 50)
    .option("-f, --follow", "print calls as they end, one a line, until interrupted")
    .action((flags: Flags) => {
      if (!flags.follow) return list(connect(flags), flags);
      if (["queued", "running", "refused"].includes(flags.status ?? "")) {
        calls.error(`error: --follow shows calls that have ended, so none is ${flags.status}`);
      }
      return follow(connect(flags), flags);
    });
  addCallDetailCommands(calls);
  addSignCommand(calls);
}

async function list({ connection }: ReachClient, flags: Flags): Promise<void> {
  const { agent: caller, capability, sessionId, limit } = flags;
  const onlyRefused = flags.status === "refused";
  const status = CallStatus[flags.status?.toUpperCase() as keyof typeof CallStatus];
  const [receipts, refusals] = await Promise.all([
    collect(
      pages(onlyRefused ? 0 : limit, async (page) => {
        const request = { caller, capability, sessionId, status, ...page };
        const answer = await connection.send((rpc, call) => rpc.invoke.listCalls(request, call));
        return [answer.receipts, answer.nextPageToken];
      }),
    ),
    collect(
      pages(status || sessionId ? 0 : limit, async (page) => {
        const answer = await connection.send((rpc, call) =>
          rpc.invoke.listRefusals({ caller, capability, ...page }, call),
        );
        return [answer.refusals, answer.nextPageToken];
      }),
    ),
  ]);
  if (flags.json) {
    return printJson({
      calls: receipts.map((each) => messageJson(ReceiptSchema, each)),
      refusals: refusals.map((each) => messageJson(RefusedCallSchema, each)),
    });
  }
  const newest = [
    ...receipts.map((each) => ({ at: each.acceptedAt, row: receiptRow(toReceipt(each)) })),
    ...refusals.map((each) => ({ at: each.at, row: refusalRow(each) })),
  ].sort((a, b) => (b.at ? timestampMs(b.at) : 0) - (a.at ? timestampMs(a.at) : 0));
  const rows = newest.slice(0, limit).map(({ row }) => row);
  printTable(HEADER, rows, "No calls.");
}

async function follow(reach: ReachClient, flags: Flags): Promise<void> {
  const { admin } = await reach.connection.send((rpc, call) => rpc.admin.whoAmI({}, call));
  const feed = reach.watchReceipts({ wholeTenant: admin, onGap: () => note("warning: some receipts aged out") });
  await feed.ready;
  note("Following calls as they end.");
  const wanted = { caller: flags.agent, toolId: flags.capability, status: flags.status, sessionId: flags.sessionId };
  for await (const receipt of feed) {
    if (Object.entries(wanted).some(([key, value]) => value && receipt[key as keyof Receipt] !== value)) continue;
    const line = flags.json
      ? encodeValue(receiptJson(receipt))
      : formatTable(HEADER, [receiptRow(receipt)]).replace(/^.*\n/, "");
    await printInTurn(line);
  }
}

function receiptRow({
  acceptedAt,
  requestId,
  caller,
  toolId,
  status,
  error,
  progress,
  question,
  elapsedMs,
}: Receipt): Cell[] {
  const detail = error
    ? `${error.reason}: ${error.message}`
    : status === "success"
      ? `${elapsedMs} ms`
      : question
        ? `asks: ${question.message}`
        : progress?.message;
  return [timeText(acceptedAt), requestId, caller, toolId, status, detail];
}

function refusalRow({ at, caller, capability, message, refusal }: RefusedCall): Cell[] {
  const reason = spell(Reason, refusal?.reason ?? Reason.UNSPECIFIED);
  return [timeText(at), refusal?.requestId, caller, capability, "refused", `${reason}: ${message}`];
}
