import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import {
  DecidePendingResponseSchema,
  type PendingChange,
  PendingChangeSchema,
} from "../../../gen/reach/v1/registry_pb.js";
import { UserError } from "../../base/errors.js";
import { messageJson } from "../../base/message-json.js";
import type { Connection } from "../../sdk/connection.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { neutralise, note, plural, print, printJson } from "../output.js";

const CHANGE_ID = /^ch_[0-9a-f]{24}$/;
const IDS_A_REQUEST = 1000;
// Tag characters and zero-width marks show as nothing, yet a model reads them.
const INVISIBLE = /[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

export function addReviewCommands(program: Command): void {
  addClientCommand(
    program,
    "pending",
    "list the changes and offers that wait for a decision, with old and new values",
    ["reach pending", "reach pending files.read_text_file"],
  )
    .argument("[capability]", "only this capability's")
    .option("--rejected", "also those that were rejected")
    .action(async (capability: string | undefined, flags: ClientFlags & { rejected?: boolean }) => {
      show(await listPending(connect(flags).connection, capability, flags.rejected), flags);
    });

  const verbs = { accept: "put pending changes to use", reject: "reject pending changes; what is in use stays" };
  for (const [verb, summary] of Object.entries(verbs)) {
    addClientCommand(program, verb, summary, [
      `reach ${verb} ch_5f0c2a9e41b7d3860a1c7e52`,
      `reach ${verb} refund.create`,
    ])
      .argument(
        "[change...]",
        "ids from `reach pending`, or capabilities, whose changes are shown first; none lists all",
      )
      .action((wanted: string[], flags: ClientFlags) => decide(verb, wanted, flags));
  }
}

async function listPending(connection: Connection, capability = "", includeRejected = false): Promise<PendingChange[]> {
  const changes: PendingChange[] = [];
  let pageToken = "";
  do {
    const request = { capability, includeRejected, pageToken };
    const page = await connection.send((rpc, call) => rpc.registry.listPending(request, call));
    changes.push(...page.changes);
    pageToken = page.nextPageToken;
  } while (pageToken);
  return changes;
}

function show(changes: PendingChange[], flags: ClientFlags): void {
  if (flags.json) printJson({ changes: changes.map((change) => messageJson(PendingChangeSchema, change)) });
  else if (changes.length === 0) note("Nothing waits for a decision.");
  else {
    for (const line of changes.flatMap(describe)) print(line);
    note("Decide with: reach accept ID, or reach reject ID");
  }
}

function describe({ id, kind, summary, fields, mayDecide, rejected, captured }: PendingChange): string[] {
  const remarks = [kind, rejected && "rejected", !mayDecide && "not yours to decide"].filter(Boolean).join(", ");
  const values = fields.flatMap(({ name, oldJson, newJson }) => [
    ...(oldJson ? [`  - ${name}: ${oldJson}`] : []),
    ...(newJson ? [`  + ${name}: ${newJson}`] : []),
  ]);
  const causes = captured.map(
    ({ capability, example }) => `It would capture ${JSON.stringify(example)} from ${capability}.`,
  );
  const lines = [`${id} (${remarks})`, summary, ...causes, ...values, ""];
  const spellOut = (char: string): string => `\\u{${char.codePointAt(0)?.toString(16)}}`;
  return lines.map((line) => neutralise(line).replace(INVISIBLE, spellOut));
}

async function decide(verb: string, wanted: string[], flags: ClientFlags): Promise<void> {
  const { connection } = connect(flags);
  if (wanted.length === 0) return show(await listPending(connection), flags);
  const named: PendingChange[] = [];
  for (const name of wanted.filter((one) => !CHANGE_ID.test(one))) named.push(...(await changesOf(connection, name)));
  for (const line of named.flatMap(describe)) (flags.json ? note : print)(line);
  if (named.length > 0 && process.stdin.isTTY && !(await confirm(`${verb} ${plural(named.length, "change")}?`)))
    throw new UserError("Nothing was decided.");

  const all = [...wanted.filter((one) => CHANGE_ID.test(one)), ...named.map(({ id }) => id)];
  for (let at = 0; at < all.length; at += IDS_A_REQUEST) {
    const request = { ids: all.slice(at, at + IDS_A_REQUEST), accept: verb === "accept" };
    const answer = await connection.send((rpc, call) => rpc.registry.decidePending(request, call));
    if (flags.json) printJson(messageJson(DecidePendingResponseSchema, answer));
    else {
      for (const { action, kind, name, fields } of answer.changes)
        print(
          neutralise(`${action} ${verb === "reject" ? "the change to " : ""}${kind} ${name} (${fields.join(", ")})`),
        );
      for (const warning of answer.warnings) note(`warning: ${warning}`);
    }
  }
}

/** A name stands for a capability's changes only while they are one party's, so that nobody else's rides along. */
async function changesOf(connection: Connection, name: string): Promise<PendingChange[]> {
  const changes = await listPending(connection, name);
  if (changes.length === 0) throw new UserError(`Nothing waits on ${name}. See: reach pending ${name} --rejected`);
  if (new Set(changes.map(({ kind, agent, version }) => (agent ? `${agent}@${version}` : kind))).size > 1)
    throw new UserError(`Unrelated changes wait on ${name}, so name them by id. See: reach pending ${name}`);
  const decidable = changes.filter(({ mayDecide }) => mayDecide);
  // With none, the server's refusal says who may.
  if (decidable.length === 0) return changes;
  for (const { id, kind, mayDecide } of changes) if (!mayDecide) note(`${id} (${kind}) is not yours to decide.`);
  return decidable;
}

async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`Really ${question} [y/N] `).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}
