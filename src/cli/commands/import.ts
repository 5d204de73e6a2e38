import { Argument, type Command } from "commander";
import { UserError } from "../../base/errors.js";
import type { SourceKind } from "../../declarations/importers/import-source.js";
import type { Imported } from "../../declarations/importers/imported.js";
import { readSourceFiles } from "../../declarations/read.js";
import { toolListerFor } from "../import-as-me.js";
import { createSelector, type FilterFlags } from "../import-filters.js";
import { note, printLines } from "../output.js";

interface Flags extends FilterFlags {
  offerVersion?: string;
  weight?: string;
  keepNames?: string;
  baseUrl?: string;
  prefix?: string;
  agent?: string;
  credential?: string[];
  credentialParam?: string[];
  header?: string[];
  outputSchemas?: boolean;
  trusted?: boolean;
  asMe?: boolean;
}

const EXAMPLES = `
Examples:
  reach import openapi petstore.yaml --base-url http://127.0.0.1:8080/api/v3 --prefix pets > pets.yaml
  reach import openapi harbor.yaml --tag project --method get --exclude "*Deletable" --prefix harbor
  reach import mcp http://127.0.0.1:3001/mcp | reach apply -
  reach import a2a http://127.0.0.1:9999 --credential travel`;

const MOST_REASONS = 10;
const MOST_NAMED = 3;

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
    .option("--offer-version <version>", "the version of the offers")
    .option("--weight <weight>", "the weight of the offers; with 0 a new version waits for reach rollout")
    .option("--tag <tag>", "only what has this tag; each filter takes * and is repeatable", append)
    .option("--path <path>", "for OpenAPI, only this path and those below it", append)
    .option("--method <method>", "for OpenAPI, only this HTTP method", append)
    .option("--name <name>", "only what has this name, here or in the source", append)
    .option("--exclude <name>", "leave out what has this name", append)
    .option(
      "--keep-names <file>",
      "for OpenAPI, keep the names that this earlier import or export has; write the output to another file",
    )
    .option(
      "--credential <name>",
      "the upstream credential to call with; for OpenAPI also SCHEME=NAME, repeatable",
      append,
    )
    .option("--credential-param <name>", "for OpenAPI, a parameter that the credential replaces; repeatable", append)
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
  if ((flags.path || flags.method || flags.keepNames || flags.credentialParam) && kind !== "openapi")
    throw new UserError("--path, --method, --keep-names and --credential-param are for OpenAPI documents.");
  const { declarations, skipped, notes, needs } = await importSource(kind, source, {
    ...flags,
    version: flags.offerVersion,
    select: createSelector(flags),
    earlier: flags.keepNames === undefined ? undefined : await readHttpCapabilities(flags.keepNames),
    credential: plain[0],
    listTools: flags.asMe ? toolListerFor(kind, plain[0]) : undefined,
    credentialsByScheme: Object.fromEntries(byScheme.map((each) => each.split("=", 2))),
    headers: Object.fromEntries(header.map(parseHeader)),
  });
  noteSkipped(skipped);
  if (declarations.length === 0) throw new UserError("Found nothing to import.");
  const documents = declarations.map((declaration) => {
    const need = needs.get(declaration.capability.name);
    const comment = need ? `# Needs the credential ${oneLine(need)}: name it as endpoint.credential.\n` : "";
    return comment + printDeclarations([declaration]);
  });
  const leftOut = skipped.map(({ name, reason }) => `# Skipped ${oneLine(`${name}: ${reason}`)}\n`);
  const yaml = leftOut.join("") + documents.join("---\n");
  if (process.stdout.isTTY) printLines(yaml.trimEnd());
  else process.stdout.write(yaml);
  for (const remark of notes) note(remark);
  const count = declarations.length === 1 ? "1 capability" : `${declarations.length} capabilities`;
  note(`Imported ${count}${skipped.length > 0 ? `, skipped ${skipped.length}` : ""}.`);
}

async function readHttpCapabilities(path: string): Promise<{ name: string; method: string; url: string }[]> {
  const { loadFiles } = await import("../../declarations/load.js");
  const { declarations } = loadFiles(await readSourceFiles([path]), { local: true });
  return declarations.flatMap(({ capability: { name }, offer: { endpoint } }) =>
    endpoint?.type === "http" ? { name, method: endpoint.method, url: endpoint.url } : [],
  );
}

/** One line for each reason, the commonest first. The output's comments list every item. */
function noteSkipped(skipped: Imported["skipped"]): void {
  const byReason = new Map<string, string[]>();
  for (const { name, reason } of skipped) byReason.set(reason, [...(byReason.get(reason) ?? []), name]);
  const groups = [...byReason].sort(([, a], [, b]) => b.length - a.length);
  for (const [reason, names] of groups.slice(0, MOST_REASONS)) {
    const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    note(`Skipped ${names.slice(0, MOST_NAMED).join(", ")}${more}: ${reason}`);
  }
  const rest = groups.slice(MOST_REASONS).flatMap(([, names]) => names).length;
  if (rest > 0) note(`Skipped ${rest} more for other reasons, which the comments at the top of the output give.`);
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
