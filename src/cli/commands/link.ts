import { type Command, InvalidArgumentError, Option } from "commander";
import { LOCAL_AGENTS } from "../../access/principal.js";
import { defaultDataDir } from "../../base/data-dir.js";
import { messageOf, UserError } from "../../base/errors.js";
import type { Link } from "../../link/link.js";
import { readVariable } from "../../sdk/variables.js";
import { addCommand } from "../connect.js";
import { EXIT } from "../failure.js";
import { notEmpty, port } from "../flags.js";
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
  /** Started by `reach serve --link`, which says when to reload, and is told of the first registration. */
  supervised?: boolean;
}

export function addLinkCommand(program: Command): void {
  addCommand(program, "link", "put local programs, databases, agents and MCP servers on the network", [
    "reach link --config link.yaml",
    "reach link --config claude_desktop_config.json",
    "reach link --config agent.yaml --forward http://127.0.0.1:9200/",
  ])
    .requiredOption(
      "--config <file>",
      "declarations with local endpoints, or an MCP client's file; reloaded as it changes",
      notEmpty,
    )
    .option(
      "--data <dir>",
      "the folder for the inbox, the outbox and link.token (default: one for each agent)",
      notEmpty,
    )
    .option("--port <n>", "the port of its REST surface, on 127.0.0.1; 0 picks a free one (default: 7401)", port)
    .option("--forward <url>", "the agent endpoint for capabilities that have none", httpUrl)
    .addOption(new Option("--supervised").hideHelp())
    .action(runLink);
}

async function runLink({ data, supervised, ...flags }: Flags): Promise<void> {
  const portToken = readVariable("REACH_LINK_TOKEN");
  const { url, caFile, token } = await agentOptions({}, LOCAL_LINK);
  if (!/^[!-~]+$/.test(token))
    throw new UserError("REACH_TOKEN holds a space or a character outside ASCII; check how it was copied");
  const reach = { url, token, caFile };
  const { findLinkFolder } = await import("../link-folder.js");
  const folder = data === undefined ? await findLinkFolder(defaultDataDir(process.env), reach) : undefined;
  if (process.stdin.isTTY) await (await import("../ask-inputs.js")).askForInputs(flags.config, flags.forward);
  const { startLink } = await import("../../link/link.js");
  const link = await startLink({
    ...flags,
    dataDir: folder?.path ?? (data as string),
    reach,
    token: portToken,
    watch: !supervised,
  });
  process.on("SIGHUP", () => void (supervised || link.reload()));
  const stopping = stopSignal();
  print(`Link is listening on ${link.url}`);
  if (link.tokenFile && !supervised) note(`Its token is in ${link.tokenFile}`);
  const ended = new AbortController();
  folder?.learnOwner(ended.signal).catch((error) => note(messageOf(error)));
  await Promise.race([whenAborted(stopping), link.running, ...(supervised ? [followParent(link)] : [])]).finally(() => {
    ended.abort();
    return link.close();
  });
}

/** Resolves when the parent says to stop. */
function followParent(link: Link): Promise<void> {
  // The server is gone, so no result can be handed in, and its next start needs this Link's folder.
  if (!process.connected) process.exit(EXIT.failed);
  process.on("disconnect", () => process.exit(EXIT.failed));
  process.channel?.unref();
  void link.registered.then(() => process.send?.("registered", () => {}));
  return new Promise((stop) => process.on("message", (message) => (message === "stop" ? stop() : link.reload())));
}

function httpUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("Expected a URL such as http://127.0.0.1:9200/.");
}
