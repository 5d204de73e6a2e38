import type { Command } from "commander";
import { messageOf } from "../../base/errors.js";
import { addCommand } from "../connect.js";
import { notEmpty, port, wholeNumber } from "../flags.js";
import { rememberServer } from "../local-server.js";
import { note, noteList, print } from "../output.js";
import { createDownloadBar } from "../progress.js";
import type { ServedLink } from "../served-link/served-link.js";
import { stopSignal, whenAborted } from "../stop-signal.js";

interface Flags {
  config?: string;
  data?: string;
  host?: string;
  link?: string;
  port?: number;
  rateLimit?: number;
}

export function addServeCommand(program: Command): void {
  addCommand(program, "serve", "run the server; SIGHUP reloads its configuration", [
    "reach serve",
    "reach serve --link mcp.json",
    "reach serve --config reach.yaml --data /var/lib/reach --host 0.0.0.0",
  ])
    .option("--config <file>", "the configuration, in YAML or JSON", notEmpty)
    .option("--data <dir>", "the data folder; the first start writes admin.token there", notEmpty)
    .option("--host <host>", "the address to listen on (default: 127.0.0.1)", notEmpty)
    .option("--link <file>", "also run a Link for this file of MCP servers, and print settings for a client", notEmpty)
    .option("--port <n>", "the port; 0 picks a free one (default: 7400)", port)
    .option("--rate-limit <n>", "calls a second for each agent; 0 lifts the limit (default: 80)", wholeNumber)
    .action(serve);
}

async function serve({ config: file, link: linkFile, ...flags }: Flags): Promise<void> {
  const [{ dataDirOf, loadConfig }, { startServer }] = await Promise.all([
    import("../../config.js"),
    import("../../server.js"),
  ]);
  const config = await loadConfig({ file, env: process.env, flags });
  const linking = linkFile && { file: linkFile, ...(await import("../served-link/served-link.js")) };
  if (linking) {
    await linking.prepareLinkFile(linking.file);
    // A replica may do without a folder, but Link and the clients find the server through it.
    config.data = dataDirOf(config);
  }
  let link: ServedLink | undefined;
  const bar = createDownloadBar();
  const starting = startServer(config, { onDownload: bar.onDownload }).finally(bar.clear);
  let reloading = Promise.resolve();
  process.on("SIGHUP", () => {
    link?.reload();
    reloading = reloading
      .then(async () => (await starting).reload())
      .catch((error) => noteList(`error: not reloaded: ${messageOf(error)}`));
  });
  const server = await starting;

  // Until here a signal ends the process at once, which loses nothing: no call has been accepted.
  const stopping = stopSignal();
  rememberServer(server.dataDir, process.env);
  try {
    if (linking) link = await linking.startServedLink(linking.file, server, config.log_level, stopping);
    if (stopping.aborted) return;
    print(`Reach is listening on ${server.url}`);
    if (server.adminTokenFile)
      note(`The admin token is in ${server.adminTokenFile}; commands on this machine find it.`);
    note(`The console is at ${server.url}/ and \`reach console\` opens it signed in.`);
    link?.printClientSettings();
    await whenAborted(stopping);
  } finally {
    // Link goes first, since its running calls still have results to hand in.
    await link?.stop();
    await server.close();
  }
}
