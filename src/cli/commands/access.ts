import type { Command } from "commander";
import { CheckAccessResponseSchema, WhoAmIResponseSchema } from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { EXIT } from "../failure.js";
import { notEmpty } from "../flags.js";
import { print, printJson } from "../output.js";
import { printFacts } from "../table.js";
import { grantsText } from "./token.js";

export function addAccessCommands(program: Command): void {
  addClientCommand(program, "whoami", "show which server and agent your commands act as", ["reach whoami"]).action(
    async (flags: ClientFlags) => {
      const { connection } = connect(flags);
      const me = await connection.send((rpc, call) => rpc.admin.whoAmI({}, call));
      if (flags.json) return printJson({ url: connection.url, ...messageJson(WhoAmIResponseSchema, me) });
      printFacts({
        server: `${connection.url} (version ${me.serverVersion})`,
        tenant: me.tenant,
        agent: me.agent,
        name: me.displayName,
        rank: me.operator ? "operator" : me.admin ? "admin" : "",
        grants: grantsText(me.grants),
      });
    },
  );

  addClientCommand(program, "can-i", "explain whether an agent may call a capability; exits 1 if not", [
    "reach can-i refund.create --as shop-assistant",
    "reach can-i refund.create --as '*'",
  ])
    .argument("<capability>", "the capability's name")
    .option("--as <agent>", "for admins: ask about this agent, or with * about every agent", notEmpty)
    .action(async (capability: string, flags: ClientFlags & { as?: string }) => {
      const request = { capability, agent: flags.as };
      const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.checkAccess(request, call));
      if (!answer.verdicts.some(({ allowed }) => allowed)) process.exitCode = EXIT.failed;
      if (flags.json) return printJson(messageJson(CheckAccessResponseSchema, answer));
      for (const { agent, allowed, explanation, conditions } of answer.verdicts) {
        print(`${allowed ? "yes" : "no"}, for ${agent}: ${explanation}`);
        for (const condition of conditions) print(`  ${condition}`);
      }
    });
}
