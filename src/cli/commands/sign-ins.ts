import { type Command, Option } from "commander";
import { ListSignInsResponseSchema } from "../../../gen/reach/v1/admin_pb.js";
import { messageOf, UserError } from "../../base/errors.js";
import { messageJson } from "../../base/message-json.js";
import { Connection } from "../../sdk/connection.js";
import { readVariable } from "../../sdk/variables.js";
import { addClientCommand, addCommand, type ClientFlags, connect, findTarget, ONCE } from "../connect.js";
import { notEmpty, wholeNumber } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { forgetSignIn, latestSignIn, plainUrl, savedSignIn, saveSignIn } from "../saved-sign-ins.js";
import { printTable, timeText } from "../table.js";

export function addSignInCommands(program: Command): void {
  addCommand(program, "login", "sign in with a browser; commands without REACH_TOKEN then act as you", [
    "reach login https://reach.example.com",
    "reach login --no-open --port 8400",
  ])
    .argument("[url]", "the server (default: the one that other commands use)")
    .option("--no-open", "only print the address")
    .option("--port <port>", "where the browser comes back to, for forwarding over SSH (default: any)", wholeNumber)
    .action(logIn);

  addCommand(program, "logout", "end the sign-in that `reach login` made", ["reach logout"])
    .argument("[url]", "the server (default: REACH_URL, or that of the last login)")
    .action(logOut);

  const group = program
    .command("sign-ins")
    .description("list or end the sign-ins of consoles, commands and MCP clients");

  addClientCommand(
    group,
    "list",
    "list your sign-ins or, as an admin, everyone's",
    ["reach sign-ins list --search alice"],
    true,
  )
    .option("--agent <agent>", "only this agent's", notEmpty)
    .option("--search <text>", "only those whose agent, name or client holds this", notEmpty)
    .action(async (flags: ClientFlags & { agent?: string; search?: string }) => {
      const request = { agent: flags.agent, search: flags.search };
      const answer = await connect(flags).connection.send((rpc, call) => rpc.admin.listSignIns(request, call));
      if (flags.json) return printJson(messageJson(ListSignInsResponseSchema, answer));
      const rows = answer.signIns.map((one) => [
        one.id,
        one.agent,
        one.displayName,
        one.kind,
        timeText(one.renewedAt),
        timeText(one.expiresAt),
        one.client,
      ]);
      printTable(["ID", "AGENT", "NAME", "KIND", "RENEWED", "EXPIRES", "CLIENT"], rows, "Nobody is signed in.");
      if (answer.total > rows.length)
        note(`These are the newest ${rows.length} of ${answer.total}; --search finds others.`);
    });

  addClientCommand(group, "end", "end one sign-in, or all of an agent's; their queued calls fail", [
    "reach sign-ins end --id ID",
  ])
    .option("--agent <agent>", "every sign-in of this agent", notEmpty)
    .addOption(new Option("--id <id>", "this one sign-in").argParser(notEmpty).conflicts("agent"))
    .action(async (flags: ClientFlags & { agent?: string; id?: string }, command: Command) => {
      const value = flags.id ?? flags.agent ?? command.error("error: give --agent or --id");
      const signIns = { case: flags.id ? ("id" as const) : ("agent" as const), value };
      const { ids } = await connect(flags).connection.send(
        (rpc, call) => rpc.admin.endSignIns({ signIns }, call),
        ONCE,
      );
      if (flags.json) return printJson({ ids });
      print(`Ended ${plural(ids.length, "sign-in")}${ids.length > 0 ? `: ${ids.join(", ")}` : "."}`);
    });
}

function addressOf(given: string | undefined): { url: string; caFile?: string } {
  if (given !== undefined && !/^https?:$/.test(URL.parse(given)?.protocol ?? ""))
    throw new UserError(`${given} is not a server's address, such as https://reach.example.com`);
  const { url, caFile } = findTarget({}, given ? { ...process.env, REACH_URL: given } : process.env);
  return { url: plainUrl(url).replace(/\/mcp$/, ""), caFile };
}

async function logIn(given: string | undefined, flags: { open: boolean; port?: number }): Promise<void> {
  if ((flags.port ?? 0) > 65_535) throw new UserError("--port must be 65535 or less");
  const address = addressOf(given);
  const { signInWithBrowser, revokeSignIn } = await import("../oauth-client.js");
  const signIn = await signInWithBrowser(address, flags.port ?? 0, async (page) => {
    note("Sign in at this address, with a browser on this machine:");
    print(page);
    if (!flags.open) return;
    const { default: open } = await import("open");
    await open(page).catch(() => note("No browser could be started. Open the address yourself."));
  });
  const replaced = savedSignIn(address.url, process.env);
  saveSignIn(signIn, process.env);
  if (replaced) await revokeSignIn(address, replaced);
  const connection = new Connection({ ...address, token: signIn.accessToken });
  const { agent, displayName } = await connection.send((rpc, call) => rpc.admin.whoAmI({}, call));
  print(`Signed in to ${address.url} as ${displayName ? `${displayName} (${agent})` : agent}.`);
  const target = findTarget({});
  if (target.token) note("REACH_TOKEN is set, and commands use that until you unset it.");
  else if (plainUrl(target.url) !== address.url)
    note(`Commands still go to ${target.url}. Set REACH_URL=${address.url}`);
}

async function logOut(given: string | undefined): Promise<void> {
  const url = given ?? readVariable("REACH_URL") ?? latestSignIn(process.env)?.url;
  const address = url === undefined ? undefined : addressOf(url);
  const saved = address && savedSignIn(address.url, process.env);
  if (!address || !saved) return print("You are not signed in.");
  const { revokeSignIn } = await import("../oauth-client.js");
  forgetSignIn(address.url, process.env);
  await revokeSignIn(address, saved).catch((error) => {
    const advice = "This machine has forgotten the sign-in, but the server has not; `reach sign-ins end` ends it.";
    throw new UserError(`${messageOf(error)}. ${advice}`);
  });
  print(`Signed out of ${address.url}.`);
}
