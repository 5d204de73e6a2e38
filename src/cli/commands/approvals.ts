import type { Duration } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import {
  type Approval,
  ApprovalSchema,
  CreateTicketResponseSchema,
  DecideApprovalResponseSchema,
} from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { encodeArgument } from "../../sdk/arguments.js";
import { addClientCommand, type ClientFlags, collect, connect, ONCE, pages } from "../connect.js";
import { duration, type ParamFlags, readParams, wholeNumber, withParamFlags } from "../flags.js";
import { note, print, printJson, printLines } from "../output.js";
import { formatTable, timeText } from "../table.js";

interface TicketFlags extends ClientFlags, ParamFlags {
  agent: string;
  capability: string;
  sessionId?: string;
  expiresIn?: Duration;
}

const EXPIRY = "how long the ticket lasts, up to 24h (default: 15m)";

/** Each is listed only if some request has it. */
const OPTIONAL_COLUMNS: [title: string, cell: (approval: Approval) => string][] = [
  ["SESSION", ({ sessionId }) => sessionId],
  ["VERSION", ({ version }) => version],
  ["CONTEXT", ({ contextJson }) => contextJson],
];

export function addApprovalCommands(program: Command): void {
  const group = program.command("approvals").description("list, grant or deny requests for approval");
  const statuses = ["pending", "granted", "denied", "used", "expired", "cancelled", "all"];
  addClientCommand(group, "list", "list approval requests, newest first", ["reach approvals list"], true)
    .addOption(new Option("--status <status>", "only these").choices(statuses).default("pending"))
    .option("--limit <n>", "the most to list", wholeNumber, 50)
    .action(list);
  addClientCommand(group, "grant", "grant a request: a call that waits runs, or else the id is a ticket", [
    "reach approvals grant ID",
  ])
    .argument("<id>", "the request's id")
    .option("--expires-in <duration>", EXPIRY, duration)
    .option("--note <text>", "kept with the request")
    .action((id: string, flags: ClientFlags) => decide(id, true, flags));
  addClientCommand(group, "deny", "deny a request", ['reach approvals deny ID --note "Already refunded"'])
    .argument("<id>", "the request's id")
    .option("--note <text>", "why, which the caller is told")
    .action((id: string, flags: ClientFlags) => decide(id, false, flags));

  const ticket = program.command("ticket").description("issue a consent ticket ahead of a call");
  const create = addClientCommand(ticket, "create", "issue a single-use ticket, for exactly the params if given", [
    "reach ticket create --agent refund-clerk -c refund.create -p order_id=SO100001 -p amount:=19.90",
  ])
    .requiredOption("--agent <agent>", "the caller that may use it")
    .requiredOption("-c, --capability <name>", "the capability that it is for")
    .option("--session-id <id>", "the session of the call (default: a call with none)")
    .option("--expires-in <duration>", EXPIRY, duration);
  withParamFlags(create).action(createTicket);
}

async function list(flags: ClientFlags & { status: string; limit: number }): Promise<void> {
  const { connection } = connect(flags);
  const status = flags.status === "all" ? "" : flags.status;
  const approvals = await collect(
    pages(flags.limit, async (page) => {
      const answer = await connection.send((rpc, call) => rpc.admin.listApprovals({ status, ...page }, call));
      return [answer.approvals, answer.nextPageToken];
    }),
  );
  if (flags.json) return printJson({ approvals: approvals.map((each) => messageJson(ApprovalSchema, each)) });
  if (approvals.length === 0) return note(`No ${status && `${status} `}approval requests.`);
  const more = OPTIONAL_COLUMNS.filter(([, cell]) => approvals.some(cell));
  const rows = approvals.map((each) => [
    timeText(each.createdAt),
    each.id,
    each.status,
    each.caller,
    each.capability,
    each.paramsJson,
    each.intent,
    ...more.map(([, cell]) => cell(each)),
  ]);
  const titles = ["TIME", "ID", "STATUS", "CALLER", "CAPABILITY", "PARAMS", "INTENT", ...more.map(([title]) => title)];
  // Never cut to the terminal's width: an approver must see all that is approved.
  printLines(formatTable(titles, rows, 0));
}

async function decide(
  id: string,
  grant: boolean,
  flags: ClientFlags & { expiresIn?: Duration; note?: string },
): Promise<void> {
  const request = { id, grant, expiresIn: flags.expiresIn, note: flags.note };
  const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.decideApproval(request, call));
  const { caller, capability, callId, expiresAt } = answer.approval ?? {};
  if (flags.json) printJson(messageJson(DecideApprovalResponseSchema, answer));
  else if (grant && callId) print(`Granted. ${caller}'s call to ${capability} is queued to run: ${callId}`);
  else if (grant) print(`Granted. Until ${timeText(expiresAt)}, ${caller} may send that call with the ticket ${id}`);
  else print("Denied.");
}

async function createTicket(flags: TicketFlags): Promise<void> {
  const { agent: caller, capability, sessionId, expiresIn } = flags;
  const request = {
    caller,
    capability,
    sessionId,
    expiresIn,
    paramsJson: encodeArgument("params", await readParams(flags)),
  };
  const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.createTicket(request, call), ONCE);
  if (flags.json) return printJson(messageJson(CreateTicketResponseSchema, answer));
  print(answer.ticket);
  note(`Good for one call, until ${timeText(answer.expiresAt)}.`);
}
