import { readFileSync } from "node:fs";
import { Command } from "commander";
import { addAccessCommands } from "./commands/access.js";
import { addApplyCommand } from "./commands/apply.js";
import { addApprovalCommands } from "./commands/approvals.js";
import { addAuditCommand } from "./commands/audit.js";
import { addBudgetCommand } from "./commands/budget.js";
import { addCallsCommand } from "./commands/calls.js";
import { addCapabilityCommands } from "./commands/capabilities.js";
import { addChannelsCommand } from "./commands/channels.js";
import { addCheckCommands } from "./commands/check.js";
import { addCompletionCommand } from "./commands/completion.js";
import { addConnectionsCommand } from "./commands/connections.js";
import { addConsoleCommand } from "./commands/console.js";
import { addDemoCommand } from "./commands/demo.js";
import { addDiffCommand } from "./commands/diff.js";
import { addEraseCommand } from "./commands/erase.js";
import { addEvalCommand } from "./commands/eval.js";
import { addEventCommands } from "./commands/events.js";
import { addFeedbackCommands } from "./commands/feedback.js";
import { addImportCommand } from "./commands/import.js";
import { addInvokeCommands } from "./commands/invoke.js";
import { addKeysCommand } from "./commands/keys.js";
import { addLinkCommand } from "./commands/link.js";
import { addMcpCommand } from "./commands/mcp.js";
import { addModelCommand } from "./commands/model.js";
import { addOperationsCommands } from "./commands/operations.js";
import { addPeersCommand } from "./commands/peers.js";
import { addReportCommand } from "./commands/report.js";
import { addRolloutCommand } from "./commands/rollout.js";
import { addRouteCommand } from "./commands/route.js";
import { addServeCommand } from "./commands/serve.js";
import { addSignInCommands } from "./commands/sign-ins.js";
import { addVerifyCommand } from "./commands/signed-receipts.js";
import { addStorageCommand } from "./commands/storage.js";
import { addTokenCommand } from "./commands/token.js";
import { addWebhooksCommand } from "./commands/webhooks.js";
import { packagePath } from "./package-path.js";

/** Every command is added here, under the task that heads it in `--help`, in completion and in the manual. */
const GROUPS: Record<string, ((program: Command) => void)[]> = {
  Run: [addDemoCommand, addServeCommand, addLinkCommand, addConsoleCommand, addMcpCommand, addModelCommand],
  Declare: [
    addApplyCommand,
    addImportCommand,
    addCheckCommands,
    addDiffCommand,
    addCapabilityCommands,
    addRolloutCommand,
  ],
  Call: [
    addRouteCommand,
    addInvokeCommands,
    addCallsCommand,
    addVerifyCommand,
    addEventCommands,
    addWebhooksCommand,
    addConnectionsCommand,
  ],
  "Improve routing": [addFeedbackCommands, addEvalCommand],
  Govern: [
    addTokenCommand,
    addSignInCommands,
    addAccessCommands,
    addBudgetCommand,
    addStorageCommand,
    addEraseCommand,
    addApprovalCommands,
    addChannelsCommand,
    addAuditCommand,
    addPeersCommand,
    addReportCommand,
  ],
  Operate: [addOperationsCommands, addKeysCommand, addCompletionCommand],
};

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
  const program = new Command("reach")
    .description("Agent-Reach: the layer through which AI agents find and call each other and their tools")
    .version(version)
    .helpCommand(false)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .exitOverride()
    .addHelpText("after", "\nStart with `reach demo`. `reach COMMAND --help` has examples.");
  for (const [group, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(`${group}:`);
    for (const add of adders) add(program);
  }
  // So that a command can have a --version of its own. It is set last, or the commands would inherit it.
  return program.enablePositionalOptions();
}
