import { type Command, InvalidArgumentError, Option } from "commander";
import { ListBudgetsResponseSchema, Period } from "../../../gen/reach/v1/admin_pb.js";
import { messageJson } from "../../base/message-json.js";
import { DECIMAL } from "../../base/money.js";
import { spell } from "../../sdk/decode.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty, wholeNumber } from "../flags.js";
import { note, print, printJson } from "../output.js";
import { noteWarnings } from "../remarks.js";
import { printTable, timeText } from "../table.js";

interface Flags extends ClientFlags {
  agent?: string;
  wholeTenant?: boolean;
  per: "day" | "month";
  calls?: number;
  cost?: string;
  replace?: boolean;
}

export function addBudgetCommand(program: Command): void {
  const group = program.command("budget").description("set, remove or list budgets of calls and cost");

  withBudgetFlags(
    addClientCommand(group, "set", "set a budget, in place of the policy's for the same agent and period", [
      "reach budget set --agent shop-assistant --calls 1000 --cost 25.00 --per month",
    ]),
  )
    .option("--calls <n>", "the most calls", wholeNumber)
    .option("--cost <amount>", "the most cost", amount)
    .option("--replace", "drop the limit that is not given, which otherwise stays")
    .action(async (flags: Flags, command: Command) => {
      if (flags.calls === undefined && flags.cost === undefined) command.error("error: give --calls, --cost or both");
      await setBudget(flags, command, "set");
    });

  withBudgetFlags(
    addClientCommand(group, "remove", "remove a budget that was set with this command", [
      "reach budget remove --agent shop-assistant --per month",
    ]),
  ).action((flags: Flags, command: Command) => setBudget(flags, command, "removed"));

  addClientCommand(group, "list", "list budgets and their use", ["reach budget list"], true).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.listBudgets({}, call));
      if (flags.json) return printJson(messageJson(ListBudgetsResponseSchema, answer));
      const rows = answer.budgets.map((each) => [
        each.agent || "(the tenant)",
        spell(Period, each.per),
        each.calls === undefined ? each.usedCalls : `${each.usedCalls} of ${each.calls}`,
        each.cost ? `${each.usedCost} of ${each.cost}` : each.usedCost,
        timeText(each.resetsAt),
      ]);
      printTable(["AGENT", "PER", "CALLS", "COST", "RESETS"], rows, "No budgets.");
    },
  );
}

function withBudgetFlags(command: Command): Command {
  return command
    .option("--agent <agent>", "whose budget it is", notEmpty)
    .addOption(new Option("--whole-tenant", "the budget of all agents together").conflicts("agent"))
    .addOption(new Option("--per <period>", "the period, in UTC").choices(["day", "month"]).makeOptionMandatory());
}

async function setBudget(flags: Flags, command: Command, done: string): Promise<void> {
  const { agent, calls, cost, per, replace } = flags;
  if (!agent && !flags.wholeTenant) command.error("error: give --agent or --whole-tenant");
  const request = { agent, calls, cost, replace, per: per === "day" ? Period.DAY : Period.MONTH };
  const { limits, warnings } = await connect(flags).connection.send((rpc, call) => rpc.admin.setBudget(request, call));
  if (flags.json) printJson({ agent, per, calls: limits?.calls, cost: limits?.cost || undefined });
  else print(`The budget per ${per} of ${agent ?? "the tenant"} is ${done}.`);
  if (calls === undefined && limits?.calls !== undefined) note(`Its limit of ${limits.calls} calls stays.`);
  if (cost === undefined && limits?.cost) note(`Its limit on cost, ${limits.cost}, stays.`);
  noteWarnings(warnings);
}

function amount(text: string): string {
  if (!DECIMAL.test(text)) throw new InvalidArgumentError("Expected a decimal such as 25.00.");
  return text;
}
