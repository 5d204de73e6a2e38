import type { Command } from "commander";
import {
  AddExportResponseSchema,
  ListExportsResponseSchema,
  ListPeersResponseSchema,
  type Peer,
  PeerSchema,
  PeerState,
} from "../../../gen/reach/v1/federation_pb.js";
import { messageJson } from "../../base/message-json.js";
import { readSourceFiles } from "../../declarations/read.js";
import { addClientCommand, type ClientFlags, connect, ONCE } from "../connect.js";
import { notEmpty, repeated } from "../flags.js";
import { note, plural, print, printJson } from "../output.js";
import { printTable, timeText } from "../table.js";

interface AddFlags extends ClientFlags {
  tokenFile: string;
  prefix?: string;
  contextField?: string[];
}

export function addPeersCommand(program: Command): void {
  const group = program.command("peers").description("import from other networks, and export to them");
  addImportingCommands(group);
  addExportingCommands(group);
}

function addImportingCommands(group: Command): void {
  addClientCommand(group, "list", "list the peers that this tenant imports from", ["reach peers"], true).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.federation.listPeers({}, call));
      if (flags.json) return printJson(messageJson(ListPeersResponseSchema, answer));
      const rows = answer.peers.map(({ name, url, state, since, imports }) => [
        name,
        url,
        state ? PeerState[state].toLowerCase() : "",
        timeText(since),
        imports.join(", "),
      ]);
      printTable(["PEER", "URL", "STATE", "SINCE", "IMPORTS"], rows, "No peers.");
      for (const peer of answer.peers) noteTrouble(peer);
    },
  );

  addClientCommand(group, "add", "import what a peer exports to this network; again, to change its settings", [
    "reach peers add skyways https://reach.skyways.example --token-file skyways.token",
  ])
    .argument("<name>", "what this network calls the peer", notEmpty)
    .argument("<url>", "the peer's address")
    .requiredOption("--token-file <file>", "holds the token that the peer gave; - for standard input")
    .option("--prefix <prefix>", "put before its names, to keep them apart from another peer's")
    .option("--context-field <field>", "let only these fields of context cross; repeatable", repeated)
    .action(async (name: string, url: string, flags: AddFlags) => {
      const [file] = await readSourceFiles([flags.tokenFile]);
      const request = { name, url, token: file?.text.trim(), prefix: flags.prefix, contextFields: flags.contextField };
      const { connection } = connect(flags);
      const peer = (await connection.send((rpc, call) => rpc.federation.addPeer(request, call), { timeoutMs: 0 }))
        .peer as Peer;
      if (flags.json) return printJson(messageJson(PeerSchema, peer));
      print(`Added ${name}, with ${plural(peer.imports.length, "import")}${listed(peer.imports)}`);
      noteTrouble(peer);
    });

  addClientCommand(group, "remove", "forget a peer and delete its imports", ["reach peers remove skyways"])
    .argument("<name>", "the peer", notEmpty)
    .action(async (name: string, flags: ClientFlags) => {
      const { imports } = await connect(flags).connection.send((rpc, call) =>
        rpc.federation.removePeer({ name }, call),
      );
      if (flags.json) printJson({ imports });
      else print(`Removed ${name} and ${plural(imports.length, "import")}${listed(imports)}`);
    });
}

function addExportingCommands(group: Command): void {
  addClientCommand(group, "export", "let a peer list and call capabilities; a new peer's token is printed alone", [
    "reach peers export acme booking 'flights.*' > acme.token",
  ])
    .argument("<peer>", "what this network calls the peer", notEmpty)
    .argument("<patterns...>", "names of capabilities; they take *")
    .option("--reexport", "the patterns name imports, which are otherwise never passed on")
    .action(async (peer: string, patterns: string[], flags: ClientFlags & { reexport?: boolean }) => {
      const request = { peer, patterns, reexport: flags.reexport };
      const answer = await connect(flags).connection.send((rpc, call) => rpc.federation.addExport(request, call), ONCE);
      if (flags.json) return printJson(messageJson(AddExportResponseSchema, answer));
      const names = answer.export?.capabilities ?? [];
      if (answer.secret) print(answer.secret);
      note(`${peer} may now call ${plural(names.length, "capability", "capabilities")}${listed(names)}`);
      note(answer.secret ? "Give it this token, which is shown only this once." : "It keeps the token that it has.");
    });

  addClientCommand(group, "exports", "list what each peer may call", ["reach peers exports"]).action(
    async (flags: ClientFlags) => {
      const answer = await connect(flags).connection.send((rpc, call) => rpc.federation.listExports({}, call));
      if (flags.json) return printJson(messageJson(ListExportsResponseSchema, answer));
      const rows = answer.exports.map((one) => [
        one.peer,
        one.agent,
        one.hasToken ? "valid" : "none",
        [...one.patterns, ...one.reexportPatterns.map((pattern) => `${pattern} (imports)`)].join(", "),
        one.capabilities.join(", "),
      ]);
      printTable(["PEER", "AGENT", "TOKEN", "PATTERNS", "CAPABILITIES"], rows, "No exports.");
    },
  );

  addClientCommand(group, "unexport", "withdraw exports or, with none named, all of them and the peer's tokens", [
    "reach peers unexport acme 'flights.*'",
  ])
    .argument("<peer>", "the peer", notEmpty)
    .argument("[patterns...]", "as they were exported")
    .action(async (peer: string, patterns: string[], flags: ClientFlags) => {
      await connect(flags).connection.send((rpc, call) => rpc.federation.removeExport({ peer, patterns }, call));
      if (flags.json) printJson({ peer, patterns });
      else print(`Withdrew ${patterns.join(", ") || "every export and token"} from ${peer}.`);
    });
}

function listed(names: string[]): string {
  return names.length > 0 ? `: ${names.slice(0, 20).join(", ")}${names.length > 20 ? ", …" : ""}` : ".";
}

function noteTrouble({ name, error, skipped }: Peer): void {
  for (const line of [error, ...skipped].filter(Boolean)) note(`${name}: ${line}`);
}
