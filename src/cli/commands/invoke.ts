import { randomUUID } from "node:crypto";
import { type Command, Option } from "commander";
import { textJson } from "../../base/message-json.js";
import type { ReachClient } from "../../sdk/client.js";
import { CallFailedError, RefusedError, WaitEndedError } from "../../sdk/errors.js";
import type { CallRequest, Receipt } from "../../sdk/types.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { EXIT, markFailedRead } from "../failure.js";
import { findCall } from "../find-call.js";
import { milliseconds, notEmpty, readTarget, suggestTypedParams, type TargetFlags, withTargetFlags } from "../flags.js";
import { note, print, printJson } from "../output.js";
import { headerLines, receiptJson } from "../rest-json.js";
import { addAnswerCommand } from "./answer.js";

interface CallFlags extends ClientFlags, TargetFlags, Pick<CallRequest, "requestId" | "prefer" | "ticket" | "version"> {
  waitForApproval?: boolean;
  sessionId?: string;
  subject?: string;
  contextRef?: string;
  callbackUrl?: string;
  expiresIn?: number;
  timeout?: number;
}

const CANCELLED = {
  stopped: "Stopped.",
  acknowledged: "Acknowledged: the call will not be tried again, but it could not be interrupted.",
  already_finished: "Already finished.",
};

export function addInvokeCommands(program: Command): void {
  withCallFlags(
    addClientCommand(program, "invoke", "call a capability, wait, and print the result", [
      'reach invoke "where is my parcel" -p waybill_id=WB20260001',
      "reach invoke -c refund.create -p order_id=SO100001 -p amount:=19.90 --request-id refund-SO100001",
    ]),
  )
    .option("--timeout <duration>", "how long to wait, such as 10s; the call itself goes on", milliseconds)
    .action(async (words: string[], flags: CallFlags, command: Command) => {
      const request = await readRequest(words, flags, command);
      const hasPerson = process.stdin.isTTY && process.stderr.isTTY && !flags.json;
      const onQuestion = hasPerson ? (await import("../ask-at-terminal.js")).askAtTerminal : undefined;
      const reach = connect(flags);
      const noteRepeat = await findRepeat(reach, flags);
      const invoked = reach.invoke({ ...request, timeoutMs: flags.timeout, onQuestion }).catch((error) => {
        if (error instanceof CallFailedError || error instanceof WaitEndedError) noteRepeat(error.receipt);
        return markFailedRead(reach, error);
      });
      const receipt = await awaitCall(request, flags, invoked);
      noteRepeat(receipt);
      if (flags.json) return printJson(receiptJson(receipt));
      printJson(textJson(receipt.contentJson));
      note(`${receipt.toolId} succeeded in ${receipt.elapsedMs} ms; request id ${receipt.requestId}`);
      for (const line of headerLines(receipt)) note(line);
      noteUnused(receipt);
    });

  withCallFlags(
    addClientCommand(program, "dispatch", "queue a call, and print its request id", [
      'id=$(reach dispatch -c report.sales) && reach calls show "$id" --wait 1m',
    ]),
  ).action(async (words: string[], flags: CallFlags, command: Command) => {
    const request = await readRequest(words, flags, command);
    const reach = connect(flags);
    const noteRepeat = await findRepeat(reach, flags);
    const { receipt } = await awaitCall(request, flags, reach.dispatch(request));
    noteRepeat(receipt);
    if (flags.json) return printJson(receiptJson(receipt));
    print(receipt.requestId);
    const waits = receipt.status === "queued" && receipt.approvalId && receipt.progress;
    const state = waits ? `queued, waiting for the approval ${receipt.approvalId}` : receipt.status;
    note(`${receipt.toolId}: ${state}. Collect it with: reach calls show ${receipt.callId} --wait 10m`);
    noteUnused(receipt);
  });

  addAnswerCommand(program);

  addClientCommand(program, "cancel", "end a queued call, or ask a running one to stop", ["reach cancel ID"])
    .argument("<id>", "a request id or a call id", notEmpty)
    .action(async (id: string, flags: ClientFlags) => {
      const reach = connect(flags);
      const callId = await findCall(reach, id);
      if (!callId) throw new RefusedError("not_found", `No call has the id ${id}`);
      const { outcome, receipt } = await reach.cancel({ callId });
      if (flags.json) printJson({ ...receiptJson(receipt), cancel: outcome });
      else print(`${CANCELLED[outcome]} Its status is ${receipt.status}.`);
    });
}

function withCallFlags(command: Command): Command {
  return withTargetFlags(command)
    .option("--request-id <id>", "sending the same id again gets the first receipt and runs nothing", notEmpty)
    .option("--session-id <id>", "the session that the call belongs to")
    .option("--subject <id>", "the person or customer whom the call is about, for reach erase", notEmpty)
    .option("--version <version>", "only this version may serve the call", notEmpty)
    .option("--context-ref <ref>", "a context snapshot of yours")
    .option("--ticket <ticket>", "a consent ticket, or the id of a granted approval")
    .option("--wait-for-approval", "if the call needs an approval, keep it queued until a person decides")
    .option("--expires-in <duration>", "how long the call may take, queue included (default: 24h)", milliseconds)
    .option("--callback-url <url>", "gets the receipt as a signed webhook")
    .addOption(new Option("--prefer <what>", "how to choose among offers").choices(["latency", "cost"]));
}

async function readRequest(words: string[], flags: CallFlags, command: Command): Promise<CallRequest> {
  const { requestId = randomUUID(), sessionId, contextRef, ticket, callbackUrl, prefer, version } = flags;
  const expiresIn = flags.expiresIn === undefined ? undefined : `${flags.expiresIn}ms`;
  const target = await readTarget(words, flags, command);
  return {
    ...target,
    subject: flags.subject,
    requestId,
    sessionId,
    contextRef,
    ticket,
    callbackUrl,
    prefer,
    version,
    expiresIn,
    waitForApproval: flags.waitForApproval,
  };
}

/**
 * A repeat gets the same receipt as the first send, so only a look beforehand tells them apart. It lists calls, since
 * reading one would count as collecting its result. If the look fails, nothing is said.
 */
async function findRepeat({ connection }: ReachClient, { requestId }: CallFlags): Promise<(receipt: Receipt) => void> {
  if (!requestId) return () => {};
  const earlier = await connection
    .send((rpc, call) => rpc.invoke.listCalls({ requestId }, call), { retryForMs: 0 })
    .catch(() => undefined);
  return ({ callId }) => {
    if (earlier?.receipts.some((one) => one.callId === callId))
      note(`The request id ${requestId} was used before, so nothing ran again. This is the first call's receipt.`);
  };
}

/** Ctrl-C ends only the wait, so the id must not be lost with it. */
function awaitCall<T>({ requestId }: CallRequest, flags: CallFlags, work: Promise<T>): Promise<T> {
  const leave = (): void => {
    note(`\nStopped waiting; the call may go on. See it with: reach calls show ${requestId}`);
    process.exit(EXIT.undecided);
  };
  process.once("SIGINT", leave);
  return work.catch((error) => suggestTypedParams(error, flags)).finally(() => process.off("SIGINT", leave));
}

function noteUnused({ unusedParams }: Receipt): void {
  if (unusedParams.length > 0) note(`warning: not in the schema, so not delivered: ${unusedParams.join(", ")}`);
}
