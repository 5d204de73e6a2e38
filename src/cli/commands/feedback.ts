import type { Command } from "commander";
import { ListProposalsResponseSchema } from "../../../gen/reach/v1/router_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { print, printJson } from "../output.js";
import { printTable } from "../table.js";

export function addFeedbackCommands(program: Command): void {
  addClientCommand(program, "feedback", "propose an intent as an example of the capability that it should reach", [
    'reach feedback "pull the mailing list" --capability export.customers',
  ])
    .argument("<intent...>", "the request, as it was put")
    .requiredOption("-c, --capability <name>", "the capability that it should have reached")
    .action(async (words: string[], flags: ClientFlags & { capability: string }) => {
      const { proposalId } = await connect(flags).feedback({ intent: words.join(" "), capability: flags.capability });
      if (flags.json) printJson({ proposal_id: proposalId });
      else print(`Proposed. The owner or an admin puts it to use with: reach examples accept ${proposalId}`);
    });

  const examples = program.command("examples").description("list, accept or reject proposed examples");
  addClientCommand(examples, "list", "list the open proposals that you may decide", ["reach examples list"], true)
    .option("-c, --capability <name>", "only those for this capability")
    .action(async (flags: ClientFlags & { capability?: string }) => {
      const { capability } = flags;
      const answer = await connect(flags).connection.send((rpc, call) =>
        rpc.router.listProposals({ capability }, call),
      );
      if (flags.json) return printJson(messageJson(ListProposalsResponseSchema, answer));
      printTable(
        ["ID", "CAPABILITY", "TIMES", "FIRST BY", "INTENT"],
        answer.proposals.map((each) => [each.id, each.capability, each.count, each.proposedBy, each.intent]),
        "No open proposals.",
      );
    });

  const verbs = { accept: "put proposals to use in routing", reject: "reject proposals, even accepted ones" };
  for (const [verb, summary] of Object.entries(verbs)) {
    addClientCommand(examples, verb, summary, [`reach examples ${verb} ID`])
      .argument("<id...>", "the proposals' ids")
      .action(async (ids: string[], flags: ClientFlags) => {
        const { connection } = connect(flags);
        for (const id of ids) {
          await connection.send((rpc, call) => rpc.router.decideProposal({ id, accept: verb === "accept" }, call));
          if (!flags.json) print(`${verb}ed ${id}`);
        }
        if (flags.json) printJson({ [`${verb}ed`]: ids });
      });
  }
}
