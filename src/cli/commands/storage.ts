import { type Command, Option } from "commander";
import { FreeStorageResponseSchema, ListStorageResponseSchema } from "../../../gen/reach/v1/context_pb.js";
import { bytesText } from "../../base/bytes.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { printTable } from "../table.js";

export function addStorageCommand(program: Command): void {
  const group = program.command("storage").description("list or free what agents store: context, events and the queue");

  addClientCommand(group, "list", "list what each agent stores", ["reach storage list"], true).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.context.listStorage({}, call));
      if (flags.json) return printJson(messageJson(ListStorageResponseSchema, answer));
      const rows = answer.agents.map((each) => [
        each.agent,
        ...[each.contextBytes, each.eventBytes, each.queueBytes].map(bytesText),
        each.queuedCalls,
      ]);
      printTable(["AGENT", "CONTEXT", "EVENTS", "QUEUE", "QUEUED CALLS"], rows, "Nothing is stored.");
      const [used, limit, share] = [answer.tenantBytes, answer.limitBytes, answer.shareBytes].map(bytesText);
      note(`The tenant stores ${used} of ${limit}. At present an agent may store up to ${share}.`);
    },
  );

  addClientCommand(group, "delete-context", "delete a context snapshot of your own, or all of a session's", [
    "reach storage delete-context --session chat-81",
  ])
    .option("--ref <context_ref>", "one snapshot", notEmpty)
    .addOption(new Option("--session <session_id>", "every snapshot of a session").argParser(notEmpty).conflicts("ref"))
    .action(async (flags: ClientFlags & { ref?: string; session?: string }, command: Command) => {
      const value = flags.ref ?? flags.session ?? command.error("error: give --ref or --session");
      const snapshots = { case: flags.ref ? "contextRef" : "sessionId", value } as const;
      const { deleted } = await connect(flags).connection.send((rpc, call) =>
        rpc.context.deleteContext({ snapshots }, call),
      );
      if (flags.json) printJson({ deleted });
      else
        print(
          `Deleted ${plural(deleted, "snapshot")} of your own.${deleted ? "" : " An admin frees another agent's with: reach storage free AGENT"}`,
        );
    });

  addClientCommand(group, "free", "delete an agent's context and events, and cancel its queued calls", [
    "reach storage free shop-assistant",
  ])
    .argument("<agent>", "whose storage to free", notEmpty)
    .action(async (agent: string, flags: ClientFlags) => {
      const freed = await connect(flags).connection.send((rpc, call) => rpc.context.freeStorage({ agent }, call));
      if (flags.json) return printJson(messageJson(FreeStorageResponseSchema, freed));
      const deleted = `${plural(freed.deletedSnapshots, "snapshot")} and ${plural(freed.deletedEvents, "event")}`;
      print(`Deleted ${deleted} of ${agent}, and cancelled ${plural(freed.cancelledCalls, "queued call")}.`);
    });
}
