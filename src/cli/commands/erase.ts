import { text as readText } from "node:stream/consumers";
import { create } from "@bufbuild/protobuf";
import type { Command } from "commander";
import { EraseResponseSchema } from "../../../gen/reach/v1/erasure_pb.js";
import { messageJson } from "../../base/message-json.js";
import type { Erasure, ErasureCall, ErasureCounts } from "../../sdk/erasure.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { printTable } from "../table.js";

interface Flags extends ClientFlags {
  subject?: string;
  session?: string;
  agent?: string;
  containing?: string;
  yes?: boolean;
}

const NAMES: Record<Exclude<keyof ErasureCounts, "openCalls" | "keptIds">, string> = {
  calls: "call",
  refusals: "refusal",
  approvals: "approval",
  snapshots: "context snapshot",
  events: "event",
  webhooks: "unsent webhook",
  proposals: "proposal",
  examples: "accepted example",
  wordings: "learned wording",
  auditNotes: "note in the audit",
};

export function addEraseCommand(program: Command): void {
  addClientCommand(program, "erase", "show what Reach stores of a subject, session, agent or text, and erase it", [
    "reach erase --subject customer-81",
    "reach erase --containing 13800138000 --yes",
  ])
    .option("--subject <id>", "what was sent with this subject", notEmpty)
    .option("--session <session_id>", "what belongs to a session of this id, whichever agent's it is", notEmpty)
    .option("--agent <agent>", "what this agent called, stored, published or proposed", notEmpty)
    .option("--containing <text>", "each record that holds this text; - reads it from standard input", notEmpty)
    .option("--yes", "erase it, which cannot be undone; if this is cut short, run it again")
    .action(async (flags: Flags, command: Command) => {
      const { subject, session: sessionId, agent, yes: confirm = false } = flags;
      if ([subject, sessionId, agent, flags.containing].filter(Boolean).length !== 1)
        command.error("error: give one of --subject, --session, --agent and --containing");
      const containing = flags.containing === "-" ? (await readText(process.stdin)).trim() : flags.containing;
      let noteAt = performance.now() + 5000;
      function onProgress(counts: ErasureCounts): void {
        if (performance.now() < noteAt) return;
        noteAt += 10_000;
        note(`Still working. So far: ${describe(counts) || "nothing"}.`);
      }
      const erasure = await connect(flags).erase({ subject, sessionId, agent, containing, confirm, onProgress });
      if (!flags.json) return printErasure(erasure, confirm);
      printJson({
        erased: confirm,
        ...(messageJson(EraseResponseSchema, create(EraseResponseSchema, erasure)) as object),
      });
    });
}

function describe(counts: ErasureCounts): string {
  return Object.entries(NAMES)
    .flatMap(([key, name]) => {
      const count = counts[key as keyof typeof NAMES];
      return count > 0 ? plural(count, name, name.replace(/( in .*)?$/, "s$1")) : [];
    })
    .join(", ");
}

function printCalls(calls: ErasureCall[], total: number): void {
  const rows = calls.map(({ callId, caller, capability }) => [callId, caller, capability]);
  if (rows.length > 0) printTable(["CALL", "CALLER", "CAPABILITY"], rows, "");
  if (total > rows.length) print(`These are the first ${rows.length} of ${total}.`);
}

function printErasure({ erasureId, counts, calls, openCalls }: Erasure, isDone: boolean): void {
  const found = describe(counts);
  print(found ? `${isDone ? "Erased" : "Would erase"} ${found}.` : "Found nothing to erase.");
  if (!isDone) printCalls(calls, counts.calls);
  if (counts.openCalls > 0) {
    const skipped = `${isDone ? "Skipped" : "Would skip"} ${plural(counts.openCalls, "open call")}`;
    print(`\n${skipped}. Cancel or wait, and then erase again:`);
    printCalls(openCalls, counts.openCalls);
  }
  if (counts.keptIds > 0)
    print(`\nThe text stays in the ids of ${plural(counts.keptIds, "record")}, until retention ends.`);
  if (isDone) note(`The audit has this erasure as ${erasureId}.`);
  else if (found) note("Nothing has changed. Add --yes to erase, which cannot be undone.");
}
