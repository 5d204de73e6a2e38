import { type Command, InvalidArgumentError } from "commander";
import { LOCAL_AGENTS } from "../../access/principal.js";
import { defaultDataDir } from "../../base/data-dir.js";
import { messageOf, UserError } from "../../base/errors.js";
import { readVariable } from "../../sdk/variables.js";
import { addCommand } from "../connect.js";
import { notEmpty, wholeNumber } from "../flags.js";
import { agentOptions, type LocalAgent } from "../local-agent.js";
import { note, print } from "../output.js";
import { stopSignal, whenAborted } from "../stop-signal.js";

// Its file may change while it runs, and its MCP servers' tools are known only once they have started.
const LOCAL_LINK: LocalAgent = { agent: LOCAL_AGENTS.link, grants: { scopes: ["*"], provide: ["*"] } };

interface Flags {
  config: string;
  data?: string;
  port?: number;
  forward?: string;
}

export function addLinkCommand(program: Command): void {
  addCommand(program, "link", "put local programs, databases, agents and MCP servers on the network", [
    "reach link --config link.yaml",
    "reach link --config claude_desktop_config.json",
    "reach link --config agent.yaml --forward http://127.0.0.1:9200/",
  ])
    .requiredOption(
      "--config <file>",
      "declarations with local endpoints, or mcpServers; reloaded as it changes",
      notEmpty,
    )
    .option(
      "--data <dir>",
      "the folder for the inbox, the outbox and link.token (default: one for each agent)",
      notEmpty,
    )
    .option("--port <n>", "the port of its REST surface, on 127.0.0.1; 0 picks a free one (default: 7401)", port)
    .option("--forward <url>", "the agent endpoint for capabilities that have none", httpUrl)
    .action(runLink);
}

async function runLink({ data, ...flags }: Flags): Promise<void> {
  const portToken = readVariable("REACH_LINK_TOKEN");
  const { url, caFile, token } = await agentOptions({}, LOCAL_LINK);
  if (!/^[!-~]+$/.test(token))
    throw new UserError("REACH_TOKEN holds a space or a character outside ASCII; check how it was copied");
  const reach = { url, token, caFile };
  const { findLinkFolder } = await import("../link-folder.js");
  const folder = data === undefined ? await findLinkFolder(defaultDataDir(process.env), reach) : undefined;
  const { startLink } = await import("../../link/link.js");
  const link = await startLink({
    ...flags,
    dataDir: folder?.path ?? (data as string),
    reach,
    token: portToken,
  });
  process.on("SIGHUP", () => void link.reload());
  const stopping = stopSignal();
  print(`Link is listening on ${link.url}`);
  if (link.tokenFile) note(`Its token is in ${link.tokenFile}`);
  const ended = new AbortController();
  folder?.learnOwner(ended.signal).catch((error) => note(messageOf(error)));
  await Promise.race([whenAborted(stopping), link.running]).finally(() => {
    ended.abort();
    return link.close();
  });
}

function port(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError("A port is at most 65535.");
  return Number(text);
}

function httpUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Expected a URL such as http://127.0.0.1:9200/.");
}
