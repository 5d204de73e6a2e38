import type { Command } from "commander";
import { ListLearnedResponseSchema } from "../../../gen/reach/v1/router_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty, wholeNumber } from "../flags.js";
import { note, print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";

interface Flags extends ClientFlags {
  agent?: string;
  capability?: string;
}

function withFilters(command: Command): Command {
  return command
    .option("--agent <agent>", "only this agent's; any but your own takes an admin", notEmpty)
    .option("-c, --capability <name>", "only those for this capability", notEmpty);
}

export function addLearnedCommands(examples: Command): void {
  withFilters(
    addClientCommand(examples, "learned", "list the wordings that callers have taught the router, newest first", [
      "reach examples learned --agent shop-assistant",
    ]),
  )
    .option("--limit <n>", "how many to show (default: 100, at most 1000)", wholeNumber)
    .option("--page-token <token>", "go on where the list before ended")
    .action(async (flags: Flags & { limit?: number; pageToken?: string }) => {
      const { agent, capability, limit: pageSize, pageToken } = flags;
      const answer = await connect(flags).connection.send((rpc, call) =>
        rpc.router.listLearned({ agent, capability, pageSize, pageToken }, call),
      );
      if (flags.json) return printJson(messageJson(ListLearnedResponseSchema, answer));
      const rows = answer.wordings.map((one) => [
        one.id,
        one.agent,
        one.contested ? `${one.capability} (also sent with another)` : one.capability,
        timeText(one.learnedAt),
        one.intent,
      ]);
      printTable(["ID", "AGENT", "CAPABILITY", "LEARNED", "WORDING"], rows, "No learned wordings.");
      if (answer.nextPageToken) note(`There may be more: add --page-token ${answer.nextPageToken}`);
    });

  withFilters(
    addClientCommand(examples, "forget", "forget learned wordings, by id, agent or capability", [
      "reach examples forget ID",
      "reach examples forget --agent shop-assistant --capability order.cancel",
    ]),
  )
    .argument("[id...]", "the wordings' ids")
    .action(async (ids: string[], flags: Flags) => {
      const { agent, capability } = flags;
      const { forgotten } = await connect(flags).connection.send((rpc, call) =>
        rpc.router.forgetLearned({ ids, agent, capability }, call),
      );
      if (flags.json) printJson({ forgotten });
      else print(`Forgot ${forgotten} learned ${forgotten === 1 ? "wording" : "wordings"}.`);
    });
}
