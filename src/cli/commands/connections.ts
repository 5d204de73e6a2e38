import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import { ListConnectionsResponseSchema } from "../../../gen/reach/v1/connection_pb.js";
import { UserError } from "../../base/errors.js";
import { messageJson } from "../../base/message-json.js";
import { addClientCommand, type ClientFlags, connect, ONCE } from "../connect.js";
import { print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";
import { openConsole } from "./console.js";

export function addConnectionsCommand(program: Command): void {
  const group = program.command("connections").description("list, add or remove your own accounts at upstreams");

  const listExamples = ["reach connections", "reach connections --all"];
  addClientCommand(group, "list", "list the personal credentials, and which you have connected", listExamples, true)
    .option("--all", "for admins: list everyone's connections")
    .action(list);

  addClientCommand(group, "add", "connect your account in the console, or give your key", [
    "reach connections add tracker",
    "reach connections add crm --key-stdin < key.txt",
  ])
    .argument("<credential>", "the personal credential's name")
    .option("--key-stdin", "read your key from standard input")
    .option("--no-open", "only print the console's address")
    .action(add);

  addClientCommand(group, "remove", "delete a connection", ["reach connections remove tracker"])
    .argument("<connection>", "your connection's credential or, for admins, anyone's connection's id")
    .action(async (which: string, flags: ClientFlags) => {
      const { connection } = connect(flags);
      const { connections } = await connection.send((rpc, call) => rpc.connection.listConnections({}, call));
      const id = connections.find(({ credential }) => credential === which)?.id ?? which;
      await connection.send((rpc, call) => rpc.connection.deleteConnection({ id }, call), ONCE);
      return flags.json ? printJson({ removed: id }) : print(`Removed ${which}.`);
    });
}

async function list(flags: ClientFlags & { all?: boolean }): Promise<void> {
  const request = { wholeTenant: flags.all };
  const listed = await connect(flags).connection.send((rpc, call) => rpc.connection.listConnections(request, call));
  if (flags.json) return printJson(messageJson(ListConnectionsResponseSchema, listed));
  const stateOf = (usable: boolean): string => (usable ? "connected" : "expired");
  if (flags.all) {
    const rows = listed.connections.map(({ id, credential, agent, displayName, usable, connectedAt }) => [
      id,
      credential,
      displayName || agent,
      stateOf(usable),
      timeText(connectedAt),
    ]);
    return printTable(["ID", "CREDENTIAL", "AGENT", "STATE", "SINCE"], rows, "Nobody has a connection.");
  }
  const rows = listed.credentials.map(({ name, type, urlPrefixes }) => {
    const mine = listed.connections.find(({ credential }) => credential === name);
    return [name, type, mine ? stateOf(mine.usable) : "not connected", urlPrefixes.join(" ")];
  });
  printTable(
    ["CREDENTIAL", "TYPE", "STATE", "SENT ONLY TO"],
    rows,
    "Nothing that you may call needs an account of your own.",
  );
}

async function add(credential: string, flags: ClientFlags & { keyStdin?: boolean; open: boolean }): Promise<void> {
  const { connection } = connect(flags);
  if (flags.keyStdin) {
    const { decodeSource } = await import("../../declarations/read.js");
    const { text: key } = decodeSource("The key", await buffer(process.stdin));
    await connection.send((rpc, call) => rpc.connection.setConnectionKey({ target: { credential }, key }, call));
    return flags.json ? printJson({ connected: credential }) : print(`Connected ${credential}.`);
  }
  const { credentials } = await connection.send((rpc, call) => rpc.connection.listConnections({}, call));
  const url = credentials.find(({ name }) => name === credential)?.connectUrl;
  if (!url) throw new UserError(`No personal credential is named "${credential}"; \`reach connections\` lists them.`);
  await openConsole(url, flags);
}
