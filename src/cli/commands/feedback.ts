import type { Command } from "commander";
import { ListProposalsResponseSchema } from "../../../gen/reach/v1/router_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty } from "../flags.js";
import { neutralise, note, print, printJson, printLines } from "../output.js";
import { printTable } from "../table.js";
import { addWriteExamplesCommand } from "./examples.js";
import { addLearnedCommands } from "./learned.js";

export function addFeedbackCommands(program: Command): void {
  addClientCommand(program, "feedback", "propose an intent as an example of the capability that it should reach", [
    'reach feedback "pull the mailing list" --capability export.customers',
  ])
    .argument("<intent...>", "the request, as it was put")
    .requiredOption("-c, --capability <name>", "the capability that it should have reached")
    .action(async (words: string[], flags: ClientFlags & { capability: string }) => {
      const { capability } = flags;
      const { proposalId, status } = await connect(flags).feedback({ intent: words.join(" "), capability });
      if (flags.json) return printJson({ proposal_id: proposalId, status });
      const how = `with: reach examples accept ${proposalId}`;
      const answers = {
        open: `Proposed. The owner or an admin puts it to use ${how}`,
        accepted: `It is already an example of ${capability}.`,
        rejected: `Not proposed: this example was rejected before. The owner or an admin can still accept it ${how}`,
      };
      print(answers[status]);
    });

  const examples = program
    .command("examples")
    .description("decide proposed examples, see what was learned, or have a model write examples");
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
      if (answer.total > answer.proposals.length)
        note(`These are the ${answer.proposals.length} most often proposed of ${answer.total}.`);
    });

  const verbs = { accept: "put proposals to use in routing", reject: "reject proposals, even accepted ones" };
  for (const [verb, summary] of Object.entries(verbs)) {
    addClientCommand(examples, verb, summary, [
      `reach examples ${verb} ID`,
      `reach examples ${verb} --all -c order.query`,
    ])
      .argument("[id...]", "the proposals' ids")
      .option("--all", "every open proposal that `reach examples list` shows")
      .option("-c, --capability <name>", "with --all, only those for this capability", notEmpty)
      .action(
        async (given: string[], flags: ClientFlags & { all?: boolean; capability?: string }, command: Command) => {
          const { all, capability } = flags;
          if (all ? given.length > 0 : given.length === 0 || capability)
            command.error("error: give either ids or --all");
          const { connection } = connect(flags);
          const open = all && (await connection.send((rpc, call) => rpc.router.listProposals({ capability }, call)));
          const ids = open ? open.proposals.map(({ id }) => id) : given;
          const request = { ids, accept: verb === "accept", onlyOpen: all };
          const { warnings } =
            ids.length > 0
              ? await connection.send((rpc, call) => rpc.router.decideProposals(request, call), { timeoutMs: 0 })
              : { warnings: [] };
          if (flags.json) return printJson({ [`${verb}ed`]: ids, warnings });
          printLines(ids.map((id) => `${verb}ed ${id}`).join("\n") || "No open proposals.");
          for (const warning of warnings) note(neutralise(`warning: ${warning}`));
        },
      );
  }
  addClientCommand(examples, "remove", "take an accepted example out of use", [
    'reach examples remove "pull the mailing list" --capability export.customers',
  ])
    .argument("<intent...>", "the example, as `reach capabilities NAME` shows it")
    .requiredOption("-c, --capability <name>", "the capability that has it")
    .action(async (words: string[], flags: ClientFlags & { capability: string }) => {
      const request = { intent: words.join(" "), capability: flags.capability };
      await connect(flags).connection.send((rpc, call) => rpc.router.removeExample(request, call));
      if (flags.json) printJson({ removed: request.intent });
      else print(`Removed the example from ${flags.capability}.`);
    });
  addLearnedCommands(examples);
  addWriteExamplesCommand(examples);
}
