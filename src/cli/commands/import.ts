import { Argument, type Command } from "commander";
import { UserError } from "../../base/errors.js";
import type { SourceKind } from "../../declarations/importers/import-source.js";
import { toolListerFor } from "../import-as-me.js";
import { note, printLines } from "../output.js";

interface Flags {
  baseUrl?: string;
  prefix?: string;
  agent?: string;
  credential?: string[];
  header?: string[];
  outputSchemas?: boolean;
  trusted?: boolean;
  asMe?: boolean;
}

const EXAMPLES = `
Examples:
  reach import openapi petstore.yaml --base-url http://127.0.0.1:8080/api/v3 --prefix pets > pets.yaml
  reach import mcp http://127.0.0.1:3001/mcp | reach apply -
  reach import a2a http://127.0.0.1:9999 --credential travel`;

const append = (value: string, values: string[] = []): string[] => [...values, value];

export function addImportCommand(program: Command): void {
  program
    .command("import")
    .description("print declarations for an OpenAPI document, an MCP server or an A2A agent")
    .addArgument(new Argument("<kind>", "what the source is").choices(["openapi", "mcp", "a2a"]))
    .argument("<source>", "a file, a URL, or - for standard input")
    .option("--base-url <url>", "call this address, path included, in place of the one in the source")
    .option("--prefix <prefix>", "put this before each capability's name")
    .option("--agent <agent>", "the agent that provides the capabilities")
    .option(
      "--credential <name>",
      "the upstream credential to call with; for OpenAPI also SCHEME=NAME, repeatable",
      append,
    )
    .option("--header <header>", '"Name: value" to send when fetching the source; never printed; repeatable', append)
    .option("--output-schemas", "for OpenAPI, also hold results to the document's response schemas")
    .option("--trusted", "for MCP, let the server's later changes go live without review")
    .option("--as-me", "for MCP, have Reach read the tools with your own connection for --credential")
    .addHelpText("after", EXAMPLES)
    .action(runImport);
}

async function runImport(
  kind: SourceKind,
  source: string,
  { credential = [], header = [], ...flags }: Flags,
): Promise<void> {
  const { importSource } = await import("../../declarations/importers/import-source.js");
  const { printDeclarations } = await import("../../declarations/print.js");
  const byScheme = credential.filter((each) => each.includes("="));
  const plain = credential.filter((each) => !each.includes("="));
  if (plain.length > 1 || (kind !== "openapi" && byScheme.length > 0)) {
    throw new UserError("Give --credential one NAME. Only an OpenAPI document takes several, each as SCHEME=NAME.");
  }
  if (flags.trusted && kind !== "mcp") throw new UserError("--trusted is for MCP servers, which Reach follows.");
  const { declarations, skipped, notes, needs } = await importSource(kind, source, {
    ...flags,
    credential: plain[0],
    listTools: flags.asMe ? toolListerFor(kind, plain[0]) : undefined,
    credentialsByScheme: Object.fromEntries(byScheme.map((each) => each.split("=", 2))),
    headers: Object.fromEntries(header.map(parseHeader)),
  });
  for (const { name, reason } of skipped) note(`Skipped ${name}: ${reason}`);
  if (declarations.length === 0) throw new UserError("Found nothing to import.");
  const documents = declarations.map((declaration) => {
    const need = needs.get(declaration.capability.name);
    const comment = need ? `# Needs the credential ${oneLine(need)}: name it as endpoint.credential.\n` : "";
    return comment + printDeclarations([declaration]);
  });
  const yaml = documents.join("---\n");
  if (process.stdout.isTTY) printLines(yaml.trimEnd());
  else process.stdout.write(yaml);
  for (const remark of notes) note(remark);
  const count = declarations.length === 1 ? "1 capability" : `${declarations.length} capabilities`;
  note(`Imported ${count}${skipped.length > 0 ? `, skipped ${skipped.length}` : ""}.`);
}

function parseHeader(header: string): [name: string, value: string] {
  const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([\t -~]*)$/.exec(header) ?? [];
  if (name === undefined || value === undefined) throw new UserError('Write --header as "Name: value", in ASCII.');
  return [name, value.trim()];
}

/** Names come from someone else's document, and must neither steer the terminal nor end a comment. */
function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, " ");
}
