import { timestampDate } from "@bufbuild/protobuf/wkt";
import { type Command, Option } from "commander";
import { type Candidate, Reason } from "../../../gen/reach/v1/errors_pb.js";
import {
  type CallDetail,
  CallDetailSchema,
  CallStatus,
  type GetCallResponse,
  RefusedCallSchema,
  type RevealCallResponse,
} from "../../../gen/reach/v1/invoke_pb.js";
import { UserError } from "../../base/errors.js";
import { messageJson } from "../../base/message-json.js";
import { encodeArgument } from "../../sdk/arguments.js";
import type { ReachClient } from "../../sdk/client.js";
import { spell, toReceipt } from "../../sdk/decode.js";
import { RefusedError } from "../../sdk/errors.js";
import type { Receipt } from "../../sdk/types.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { EXIT } from "../failure.js";
import { findCall } from "../find-call.js";
import { milliseconds, notEmpty, readJson } from "../flags.js";
import { print, printJson, printLines } from "../output.js";
import { questionFacts } from "../question-facts.js";
import { headerLines, receiptJson } from "../rest-json.js";
import { formatTable, percent, printFacts, timeText } from "../table.js";

interface ShowFlags extends ClientFlags {
  wait?: number;
  reveal?: boolean;
}

interface ResolveFlags extends ClientFlags {
  as: "success" | "failed";
  content?: string;
  note?: string;
}

// `reach calls` has the common options too and takes them first, so these commands read them with optsWithGlobals.
export function addCallDetailCommands(calls: Command): void {
  addClientCommand(calls, "show", "show a call's receipt, routing, timeline and trace id, or why it was refused", [
    "reach calls show refund-SO100001",
    "reach calls show ID --wait 10m --json",
  ])
    .argument("<id>", "a request id or a call id", notEmpty)
    .option("--wait <duration>", "first wait this long for it to end; exit as invoke would", milliseconds)
    .option("--reveal", "show the values that the policy masks; for admins, and written to the audit")
    .action((id: string, _flags, command: Command) => show(id, command.optsWithGlobals()));

  addClientCommand(calls, "resolve", "settle an unknown call, once you have found out how it ended", [
    'reach calls resolve ID --as failed --note "the mail log has no such message"',
  ])
    .argument("<id>", "a request id or a call id", notEmpty)
    .addOption(new Option("--as <status>", "how it ended").choices(["success", "failed"]).makeOptionMandatory())
    .option("--content <json>", "the result of a success, as JSON or @FILE")
    .option("--note <text>", "how you found out")
    .action((id: string, _flags, command: Command) => resolve(id, command.optsWithGlobals()));
}

async function show(id: string, flags: ShowFlags): Promise<void> {
  const reach = connect(flags);
  const callId = await findCall(reach, id);
  if (!callId) return showRefusal(reach, id, flags);
  if (flags.wait) await reach.getCall({ callId }, { timeoutMs: flags.wait });
  const { detail, ...answer } = await reach.connection.send<RevealCallResponse | GetCallResponse>((rpc, call) =>
    flags.reveal
      ? rpc.invoke.revealCall({ callId }, call)
      : rpc.invoke.getCall({ call: { case: "callId", value: callId }, withDetail: true }, call),
  );
  const receipt = toReceipt(answer.receipt);
  if (flags.json) printJson({ ...receiptJson(receipt), detail: detail && messageJson(CallDetailSchema, detail) });
  else printCall(receipt, detail);
  if (flags.wait !== undefined && receipt.status !== "success") {
    process.exitCode = ["failed", "cancelled"].includes(receipt.status) ? EXIT.failed : EXIT.undecided;
  }
}

function printCall(receipt: Receipt, detail: CallDetail | undefined): void {
  const renamed = Object.entries(detail?.renamedParams ?? {});
  printFacts({
    "request id": receipt.requestId,
    "call id": receipt.callId,
    "trace id": receipt.traceId,
    status: receipt.status,
    error: receipt.error && `${receipt.error.reason}: ${receipt.error.message}`,
    "may have run": receipt.status === "success" ? "" : receipt.mayHaveRun ? "yes" : "no",
    progress: receipt.progress?.message,
    ...questionFacts(receipt),
    capability: receipt.toolId,
    caller: receipt.caller,
    provider: receipt.provider,
    version: receipt.version,
    session: receipt.sessionId,
    approval: receipt.approvalId,
    parent: receipt.parentCallId,
    children: detail?.children.map(({ callId, toolId }) => `${callId} (${toolId})`).join(", "),
    "more children": (detail && detail.totalChildren - detail.children.length) || "",
    intent: detail?.intent,
    candidates: candidatesText(detail?.candidates),
    matcher: detail?.matcher,
    "chosen by": receipt.chosenBy,
    assistant: receipt.assistant,
    params: detail?.paramsJson,
    inferred: detail?.inferredParamsJson,
    renamed: renamed.map(([from, to]) => `${from} as ${to}`).join(", "),
    unused: receipt.unusedParams.join(", "),
    content: receipt.payloadErased ? "erased" : receipt.contentJson,
    masked: maskedText([...receipt.masked, ...(detail?.masked ?? [])]),
    "response headers": headerLines(receipt).join("; "),
    attempts: receipt.attempts,
    elapsed: receipt.elapsedMs > 0 ? `${receipt.elapsedMs} ms` : "",
    cost: receipt.cost,
  });
  const rows = detail?.timeline.map(({ at, event, detail }) => [at && timestampDate(at).toISOString(), event, detail]);
  if (rows?.length) printLines(`\n${formatTable(["TIME", "EVENT", "DETAIL"], rows, 0)}`);
}

async function showRefusal(reach: ReachClient, id: string, flags: ShowFlags): Promise<void> {
  const { refusals } = await reach.connection.send((rpc, call) => rpc.invoke.listRefusals({ requestId: id }, call));
  const [refused] = refusals;
  if (!refused) throw new RefusedError("not_found", `No call or refusal has the id ${id}`);
  if (flags.reveal) throw new UserError(`${id} was refused, and only a call that was accepted can be revealed.`);
  if (flags.wait !== undefined) process.exitCode = EXIT.refused;
  if (flags.json) return printJson({ status: "refused", ...messageJson(RefusedCallSchema, refused) });
  printFacts({
    "request id": id,
    "trace id": refused.traceId,
    status: "refused",
    error: `${spell(Reason, refused.refusal?.reason ?? Reason.UNSPECIFIED)}: ${refused.message}`,
    time: timeText(refused.at),
    capability: refused.capability,
    caller: refused.caller,
    intent: refused.intent,
    candidates: candidatesText(refused.refusal?.candidates),
  });
}

function maskedText(masked: Receipt["masked"]): string {
  const counts = new Map<string, number>();
  for (const { kind, count } of masked) counts.set(kind, (counts.get(kind) ?? 0) + count);
  return [...counts].map(([kind, count]) => `${kind} (${count})`).join(", ");
}

function candidatesText(candidates: Candidate[] = []): string {
  return candidates.map(({ capability, confidence }) => `${capability} ${percent(confidence)}`).join(", ");
}

async function resolve(id: string, flags: ResolveFlags): Promise<void> {
  const reach = connect(flags);
  const content = flags.content === undefined ? undefined : await readJson("--content", flags.content);
  const request = {
    callId: (await findCall(reach, id)) ?? id,
    status: flags.as === "success" ? CallStatus.SUCCESS : CallStatus.FAILED,
    contentJson: encodeArgument("content", content),
    note: flags.note,
  };
  const receipt = toReceipt((await reach.connection.send((rpc, call) => rpc.admin.resolveCall(request, call))).receipt);
  if (flags.json) printJson(receiptJson(receipt));
  else print(`Call ${receipt.callId} is settled as ${receipt.status}.`);
}
