import { inspect } from "node:util";
import { CommanderError } from "commander";
import { HOW_TO_CONFIRM, messageOf, Refusal, UserError } from "../base/errors.js";
import type { ReachClient } from "../sdk/client.js";
import { CallFailedError, InputRequiredError, ReachError, RefusedError, WaitEndedError } from "../sdk/errors.js";
import { note, noteLines, noteList, printJson } from "./output.js";
import { questionFacts } from "./question-facts.js";
import { errorJson, receiptJson } from "./rest-json.js";
import { formatTable, percent } from "./table.js";

/** docs/cli.md says what each one means. */
export const EXIT = { failed: 1, usage: 2, refused: 3, unreachable: 4, undecided: 5 } as const;

const failedReads = new WeakSet<CallFailedError>();

/** Rethrows the error, having found out whether it is of a read, which has no effect to warn of. */
export async function markFailedRead({ connection }: ReachClient, error: unknown): Promise<never> {
  if (error instanceof CallFailedError && error.receipt.mayHaveRun) {
    const request = { name: error.receipt.toolId };
    const found = await connection
      .send((rpc, call) => rpc.registry.get(request, call), { retryForMs: 0 })
      .catch(() => undefined);
    if (found?.capability?.effect === "read") failedReads.add(error);
  }
  throw error;
}

/** Says what went wrong, and returns the exit code. Only a fault in Reach itself gets a stack trace. */
export function reportFailure(error: unknown, json: boolean): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
  if (error instanceof ReachError) {
    if (json) printJson("receipt" in error ? receiptJson((error as CallFailedError).receipt) : errorJson(error));
    explain(error);
    return exitCodeOf(error);
  }
  const expected = error instanceof UserError || error instanceof Refusal || Object.hasOwn(Object(error), "syscall");
  if (expected) noteList(`error: ${messageOf(error)}`);
  else noteList(inspect(error));
  return EXIT.failed;
}

function explain(error: ReachError): void {
  const isList = error instanceof RefusedError && error.reason === "invalid_declaration";
  const message = error.reason === "ambiguous" ? error.message.split(HOW_TO_CONFIRM)[0] : error.message;
  (isList ? noteList : note)(`error: ${message} [${error.reason}]`);
  if (error instanceof InputRequiredError) {
    const { question: _, ...facts } = questionFacts(error.receipt);
    for (const [name, value] of Object.entries(facts)) if (value) note(`  ${name}: ${value}`);
  } else if (error instanceof WaitEndedError)
    note(`Collect it with: reach calls show ${error.receipt.callId} --wait 10m`);
  if (error instanceof CallFailedError && error.receipt.mayHaveRun) {
    const warning = failedReads.has(error) ? "" : "It may have had an effect. ";
    note(`${warning}See: reach calls show ${error.receipt.callId}`);
  }
  if (!(error instanceof RefusedError)) return;
  for (const { file, line, field, message, suggestion } of error.fields) {
    if (error.message.includes(message) && error.message.includes(suggestion ?? "")) continue;
    const place = file ? `${file}:${line}: ` : "";
    note(`  ${place}${field ? `${field} ` : ""}${message}${suggestion ? ` (did you mean ${suggestion}?)` : ""}`);
  }
  if (error.candidates.length === 0) return;
  const rows = error.candidates.map((each) => [
    each.capability,
    each.effect,
    percent(each.confidence),
    each.description,
  ]);
  noteLines(formatTable(["CANDIDATE", "EFFECT", "CONFIDENCE", "DESCRIPTION"], rows));
  if (error.reason === "ambiguous" && error.requestId)
    note(`To confirm one, repeat the command with: --capability CANDIDATE --request-id ${error.requestId}`);
}

function exitCodeOf(error: ReachError): number {
  if (error instanceof CallFailedError) return error.receipt.status === "unknown" ? EXIT.undecided : EXIT.failed;
  if (error instanceof WaitEndedError || error.reason === "acceptance_unknown") return EXIT.undecided;
  if (error instanceof RefusedError) return EXIT.refused;
  return error.reason === "unreachable" ? EXIT.unreachable : EXIT.failed;
}
